// Any convolution as a matrix product whose rows are read from the image as they are needed. Each work-item keeps the
// sums of a tile in registers. There is no local memory, which on Mali is only more cache.
//
// With POINTWISE the pixels are one row, and there is no window. With TRANSPOSED there are phases. With INPUT_IMAGE the
// pixels come through the texture unit, as the weights do.
#include "common/tile.cl"

// The pixels that a tile reads under one tap.
typedef struct {
  // Pointers would take two registers for each pixel, so these count bytes from the start of the input's buffer.
  global const uchar* buffer;
  uint first;
  uint stride;
#if !POINTWISE
  uint inside;  // a bit for each pixel
  global const Input* padding;
#endif
  Burst bursts[TILE];  // the steps that were loaded last
} Pixels;

static global const Input* source(const Pixels* pixels, int p) {
  global const Input* pixel = (global const Input*)(pixels->buffer + (pixels->first + p * pixels->stride));
#if POINTWISE
  return pixel;
#else
  return pixels->inside & 1 << p ? pixel : pixels->padding;
#endif
}

#if INPUT_IMAGE

// An image over the input's buffer, and the input's first texel. That is NO_TEXEL if the input cannot be read so.
#define IMAGES read_only image1d_buffer_t texels, uint first_texel, PACKED_WEIGHTS
#define THE_IMAGES texels, first_texel, PACKED
#define NO_TEXEL UINT_MAX

static ALWAYS_INLINE uint4 read_texel(IMAGES, const Pixels* pixels, int p) {
  const int texel = (pixels->first + p * pixels->stride) / 16;
#if POINTWISE
  return read_imageui(texels, texel);
#else
  const bool is_inside = pixels->inside & 1 << p;
  const uint4 bits = read_imageui(texels, is_inside ? texel : (int)first_texel);
  return is_inside ? bits : *(global const uint*)pixels->padding;
#endif
}

#else

#define IMAGES PACKED_WEIGHTS
#define THE_IMAGES PACKED

#endif

// Returns the row after the burst's.
static ALWAYS_INLINE Cursor add_burst(Tile* tile, const Pixels* pixels, PACKED_WEIGHTS, Cursor row, int row_stride) {
  UNROLLED for (int i = 0; i < BURST_STEPS; ++i, row = advanced(row, row_stride)) {
    EACH_SLICE(s) {
#if ALIGNMENT && !IMAGE
      const Words words = words_of(ALIGNED_TO(ALIGNMENT, uint4, row + s / TEXEL_SLICES * LANES), s);
#else
      const Words words = read_words(PACKED, row, s);
#endif
      EACH_PIXEL(p) multiply(tile, s, p, step_of(pixels->bursts[p], i), words);
    }
  }
  return row;
}

#if ALIGNMENT
static bool is_aligned(const Pixels* pixels, Cursor row) {
  uint addresses = (uint)(size_t)pixels->buffer + pixels->first;
#if !IMAGE
  addresses |= (uint)(size_t)row;
#endif
  return addresses % ALIGNMENT == 0;
}
#endif

// Adds so many steps, moves the pixels past them, and returns the next row.
static ALWAYS_INLINE Cursor add_steps(Tile* tile, Pixels* pixels, int count, IMAGES, Cursor row, int row_stride) {
#if INPUT_IMAGE
  for (; count >= BURST_STEPS && first_texel != NO_TEXEL; count -= BURST_STEPS, pixels->first += BURST_BYTES) {
    EACH_PIXEL(p) pixels->bursts[p] = burst_of(read_texel(THE_IMAGES, pixels, p));
    row = add_burst(tile, pixels, PACKED, row, row_stride);
  }
#endif
  // A GPU's loads cost the same up to 16 bytes.
#if ALIGNMENT
  // Where the tensors lie is known only now, and an app's own memory may begin anywhere. The last loop takes the rest.
  if (is_aligned(pixels, row)) {
    for (; count >= BURST_STEPS; count -= BURST_STEPS, pixels->first += BURST_BYTES) {
      EACH_PIXEL(p) pixels->bursts[p] = load_aligned_burst(source(pixels, p));
      row = add_burst(tile, pixels, PACKED, row, row_stride);
    }
  }
#elif LANES < 16
  for (; count >= BURST_STEPS; count -= BURST_STEPS, pixels->first += BURST_BYTES) {
    EACH_PIXEL(p) pixels->bursts[p] = load_burst(source(pixels, p));
    row = add_burst(tile, pixels, PACKED, row, row_stride);
  }
#endif
  // A CPU spreads an element over a vector for free, but only from memory.
  for (; count > 0; --count, row = advanced(row, row_stride), pixels->first += STEP_BYTES) {
    Words words[SLICES];
    EACH_SLICE(s) words[s] = read_words(PACKED, row, s);
    EACH_PIXEL(p) {
      const Step step = load_step(source(pixels, p));
      EACH_SLICE(s) multiply(tile, s, p, step, words[s]);
    }
  }
  return row;
}

// Returns the row after the tap's.
static ALWAYS_INLINE Cursor add_tap(Tile* tile, Pixels* pixels, int inputs, int row_stride, IMAGES, Cursor row) {
  const int steps = (uint)inputs / STEP_CHANNELS;
#ifdef PART_STEPS
  for (int left = steps; left > 0; left -= PART_STEPS) {
    row = add_steps(tile, pixels, min(left, PART_STEPS), THE_IMAGES, row, row_stride);
    EACH_SLICE(s) EACH_PIXEL(p) {
      tile->totals[s][p] = add_part(tile->totals[s][p], tile->partials[s][p]);
      tile->partials[s][p] = 0;
    }
  }
#else
  row = add_steps(tile, pixels, steps, THE_IMAGES, row, row_stride);
#endif
#if BYTE_INPUT && !ALIGNMENT
  const int rest = inputs & 3;
  if (rest == 0) return row;
  EACH_SLICE(s) {
    const Words words = read_words(PACKED, row, s);
    EACH_PIXEL(p) multiply(tile, s, p, load_short_step(source(pixels, p), rest), words);
  }
  row = advanced(row, row_stride);
#endif
  return row;
}

// Where a tile starts on one axis.
typedef struct {
  int output;
  int tap;     // the first of its phase
  int source;  // under that tap
} Start;

static Start start_of(Sweep axis, int phase, int position) {
  if (axis.phases == 1) return (Start){position, 0, position * axis.stride - axis.padding};
  const int whole = (uint)(phase - axis.padding) / axis.phases;
  return (Start){position * axis.phases + phase, phase - axis.padding - whole * axis.phases, position + whole};
}

// The first dimension runs over panels and the second over tiles. `stride_bytes` is the distance between the
// pixels of a tile, which would take a register if it were worked out here. `padding` is a burst of zeros.
kernel void gemm(uint2 items, Packing packing, Sweep y, Sweep x, uint phase_tiles, uint stride_bytes,
                 global const Input* padding, EPILOGUE_CONSTANTS, TENSOR(input), IMAGES, EPILOGUE_TENSORS) {
  const uint panel = get_global_id(0);
  const uint tile_number = get_global_id(1);
  if (panel >= items.x || tile_number >= items.y) return;
#if !TRANSPOSED
  y.phases = x.phases = 1;
#endif
  const int group = packing.groups == 1 ? 0 : panel / packing.group_panels;
  const uint pixel_bytes = packing.groups * packing.group_inputs * (uint)sizeof(Input);
  const uint group_start = input_offset + group * packing.group_inputs * (uint)sizeof(Input);
  Cursor weights = advanced(first_row(PACKED), panel * packing.panel_stride);

#if POINTWISE
  // The last tile moves back to be whole, and stores only the pixels that are new.
  const int first_pixel = min((int)tile_number * TILE, x.output - TILE);
  const int last_row = packing.tap_steps;
#else
  const uint strip = tile_number / phase_tiles;
  const uint line = strip / x.phases;
  const uint batch = line < y.output ? 0 : line / y.output;
  const uint output_y = line - batch * y.output;
  const Start top = start_of(y, output_y % y.phases, output_y / y.phases);
  const Start left = start_of(x, strip - line * x.phases, (tile_number - strip * phase_tiles) * TILE);
  const int first_pixel = line * x.output + left.output;
  const int last_row =
      y.size * x.size * packing.tap_steps + min(top.tap, y.size) * distinct_phases(x) + min(left.tap, x.size);
  if (left.output >= x.output) return;
#endif

  Tile tile;
  start_tile(&tile, epilogue.weight_zero_point, PACKED, advanced(weights, last_row * packing.row_stride));
  Pixels pixels;
  pixels.buffer = input_buffer;
  pixels.stride = stride_bytes;

#if POINTWISE
  pixels.first = group_start + first_pixel * pixel_bytes;
  add_tap(&tile, &pixels, packing.group_inputs, packing.row_stride, THE_IMAGES, weights);
  const Destination to = destination_of(packing, group, panel, first_pixel, 1, tile_number * TILE - first_pixel, TILE);
#else
  pixels.padding = padding;
  const uint image = group_start + batch * y.input * x.input * pixel_bytes;
  for (int tap_y = top.tap, row = top.source; tap_y < y.size; tap_y += y.phases, row += y.dilation) {
    for (int met = 0; left.tap + met * x.phases < x.size; ++met) {
      const int column = left.source + met * x.dilation;
      pixels.first = image + (row * (uint)x.input + column) * pixel_bytes;
      pixels.inside = 0;
      EACH_PIXEL(p) pixels.inside |= ((uint)row < y.input && column + p * (uint)x.stride < x.input) << p;
#if TRANSPOSED
      add_tap(&tile, &pixels, packing.group_inputs, packing.row_stride, THE_IMAGES,
              advanced(weights, (tap_y * x.size + left.tap + met * x.phases) * packing.tap_steps * packing.row_stride));
#else
      weights = add_tap(&tile, &pixels, packing.group_inputs, packing.row_stride, THE_IMAGES, weights);
#endif
    }
  }
  // The remainder is `left.output`, which would otherwise take a register all through the loops.
  const int in_line = (x.output - 1 - (uint)first_pixel % x.output) / x.phases + 1;
  const Destination to = destination_of(packing, group, panel, first_pixel, x.phases, 0, in_line);
#endif
  store_tile(&tile, to, EPILOGUE_ARGUMENTS);
}

// Any convolution as a matrix product whose rows are read from the image as they are needed. Each work-item keeps the
// sums of TILE pixels by LANES channels in registers. There is no local memory, which on Mali is only more cache.
//
// With POINTWISE the pixels are one row, and there is no window. With TRANSPOSED there are phases. With ROW_SUMS the
// weights have a zero point.
#include "common/epilogue.cl"
#include "common/steps.cl"

typedef struct {
  // Pointers would take two registers for each pixel, so these count bytes from the start of the input's buffer.
  global const uchar* buffer;
  uint first;
  uint stride;
#if !POINTWISE
  uint inside;  // a bit for each pixel
  global const Input* padding;
#endif
  Partial partials[TILE];
#ifdef PART_STEPS
  Total totals[TILE];
#endif
#if ROW_SUMS
  uint row_sums[TILE];
#endif
} Tile;

static global const Input* source(const Tile* tile, int p) {
  global const Input* pixel = (global const Input*)(tile->buffer + (tile->first + p * tile->stride));
#if POINTWISE
  return pixel;
#else
  return tile->inside & 1 << p ? pixel : tile->padding;
#endif
}

static void multiply(Tile* tile, int p, Step step, Words words) {
  tile->partials[p] = accumulate(tile->partials[p], step, words);
#if ROW_SUMS
  tile->row_sums[p] = add_dot(tile->row_sums[p], step, 0x01010101);
#endif
}

#define STEP_BYTES (STEP_CHANNELS * (uint)sizeof(Input))

// Adds so many steps, moves the tile past them, and returns the next row.
static ALWAYS_INLINE Cursor add_steps(Tile* tile, int count, PACKED_WEIGHTS, Cursor row, int row_stride) {
#if LANES < 16
  // A GPU's loads cost the same up to 16 bytes.
  for (; count >= BURST_STEPS; count -= BURST_STEPS, tile->first += BURST_STEPS * STEP_BYTES) {
    Burst steps[TILE];
    EACH_PIXEL(p) steps[p] = load_burst(source(tile, p));
    UNROLLED for (int i = 0; i < BURST_STEPS; ++i, row = advanced(row, row_stride)) {
      const Words words = read_words(PACKED, row);
      EACH_PIXEL(p)
      multiply(tile, p, i == 0 ? steps[p].s0 : i == 1 ? steps[p].s1 : i == 2 ? steps[p].s2 : steps[p].s3, words);
    }
  }
#endif
  // A CPU spreads an element over a vector for free, but only from memory.
  for (; count > 0; --count, row = advanced(row, row_stride), tile->first += STEP_BYTES) {
    const Words words = read_words(PACKED, row);
    EACH_PIXEL(p) multiply(tile, p, load_step(source(tile, p)), words);
  }
  return row;
}

// Returns the row after the tap's.
static ALWAYS_INLINE Cursor add_tap(Tile* tile, int inputs, int row_stride, PACKED_WEIGHTS, Cursor row) {
  const int steps = (uint)inputs / STEP_CHANNELS;
#ifdef PART_STEPS
  for (int left = steps; left > 0; left -= PART_STEPS) {
    row = add_steps(tile, min(left, PART_STEPS), PACKED, row, row_stride);
    EACH_PIXEL(p) {
      tile->totals[p] = add_part(tile->totals[p], tile->partials[p]);
      tile->partials[p] = 0;
    }
  }
#else
  row = add_steps(tile, steps, PACKED, row, row_stride);
#endif
#if BYTE_INPUT
  const int rest = inputs & 3;
  if (rest == 0) return row;
  const Words words = read_words(PACKED, row);
  EACH_PIXEL(p) multiply(tile, p, load_short_step(source(tile, p), rest), words);
  row = advanced(row, row_stride);
#endif
  return row;
}

static Sums sums_at(const Tile* tile, int p, int weight_zero_point) {
#if DEEP
  // The last tap's short step is still among the partial sums.
  return add_part(tile->totals[p], tile->partials[p]);
#elif defined(PART_STEPS)
  return sums_of(tile->totals[p]);
#elif ROW_SUMS
  return tile->partials[p] - tile->row_sums[p] * (weight_zero_point - UNSIGNED_BIAS);
#else
  return tile->partials[p];
#endif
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

// The first dimension runs over panels and the second over tiles. `padding` is a burst of zeros.
kernel void gemm(uint2 items, Packing packing, Sweep y, Sweep x, uint phase_tiles, global const Input* padding,
                 EPILOGUE_CONSTANTS, TENSOR(input), PACKED_WEIGHTS, EPILOGUE_TENSORS) {
  const uint panel = get_global_id(0);
  const uint tile_number = get_global_id(1);
  if (panel >= items.x || tile_number >= items.y) return;
#if !TRANSPOSED
  y.phases = x.phases = 1;
#endif
  const int group = packing.groups == 1 ? 0 : panel / packing.group_panels;
  const uint pixel_bytes = packing.groups * packing.group_inputs * (uint)sizeof(Input);
  const uint group_start = input_offset + group * packing.group_inputs * (uint)sizeof(Input);
  Cursor weights = advanced(first_vector(PACKED), panel * packing.panel_stride);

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
  tile.buffer = input_buffer;
  tile.stride = pixel_bytes * x.stride;
#if BYTE_INPUT && !DEEP
  const Partial start = read_words(PACKED, advanced(weights, last_row * packing.row_stride));
#else
  const Partial start = 0;
#endif
  EACH_PIXEL(p) {
    tile.partials[p] = start;
#ifdef PART_STEPS
    tile.totals[p] = no_total();
#endif
#if ROW_SUMS
    tile.row_sums[p] = 0;
#endif
  }

#if POINTWISE
  tile.first = group_start + first_pixel * pixel_bytes;
  add_tap(&tile, packing.group_inputs, packing.row_stride, PACKED, weights);
#else
  tile.padding = padding;
  const uint image = group_start + batch * y.input * x.input * pixel_bytes;
  for (int tap_y = top.tap, row = top.source; tap_y < y.size; tap_y += y.phases, row += y.dilation) {
    for (int met = 0; left.tap + met * x.phases < x.size; ++met) {
      const int column = left.source + met * x.dilation;
      tile.first = image + (row * (uint)x.input + column) * pixel_bytes;
      tile.inside = 0;
      EACH_PIXEL(p) tile.inside |= ((uint)row < y.input && column + p * (uint)x.stride < x.input) << p;
#if TRANSPOSED
      add_tap(&tile, packing.group_inputs, packing.row_stride, PACKED,
              advanced(weights, (tap_y * x.size + left.tap + met * x.phases) * packing.tap_steps * packing.row_stride));
#else
      weights = add_tap(&tile, packing.group_inputs, packing.row_stride, PACKED, weights);
#endif
    }
  }
#endif

  const int first_output = (panel - group * packing.group_panels) * LANES;
  const Outlet outlet = OPEN_OUTLET(group * packing.group_outputs + first_output, packing.group_outputs - first_output);
  EACH_PIXEL(p) {
#if POINTWISE
    if (first_pixel + p < tile_number * TILE) continue;
#else
    if (left.output + p * x.phases >= x.output) return;
#endif
    emit(epilogue, outlet, sums_at(&tile, p, epilogue.weight_zero_point), first_pixel + p * x.phases);
  }
}

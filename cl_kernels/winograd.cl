// The transforms around Winograd's 36 matrix products. Points lie as {tiles, 36, channels}. A work-item makes only one
// row of a tile, for a vector of channels, so that its sums fit the registers.
#include "common/epilogue.cl"
#include "common/pixel.cl"
#include "common/winograd.cl"

static Reals plus(Reals sum, float factor, Reals term) { return factor != 0 ? sum + factor * term : sum; }

// `tiles` is {down, across}.
kernel void transform_input(uint2 items, WindowAxis y, WindowAxis x, int2 tiles, int channels, TENSOR(input),
                            TENSOR(points)) {
  if (get_global_id(0) >= items.x || get_global_id(1) >= items.y) return;
  const int channel = get_global_id(0) * LANES;
  const int line = get_global_id(1);
  const Pixel tile = pixel_at(line / 6, tiles.s0, tiles.s1);

  Reals mixed[6];
  UNROLLED for (int j = 0; j < 6; ++j) mixed[j] = 0;
  for (int i = 0; i < 6; ++i) {
    const float factor = input_factor(line % 6, i);
    const int row = source(y, 4 * tile.y, i);
    if (factor == 0 || (uint)row >= y.input) continue;
    global const float* from = ELEMENTS(float, input) + ((tile.image * y.input + row) * x.input * channels + channel);
    UNROLLED for (int j = 0; j < 6; ++j) {
      const int column = source(x, 4 * tile.x, j);
      if ((uint)column < x.input) mixed[j] += factor * load_lanes(from + column * channels, 1, channels - channel);
    }
  }
  global float* to = ELEMENTS(float, points) + (line * 6 * channels + channel);
  UNROLLED for (int j = 0; j < 6; ++j) {
    Reals point = 0;
    UNROLLED for (int i = 0; i < 6; ++i) point = plus(point, input_factor(j, i), mixed[i]);
    store_lanes(point, to + j * channels, 1, channels - channel);
  }
}

// The transforms mix a patch's pixels, so a NaN, an infinity or a huge stand-in for one would spoil outputs whose
// windows do not hold it. The four corner points depend on every pixel between them, in any one output channel.
static bool is_spoilt(global const float* points, int channels) {
  const float size =
      fabs(points[0]) + fabs(points[5 * channels]) + fabs(points[30 * channels]) + fabs(points[35 * channels]);
  return !(size < 0x1p60f);
}

// A tap's weights, from the transformed ones that are `stride` floats apart. The outer taps are points themselves, and
// the middle one follows from the two points at +-NEAR.
static Reals recover_tap(global const float* transformed, uint stride, int tap_y, int tap_x) {
  Reals weights = 0;
  for (int i = 0; i < (tap_y == 1 ? 2 : 1); ++i) {
    global const float* row = transformed + (tap_y == 2 ? 5 : tap_y + i) * 6 * stride;
    Reals in_row = load_lanes(row + (tap_x == 2 ? 5 : tap_x) * stride, 1, LANES);
    if (tap_x == 1) in_row = (in_row - load_lanes(row + 2 * stride, 1, LANES)) * (-0.75f * FAR);
    weights = i == 0 ? in_row : (weights - in_row) * (-0.75f * FAR);
  }
  return weights;
}

// One pixel of a spoilt tile, as a plain sum of products.
static Reals direct_sums(WindowAxis y, WindowAxis x, Pixel pixel, int channels, global const float* input,
                         global const float* transformed, uint2 strides) {
  Reals sums = 0;
  for (int tap = 0; tap < 9; ++tap) {
    const int row = source(y, pixel.y, tap / 3);
    const int column = source(x, pixel.x, tap % 3);
    if ((uint)row >= y.input || (uint)column >= x.input) continue;
    global const float* from = input + ((pixel.image * y.input + row) * x.input + column) * channels;
    for (int i = 0; i < channels; ++i) {
      sums += from[i] * recover_tap(transformed + i * strides.s1, strides.s0, tap / 3, tap % 3);
    }
  }
  return sums;
}

// `strides` are the floats between the packed weights of two points, of two input channels, and of two vectors.
kernel void transform_output(uint2 items, WindowAxis y, WindowAxis x, int2 tiles, int input_channels, uint4 strides,
                             EPILOGUE_CONSTANTS, TENSOR(points), TENSOR(input), TENSOR(weights), EPILOGUE_TENSORS) {
  if (get_global_id(0) >= items.x || get_global_id(1) >= items.y) return;
  const int channel = get_global_id(0) * LANES;
  const int left = epilogue.channels - channel;
  const int line = get_global_id(1);
  const Pixel tile = pixel_at(line / 4, tiles.s0, tiles.s1);
  const int row = 4 * tile.y + line % 4;
  if (row >= y.output) return;

  if (is_spoilt(ELEMENTS(float, points) + line / 4 * 36 * epilogue.channels, epilogue.channels)) {
    global const float* transformed = ELEMENTS(float, weights) + get_global_id(0) * strides.s2;
    for (int column = 4 * tile.x; column < min(4 * tile.x + 4, x.output); ++column) {
      const Reals sums = direct_sums(y, x, (Pixel){tile.image, row, column}, input_channels, ELEMENTS(float, input),
                                     transformed, strides.s01);
      emit(epilogue, OPEN_OUTLET(channel, left), sums, (tile.image * y.output + row) * x.output + column);
    }
    return;
  }

  Reals mixed[6];
  UNROLLED for (int j = 0; j < 6; ++j) mixed[j] = 0;
  for (int i = 0; i < 6; ++i) {
    const float factor = output_factor(line % 4, i);
    if (factor == 0) continue;
    global const float* from = ELEMENTS(float, points) + ((line / 4 * 6 + i) * 6 * epilogue.channels + channel);
    UNROLLED for (int j = 0; j < 6; ++j) mixed[j] += factor * load_lanes(from + j * epilogue.channels, 1, left);
  }
  const Outlet outlet = OPEN_OUTLET(channel, left);
  UNROLLED for (int j = 0; j < 4; ++j) {
    const int column = 4 * tile.x + j;
    if (column >= x.output) return;
    Reals sums = 0;
    UNROLLED for (int i = 0; i < 6; ++i) sums = plus(sums, output_factor(j, i), mixed[i]);
    emit(epilogue, outlet, sums, (tile.image * y.output + row) * x.output + column);
  }
}

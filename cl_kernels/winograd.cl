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

kernel void transform_output(uint2 items, WindowAxis y, WindowAxis x, int2 tiles, EPILOGUE_CONSTANTS, TENSOR(points),
                             EPILOGUE_TENSORS) {
  if (get_global_id(0) >= items.x || get_global_id(1) >= items.y) return;
  const int channel = get_global_id(0) * LANES;
  const int left = epilogue.channels - channel;
  const int line = get_global_id(1);
  const Pixel tile = pixel_at(line / 4, tiles.s0, tiles.s1);
  const int row = 4 * tile.y + line % 4;
  if (row >= y.output) return;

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

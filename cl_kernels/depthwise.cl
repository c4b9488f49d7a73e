// Convolution with one input channel per group. Its weights already have the output channels innermost, as packing
// would leave them. Each work-item computes TILE neighbouring pixels of a row by LANES channels.
//
// With WIDTH and STRIDE the window slides: each pixel is loaded once, and goes to all the sums that need it. That takes
// a whole number of vectors, with one output for each input.
#include "common/epilogue.cl"
#include "common/pixel.cl"

#ifdef WIDTH

static void add_row(Sums sums[TILE], Epilogue epilogue, WindowAxis x, int multiplier, int channel, int column,
                    global const Input* row, global const Weight* weights) {
  Values taps[WIDTH];
  UNROLLED for (int tap = 0; tap < WIDTH; ++tap) {
    taps[tap] =
        centred(load_weights(PLUS(Weight, weights, tap * epilogue.channels), 1, LANES), epilogue.weight_zero_point);
  }
  UNROLLED for (int i = 0; i < (TILE - 1) * STRIDE + WIDTH; ++i) {
    if ((uint)(column + i) >= x.input) continue;
    const Values values =
        centred(load_adjacent(PLUS(Input, row, (column + i) * epilogue.channels + channel)), epilogue.input_zero_point);
    EACH_PIXEL(p) {
      const int tap = i - p * STRIDE;
      if (tap >= 0 && tap < WIDTH) sums[p] = multiply_add(sums[p], values, taps[tap]);
    }
  }
}

#else

static Values load_inputs(global const Input* pixel, int multiplier, int channel, int left) {
  if (multiplier == 1) return load_lanes(pixel + channel, 1, left);
  const Ints inputs = (channel + lane_numbers(left)) / multiplier;
#define LOAD_INPUT(i) load(pixel + inputs.s##i)
  return (Values)(EACH_LANE(LOAD_INPUT));
}

static void add_row(Sums sums[TILE], Epilogue epilogue, WindowAxis x, int multiplier, int channel, int column,
                    global const Input* row, global const Weight* weights) {
  const int left = epilogue.channels - channel;
  const int pixel_stride = epilogue.channels / multiplier;
  for (int tap = 0; tap < x.size; ++tap, column += x.dilation, weights += epilogue.channels) {
    const Values weight = centred(load_weights(weights, 1, left), epilogue.weight_zero_point);
    EACH_PIXEL(p) {
      const uint under = column + p * (uint)x.stride;
      if (under >= x.input) continue;
      const Values stored = load_inputs(PLUS(Input, row, under * pixel_stride), multiplier, channel, left);
      sums[p] = multiply_add(sums[p], centred(stored, epilogue.input_zero_point), weight);
    }
  }
}

#endif

// The first dimension runs over channels and the second over tiles.
kernel void depthwise(uint2 items, WindowAxis y, WindowAxis x, int row_tiles, int input_channels, int multiplier,
                      EPILOGUE_CONSTANTS, TENSOR(input), TENSOR(weights), EPILOGUE_TENSORS) {
  if ((uint)get_global_id(0) >= items.x || (uint)get_global_id(1) >= items.y) return;
  const int channel = get_global_id(0) * LANES;
  const Pixel tile = pixel_at(get_global_id(1), y.output, row_tiles);
  const int first = tile.x * TILE;

  Sums sums[TILE];
  EACH_PIXEL(p) sums[p] = no_sums();
  for (int tap_y = 0; tap_y < y.size; ++tap_y) {
    const int row = source(y, tile.y, tap_y);
    if ((uint)row >= y.input) continue;
    add_row(sums, epilogue, x, multiplier, channel, source(x, first, 0),
            ELEMENTS(Input, input) + (tile.image * y.input + row) * x.input * input_channels,
            ELEMENTS(Weight, weights) + (tap_y * x.size * epilogue.channels + channel));
  }

#ifdef WIDTH
  const Outlet outlet = OPEN_OUTLET(channel, LANES);
#else
  const Outlet outlet = OPEN_OUTLET(channel, epilogue.channels - channel);
#endif
  EACH_PIXEL(p) {
    if (first + p >= x.output) return;
    emit(epilogue, outlet, sums[p], (tile.image * y.output + tile.y) * x.output + first + p);
  }
}

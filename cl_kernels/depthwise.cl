// Convolution with one input channel per group. Its weights already have the output channels innermost.
#include "common/pixel.cl"
#include "common/products.cl"

// Each item computes TILE pixels by four output channels.
kernel void depthwise(uint items, int pixel_count, WindowAxis y, WindowAxis x, int input_channels, int depth_multiplier,
                      int tap_stride, Arithmetic arithmetic, global const int* multipliers, TENSOR(input),
                      TENSOR(weights), TENSOR(bias), TENSOR(output)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const int channels = input_channels * depth_multiplier;
  const Lanes lanes = lanes_of(item, channels);
  const int pixels_left = pixel_count - lanes.row * TILE;

  Pixel pixels[TILE];
  Sum sums[TILE];
  const Sum bias = load_bias(arithmetic, ELEMENTS(uchar, bias), lanes.first, lanes.left);
#pragma unroll
  for (int p = 0; p < TILE; ++p) {
    pixels[p] = pixel_at(lanes.row * TILE + min(p, pixels_left - 1), y.output, x.output);
    sums[p] = bias;
  }

  int4 inputs = lanes.first + lane_numbers(lanes.left);
  if (depth_multiplier > 1) inputs /= depth_multiplier;
  const bool are_adjacent = inputs.w == inputs.x + 3;
  global const Weight* weights = ELEMENTS(Weight, weights) + lanes.first;
  for (int tap_y = 0; tap_y < y.size; ++tap_y) {
    for (int tap_x = 0; tap_x < x.size; ++tap_x, weights += tap_stride) {
      const Value4 w = load_weights(arithmetic, weights, 1, lanes.left);
#pragma unroll
      for (int p = 0; p < TILE; ++p) {
        const int under = pixel_under(pixels[p], y, x, tap_y, tap_x, false);
        if (under < 0) continue;
        global const Input* from = ELEMENTS(Input, input) + under * input_channels;
        const Value4 stored = are_adjacent ? load_adjacent(from + inputs.x) : GATHER(Value4, from, inputs);
        sums[p] = multiply_add(sums[p], centred(stored, arithmetic.input_zero_point), w);
      }
    }
  }

  store_tile(arithmetic, sums, load_factors(multipliers, lanes.first, lanes.left),
             ELEMENTS(Output, output) + lanes.row * TILE * channels + lanes.first, channels, pixels_left, lanes.left);
}

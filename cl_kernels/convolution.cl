// Any convolution as a matrix product whose rows are gathered from the image as they are needed.
//
// Weights are packed as {taps, inputs of a group, groups, outputs of a group}, the last filled up to a multiple of 4.
// Neighbouring work-items then read neighbouring weights, and share their pixels.
#include "common/pixel.cl"
#include "common/products.cl"

// Each item packs four output channels.
kernel void pack_weights(uint items, int groups, int group_inputs, int group_outputs, int output_stride, int tap_stride,
                         int input_stride, TENSOR(weights), TENSOR(packed)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const Lanes lanes = lanes_of(item, group_outputs);
  const int depth = lanes.row / groups;
  const int tap = depth / group_inputs;
  global const Weight* from =
      ELEMENTS(Weight, weights) + tap * tap_stride + (depth - tap * group_inputs) * input_stride;
  const int4 at =
      ((lanes.row - depth * groups) * group_outputs + lanes.first + lane_numbers(lanes.left)) * output_stride;
  global Weight* to = ELEMENTS(Weight, packed) + 4 * (size_t)item;
  to[0] = from[at.x];
  to[1] = from[at.y];
  to[2] = from[at.z];
  to[3] = from[at.w];
}

// Adds one tap for every input channel. `sources` holds -1 for a pixel that is padding.
static void add_tap(Arithmetic arithmetic, Sum sums[TILE], const int sources[TILE], global const Input* input,
                    int pixel_stride, int inputs, global const Weight* weights, size_t weight_stride) {
  int channel = 0;
  for (; channel < inputs - 3; channel += 4, weights += 4 * weight_stride) {
    const Value4 w0 = load_weights(arithmetic, weights, 1, 4);
    const Value4 w1 = load_weights(arithmetic, weights + weight_stride, 1, 4);
    const Value4 w2 = load_weights(arithmetic, weights + 2 * weight_stride, 1, 4);
    const Value4 w3 = load_weights(arithmetic, weights + 3 * weight_stride, 1, 4);
#pragma unroll
    for (int p = 0; p < TILE; ++p) {
      if (sources[p] < 0) continue;
      const Value4 x = centred(load_adjacent(input + sources[p] * pixel_stride + channel), arithmetic.input_zero_point);
      sums[p] = multiply_add(multiply_add(sums[p], x.xxxx, w0), x.yyyy, w1);
      sums[p] = multiply_add(multiply_add(sums[p], x.zzzz, w2), x.wwww, w3);
    }
  }
  for (; channel < inputs; ++channel, weights += weight_stride) {
    const Value4 w = load_weights(arithmetic, weights, 1, 4);
#pragma unroll
    for (int p = 0; p < TILE; ++p) {
      if (sources[p] < 0) continue;
      const Value4 x = (Value4)load(input + sources[p] * pixel_stride + channel);
      sums[p] = multiply_add(sums[p], centred(x, arithmetic.input_zero_point), w);
    }
  }
}

// Each item computes TILE pixels by four output channels of one group.
kernel void convolve(uint items, int pixel_count, WindowAxis y, WindowAxis x, int transposed, int groups,
                     int group_inputs, int group_outputs, Arithmetic arithmetic, global const int* multipliers,
                     TENSOR(input), TENSOR(packed), TENSOR(bias), TENSOR(output)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const Lanes lanes = lanes_of(item, group_outputs);
  const int tile = lanes.row / groups;
  const int group = lanes.row - tile * groups;
  const int channel = group * group_outputs + lanes.first;
  const int pixels_left = pixel_count - tile * TILE;

  Pixel pixels[TILE];
  Sum sums[TILE];
  const Sum bias = load_bias(arithmetic, ELEMENTS(uchar, bias), channel, lanes.left);
#pragma unroll
  for (int p = 0; p < TILE; ++p) {
    pixels[p] = pixel_at(tile * TILE + min(p, pixels_left - 1), y.output, x.output);
    sums[p] = bias;
  }

  const size_t packed_outputs = (group_outputs + 3U) & ~3U;
  const size_t weight_stride = groups * packed_outputs;
  global const Weight* weights = ELEMENTS(Weight, packed) + group * packed_outputs + lanes.first;
  for (int tap_y = 0; tap_y < y.size; ++tap_y) {
    for (int tap_x = 0; tap_x < x.size; ++tap_x, weights += group_inputs * weight_stride) {
      int sources[TILE];
      bool meets_image = false;
#pragma unroll
      for (int p = 0; p < TILE; ++p) {
        sources[p] = p < pixels_left ? pixel_under(pixels[p], y, x, tap_y, tap_x, transposed) : -1;
        meets_image |= sources[p] >= 0;
      }
      if (!meets_image) continue;
      add_tap(arithmetic, sums, sources, ELEMENTS(Input, input) + group * group_inputs, groups * group_inputs,
              group_inputs, weights, weight_stride);
    }
  }

  const int channels = groups * group_outputs;
  store_tile(arithmetic, sums, load_factors(multipliers, channel, lanes.left),
             ELEMENTS(Output, output) + tile * TILE * channels + channel, channels, pixels_left, lanes.left);
}

// Resizing, from the positions that the host worked out for each row and column.
#include "common/average.cl"
#include "common/pixel.cl"

#define FRACTION_BITS 14

#pragma import Scale::Interpolation from "include/trefoil/ops.h"

#pragma import ResizeSample from "src/core/resize_sample.h"

#if REAL_INPUT

static float4 blend(float4 low, float4 high, ResizeSample sample) {
  return low * (1 - sample.fraction) + high * sample.fraction;
}
static float4 with_spare_bits(float4 values) { return values; }
static float4 without_spare_bits(float4 values) { return values; }

#else

static int4 blend(int4 low, int4 high, ResizeSample sample) {
  return low + (((high - low) * sample.fixed_fraction + (1 << (FRACTION_BITS - 1))) >> FRACTION_BITS);
}
// 8-bit values are blended with 8 more bits, so that only the last step rounds visibly.
static int4 with_spare_bits(int4 values) { return sizeof(Input) == 1 ? values * 256 : values; }
static int4 without_spare_bits(int4 values) { return sizeof(Input) == 1 ? (values + 128) >> 8 : values; }

#endif

static Values blend_along(global const Input* row, ResizeSample x, int channels, int left) {
  return blend(with_spare_bits(load_lanes(row + x.low * channels, 1, left)),
               with_spare_bits(load_lanes(row + x.high * channels, 1, left)), x);
}

// Each item computes four channels of one pixel. Sizes are {height, width}.
kernel void resize(uint items, int interpolation, int2 input_size, int2 output_size, int channels,
                   global const ResizeSample* samples, TENSOR(input), TENSOR(output)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const Lanes lanes = lanes_of(item, channels);
  const Pixel pixel = pixel_at(lanes.row, output_size.s0, output_size.s1);
  const ResizeSample y = samples[pixel.y];
  const ResizeSample x = samples[output_size.s0 + pixel.x];
  const int row_length = input_size.s1 * channels;
  global const Input* image = ELEMENTS(Input, input) + pixel.image * input_size.s0 * row_length + lanes.first;

  Values result = 0;
  if (interpolation == NEAREST) {
    result = load_lanes(image + y.low * row_length + x.low * channels, 1, lanes.left);
  } else if (interpolation == AREA) {
    for (int row = y.low; row <= y.high; ++row) {
      for (int column = x.low; column <= x.high; ++column) {
        result += load_lanes(image + row * row_length + column * channels, 1, lanes.left);
      }
    }
    result = average(result, (y.high - y.low + 1) * (x.high - x.low + 1));
  } else {
    result = without_spare_bits(blend(blend_along(image + y.low * row_length, x, channels, lanes.left),
                                      blend_along(image + y.high * row_length, x, channels, lanes.left), y));
  }
  store_lanes(result, ELEMENTS(Output, output) + lanes.row * channels + lanes.first, 1, lanes.left);
}

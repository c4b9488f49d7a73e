// The twin of src/reference/camera.cpp. It computes only in integers, so one program serves every format and type.
#include "common/plans.cl"

#pragma import YuvMatrix from "src/core/camera_arithmetic.h"
#pragma import CameraAxis from "src/ops/camera.h"
#pragma import CameraFilter from "src/reference/camera.h"
#pragma import ChannelConstants from "src/opencl/camera.cpp"
#pragma import CameraConstants from "src/opencl/camera.cpp"

#define TAP_BITS 14
#define SAMPLE_BITS 7
#define MATRIX_BITS 13

static int without_bits(int value, int bits) { return (value + (1 << (bits - 1))) >> bits; }

static int resized_pixel_at(CameraAxis axis, int place) {
  const int pixel = place - axis.first_output;
  return pixel < 0 || pixel >= axis.outputs ? -1 : axis.is_reversed ? axis.outputs - 1 - pixel : pixel;
}

static int resized_sample(ChannelConstants channel, global const int* taps, global const uchar* samples, int y, int x) {
  global const int* rows = taps + channel.rows.start + y * (1 + channel.rows.count);
  global const int* columns = taps + channel.columns.start + x * (1 + channel.columns.count);
  const int corner = rows[0] * channel.row_stride + columns[0] * channel.pixel_stride;
  int sum = 0;
  for (int j = 0; j < channel.columns.count; ++j) {
    int column_sum = 0;
    for (int i = 0; i < channel.rows.count; ++i) {
      column_sum += rows[1 + i] * samples[corner + i * channel.row_stride + j * channel.pixel_stride];
    }
    sum += columns[1 + j] * without_bits(column_sum, TAP_BITS - SAMPLE_BITS);
  }
  return without_bits(sum, TAP_BITS);
}

static int3 levels_of(CameraConstants plan, int3 samples) {
  if (!plan.is_yuv) return (samples + (1 << (SAMPLE_BITS - 1))) >> SAMPLE_BITS;
  const YuvMatrix m = plan.matrix;
  const int u = samples.y;
  const int v = samples.z;
  const int3 chroma =
      (int3)(m.red_v * v + m.red_bias, m.green_u * u + m.green_v * v + m.green_bias, m.blue_u * u + m.blue_bias);
  return clamp((m.luma * samples.x + chroma) >> (MATRIX_BITS + SAMPLE_BITS), (int3)0, (int3)255);
}

static void store_bits(uint bits, int size, global uchar* output, int element) {
  if (size == 1) {
    output[element] = (uchar)bits;
  } else if (size == 2) {
    ((global ushort*)output)[element] = (ushort)bits;
  } else {
    ((global uint*)output)[element] = bits;
  }
}

// Each item computes one pixel of the tensor.
kernel void camera(uint2 size, CameraConstants plan, global const int* taps, global const uint* levels, TENSOR(first),
                   TENSOR(second), TENSOR(third), TENSOR(output)) {
  const uint column = get_global_id(0);
  const uint row = get_global_id(1);
  if (column >= size.x || row >= size.y) return;
  const int y = resized_pixel_at(plan.y, plan.is_transposed ? column : row);
  const int x = resized_pixel_at(plan.x, plan.is_transposed ? row : column);
  int3 color = (int3)(plan.channels[0].padding, plan.channels[1].padding, plan.channels[2].padding);
  if (y >= 0 && x >= 0) {
    color = levels_of(plan, (int3)(resized_sample(plan.channels[0], taps, ELEMENTS(uchar, first), y, x),
                                   resized_sample(plan.channels[1], taps, ELEMENTS(uchar, second), y, x),
                                   resized_sample(plan.channels[2], taps, ELEMENTS(uchar, third), y, x)));
  }
  const int pixel = (row * size.x + column) * plan.pixel_stride;
  global uchar* output = ELEMENTS(uchar, output);
  store_bits(levels[color.x], plan.element_size, output, pixel);
  store_bits(levels[256 + color.y], plan.element_size, output, pixel + plan.color_stride);
  store_bits(levels[512 + color.z], plan.element_size, output, pixel + 2 * plan.color_stride);
}

// Lays out weights as common/packing.cl describes. With WINOGRAD, the groups are the 36 points of transformed 3x3
// weights.
#include "common/packing.cl"
#include "common/winograd.cl"

#pragma import ConvolutionPlan::WeightStrides from "src/ops/plans.h"

#if BYTE_INPUT

static Word word_of(global const Weight* from, int stride, int inputs_left) {
  uint word = 0;
  for (int i = 0; i < min(inputs_left, 4); ++i) word |= (uint)(uchar)(from[i * stride] - UNSIGNED_BIAS) << 8 * i;
  return word;
}

static uint centred_sum(global const Weight* from, WeightStrides strides, int inputs, Sweep y, Sweep x, int phase,
                        int zero_point) {
  uint sum = 0;
  for (int tap_y = phase / distinct_phases(x); tap_y < y.size; tap_y += y.phases) {
    for (int tap_x = phase % distinct_phases(x); tap_x < x.size; tap_x += x.phases) {
      for (int i = 0; i < inputs; ++i) {
        sum += from[(tap_y * x.size + tap_x) * strides.tap + i * strides.input] - zero_point;
      }
    }
  }
  return sum;
}

#elif WINOGRAD

static float transformed(global const float* from, int tap_stride, int point) {
  float sum = 0;
  for (int tap = 0; tap < 9; ++tap) {
    sum += weight_factor(point / 6, tap / 3) * weight_factor(point % 6, tap % 3) * from[tap * tap_stride];
  }
  return sum;
}

#endif

// Each item writes one word. The channels that fill up a panel repeat the last.
kernel void pack(uint2 items, Packing packing, int lanes, Sweep y, Sweep x, WeightStrides strides, int2 zero_points,
                 TENSOR(weights), TENSOR(packed)) {
  if (get_global_id(0) >= items.x || get_global_id(1) >= items.y) return;
  const int row = get_global_id(0);
  const int column = get_global_id(1);
  const int panel = column / lanes;
  const int group = panel / packing.group_panels;
  const int output = min(column - group * packing.group_panels * lanes, packing.group_outputs - 1);
  const int tap = row / packing.tap_steps;
  const int input = (row - tap * packing.tap_steps) * STEP_CHANNELS;
  const uint at = (uint)(panel * packing.panel_stride + row * packing.row_stride) * lanes + column % lanes;

#if WINOGRAD
  global const float* from = ELEMENTS(float, weights) + output * strides.output + input * strides.input;
  ELEMENTS(float, packed)[at] = transformed(from, strides.tap, group);
#else
  const int filter = (group * packing.group_outputs + output) * strides.output;
  const int first = filter + tap * strides.tap + input * strides.input;
#if BYTE_INPUT
  global const Weight* weights = ELEMENTS(Weight, weights);
  const int phase = row - y.size * x.size * packing.tap_steps;
  ELEMENTS(Word, packed)
  [at] = phase < 0 ? word_of(weights + first, strides.input, packing.group_inputs - input)
                   : (UNSIGNED_BIAS - zero_points.s0) *
                         centred_sum(weights + filter, strides, packing.group_inputs, y, x, phase, zero_points.s1);
#elif INPUT == F16
  ELEMENTS(ushort, packed)[at] = ELEMENTS(ushort, weights)[first];
#else
  ELEMENTS(Word, packed)[at] = ELEMENTS(Word, weights)[first];
#endif
#endif
}

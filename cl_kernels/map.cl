// A function of one element, between two strided layouts. The two types settle the method, except from QSYMM16.
#include "common/division.cl"
#include "common/fixed_point.cl"
#include "common/lanes.cl"
#include "common/loop.cl"
#include "common/quantize.cl"

#pragma import MapPlan::Method from "src/ops/plans.h" with prefix BY_
#pragma import Activation::Kind from "include/trefoil/ops.h"

#pragma import Map from "src/opencl/elementwise.cpp"

// The rarer curves have a program of their own, as they take many registers and long to compile.
#ifdef RARE_CURVE

static float4 apply(Map plan, global const short* table, float4 x) {
  const float4 line = plan.slope * x + plan.intercept;
  if (plan.function == SWISH) return x * logistic4(x);
  if (plan.function == GELU) return 0.5f * x * erfc(x * -0.707106781f);
  if (plan.function == SOFTPLUS) return (x > 0 ? x : (float4)0) + log1p(exp(-fabs(x)));
  if (plan.function == ELU) return x > 0 ? x : plan.slope * expm1(x);
  if (plan.function == LINEAR) return line;
  if (plan.function == HARD_SIGMOID) return line < 0 ? (float4)0 : line > 1 ? (float4)1 : line;
  return plan.function == SQUARE ? x * x : exact_sqrt4(x);
}

#elif REAL_INPUT && REAL_OUTPUT

static float4 apply(Map plan, global const short* table, float4 x) {
  if (plan.function == CLAMP) return finish_reals(x, plan.stage);
  if (plan.function == LEAKY_RELU) return x > 0 ? x : x * plan.slope;
  if (plan.function == LOGISTIC) return logistic4(x);
  if (plan.function == TANH) return tanh(x);
  const float one_sixth = 0x1.555556p-3f;
  return x * (clamp(x + 3, (float4)0, (float4)6) * one_sixth);
}

#elif REAL_INPUT

static int4 apply(Map plan, global const short* table, float4 x) {
  return finish_integers(steps_of(x, plan.output_scale, plan.ties_to_even), plan.stage);
}

#elif REAL_OUTPUT

static float4 apply(Map plan, global const short* table, int4 x) {
  return plan.input_scale * convert_float4(x - plan.input_zero_point);
}

#elif INPUT == QSYMM16

#define INTERVALS 512  // on each side of zero

// The gate, x / 6 + 1/2 within 0 and 1, has 15 fraction bits.
static int4 hard_swish(Map plan, int4 x) {
  const int4 one_half = 1 << 14;
  const int4 gate = clamp(rescale(x, in_all_lanes(plan.negative_factor)), -one_half, one_half) + one_half;
  return rescale(x * gate, in_all_lanes(plan.factor));
}

static int4 interpolated(global const short* table, int shift, int4 x) {
  const int interval = 1 << shift;
  const int4 position = clamp(x + INTERVALS * interval, (int4)0, (int4)(2 * INTERVALS * interval - 1));
  const int4 low = GATHER(int4, table, position >> shift);
  const int4 high = GATHER(int4, table + 1, position >> shift);
  return low + (((high - low) * (position & (interval - 1)) + interval / 2) >> shift);
}

static int4 apply(Map plan, global const short* table, int4 x) {
  if (plan.method == BY_INTERPOLATE) return interpolated(table, plan.table_shift, x);
  if (plan.method == BY_HARD_SWISH) return finish_integers(hard_swish(plan, x), plan.stage);
  return finish_integers(rescale(x, by_sign(x, plan.factor, plan.negative_factor)), plan.stage);
}

#else

static int4 apply(Map plan, global const short* table, int4 x) { return GATHER(int4, table, x & 0xFF); }

#endif

kernel void map(uint items, Nest nest, int input_start, int output_start, Map plan, global const short* table,
                TENSOR(input), TENSOR(output)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const Lanes lanes = lanes_of(item, nest.levels[0].extent);
  const int3 strides = strides_of(nest.levels[0]);
  const int3 at = offsets_at(nest, 1, lanes.row) + lanes.first * strides;
  const Values x = load_lanes(ELEMENTS(Input, input) + input_start + at.x, strides.x, lanes.left);
  store_lanes(apply(plan, table, x), ELEMENTS(Output, output) + output_start + at.y, strides.y, lanes.left);
}

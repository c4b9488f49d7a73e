// Element-wise arithmetic with broadcasting. All work-items take the same branches, so one program serves every kind.
#include "common/fixed_point.cl"
#include "common/lanes.cl"
#include "common/loop.cl"
#include "common/wide.cl"

enum Kind { ADD, SUBTRACT, MULTIPLY, PRELU };
enum Negatives { KEEP, LEAK, SLOPES };

typedef struct {
  int kind;
  int negatives;
  float leak;
  int zero_points[3];
  int headroom;
  Multiplier input_factors[2];
  Multiplier factor;
  Multiplier negative_factor;
  WeightedSum sum;
  WeightedSum negative_sum;
  OutputStage stage;
} Binary;

#if REAL_INPUT

static float4 combine(Binary plan, float4 a, float4 b, float4 slopes) {
  if (plan.kind == PRELU) return a > 0 ? a : a * b;
  const float4 values = plan.kind == ADD ? a + b : plan.kind == SUBTRACT ? a - b : a * b;
  const float4 finished = finish_reals(values, plan.stage);
  if (plan.negatives == KEEP) return finished;
  return values > 0 ? finished : values * (plan.negatives == LEAK ? (float4)plan.leak : slopes);
}

#elif INPUT == S32

static int4 combine(Binary plan, int4 a, int4 b, int4 slopes) {
  const uint4 x = as_uint4(a);
  const uint4 y = as_uint4(b);
  return as_int4(plan.kind == ADD ? x + y : plan.kind == SUBTRACT ? x - y : x * y);
}

#else

static int4 scaled_sum(Binary plan, int4 a, int4 b) {
  const int4 x = rescale(a * (1 << plan.headroom), in_all_lanes(plan.input_factors[0]));
  const int4 y = rescale(b * (1 << plan.headroom), in_all_lanes(plan.input_factors[1]));
  return rescale(plan.kind == ADD ? add_sat(x, y) : sub_sat(x, y), in_all_lanes(plan.factor));
}

static Wide4 weighted(int4 values, int lift, int weight) {
  const int4 lifted = values * (1 << lift);
  return (Wide4){as_uint4(lifted) * as_uint(weight), mul_hi(lifted, (int4)weight)};
}

static Wide4 total_of(WeightedSum sum, int4 a, int4 b) {
  return wide_add(weighted(a, sum.lifts[0], sum.weights[0]), weighted(b, sum.lifts[1], sum.weights[1]));
}

static int4 rounded(WeightedSum sum, Wide4 total) {
  const int4 halves = wide_saturate(wide_shift(wide_add(total, wide_from(total.high >> 31)), (int4)(sum.shift - 1)));
  return halves - (halves >> 1);
}

static int4 sloped_sum(Binary plan, int4 a, int4 b, int4 slopes) {
  const Wide4 total = total_of(plan.sum, a, b);
  const Wide4 sloped = total_of(plan.negative_sum, a * slopes, b * slopes);
  return total.high < 0 ? rounded(plan.negative_sum, sloped) : rounded(plan.sum, total);
}

static int4 scaled_product(Binary plan, int4 a, int4 b) {
  const bool is_prelu = plan.kind == PRELU;
  const int4 products = is_prelu ? (a >= 0 ? a : a * b) : a * b;
  return rescale(products, by_sign(a, plan.factor, is_prelu ? plan.negative_factor : plan.factor));
}

static int4 combine(Binary plan, int4 a, int4 b, int4 slopes) {
  a -= plan.zero_points[0];
  b -= plan.zero_points[1];
  if (plan.negatives != KEEP) {
    slopes = plan.negatives == SLOPES ? slopes - plan.zero_points[2] : (int4)1;
    return finish_integers(sloped_sum(plan, a, b, slopes), plan.stage);
  }
  const bool is_sum = plan.kind == ADD || plan.kind == SUBTRACT;
  return finish_integers(is_sum ? scaled_sum(plan, a, b) : scaled_product(plan, a, b), plan.stage);
}

#endif

kernel void binary(uint items, Nest nest, Binary plan, TENSOR(a), TENSOR(b), TENSOR(slopes), TENSOR(output)) {
  const uint item = get_global_id(0);
  if (item >= items) return;
  const Lanes lanes = lanes_of(item, nest.levels[0].extent);
  const int3 strides = strides_of(nest.levels[0]);
  const int3 at = offsets_at(nest, 1, lanes.row) + lanes.first * strides;

  const Value4 a = load4(ELEMENTS(Input, a) + at.x, strides.x, lanes.left);
  const Value4 b = load4(ELEMENTS(Input, b) + at.y, strides.y, lanes.left);
  Value4 slopes = 0;
  if (plan.negatives == SLOPES) slopes = load4(ELEMENTS(Input, slopes) + at.z, strides.z, lanes.left);
  global Output* to = ELEMENTS(Output, output) + lanes.row * nest.levels[0].extent + lanes.first;
  store4(combine(plan, a, b, slopes), to, 1, lanes.left);
}

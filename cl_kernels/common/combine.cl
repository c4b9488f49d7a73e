// The arithmetic of a BinaryPlan.
#include "common/lanes.cl"
#include "common/wide.cl"

#pragma import BinaryPlan::Kind from "src/ops/plans.h"
#pragma import BinaryPlan::Negatives from "src/ops/plans.h"

#pragma import Binary from "src/opencl/epilogue.h"

#if REAL_INPUT

static Reals combine(Binary plan, Reals a, Reals b, Reals slopes) {
  if (plan.kind == PRELU) return a > 0 ? a : a * b;
  const Reals values = plan.kind == ADD ? a + b : plan.kind == SUBTRACT ? a - b : a * b;
  const Reals finished = finish_reals(values, plan.stage);
  if (plan.negatives == KEEP) return finished;
  return values > 0 ? finished : values * (plan.negatives == LEAK ? (Reals)plan.leak : slopes);
}

#elif INPUT == S32

static Ints combine(Binary plan, Ints a, Ints b, Ints slopes) {
  const Uints x = as_uints(a);
  const Uints y = as_uints(b);
  return as_ints(plan.kind == ADD ? x + y : plan.kind == SUBTRACT ? x - y : x * y);
}

#else

static Ints scaled_sum(Binary plan, Ints a, Ints b) {
  const Ints x = rescale(a * (1 << plan.headroom), in_all_lanes(plan.input_factors[0]));
  const Ints y = rescale(b * (1 << plan.headroom), in_all_lanes(plan.input_factors[1]));
  return rescale(plan.kind == ADD ? add_sat(x, y) : sub_sat(x, y), in_all_lanes(plan.factor));
}

static Wides weighted(Ints values, int lift, int weight) {
  const Ints lifted = values * (1 << lift);
  return (Wides){as_uints(lifted) * as_uint(weight), mul_hi(lifted, (Ints)weight)};
}

static Wides total_of(WeightedSum sum, Ints a, Ints b) {
  return wide_add(weighted(a, sum.lifts[0], sum.weights[0]), weighted(b, sum.lifts[1], sum.weights[1]));
}

static Ints rounded(WeightedSum sum, Wides total) {
  const Ints halves = wide_saturate(wide_shift(wide_add(total, wide_from(total.high >> 31)), (Ints)(sum.shift - 1)));
  return halves - (halves >> 1);
}

static Ints sloped_sum(Binary plan, Ints a, Ints b, Ints slopes) {
  const Wides total = total_of(plan.sum, a, b);
  const Wides sloped = total_of(plan.negative_sum, a * slopes, b * slopes);
  return total.high < 0 ? rounded(plan.negative_sum, sloped) : rounded(plan.sum, total);
}

static Ints scaled_product(Binary plan, Ints a, Ints b) {
  const bool is_prelu = plan.kind == PRELU;
  const Ints products = is_prelu ? (a >= 0 ? a : a * b) : a * b;
  return rescale(products, by_sign(a, plan.factor, is_prelu ? plan.negative_factor : plan.factor));
}

static Ints combine(Binary plan, Ints a, Ints b, Ints slopes) {
  a -= plan.zero_points[0];
  b -= plan.zero_points[1];
  if (plan.negatives != KEEP) {
    slopes = plan.negatives == SLOPES ? slopes - plan.zero_points[2] : (Ints)1;
    return finish_integers(sloped_sum(plan, a, b, slopes), plan.stage);
  }
  const bool is_sum = plan.kind == ADD || plan.kind == SUBTRACT;
  return finish_integers(is_sum ? scaled_sum(plan, a, b) : scaled_product(plan, a, b), plan.stage);
}

#endif

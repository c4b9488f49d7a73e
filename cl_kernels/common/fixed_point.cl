// The arithmetic of src/core/fixed_point.h, to the bit, on four lanes and in 32-bit integers only.
// A comparison of vectors gives -1 where it holds, which is why carries are subtracted.
#include "common/plans.cl"

typedef struct {
  int4 mantissa;
  int4 exponent;
} Multiplier4;

static Multiplier4 in_all_lanes(Multiplier factor) {
  return (Multiplier4){(int4)factor.mantissa, (int4)factor.exponent};
}

// `factor` where a value is not negative, else `negative_factor`.
static Multiplier4 by_sign(int4 values, Multiplier factor, Multiplier negative_factor) {
  return (Multiplier4){values >= 0 ? (int4)factor.mantissa : (int4)negative_factor.mantissa,
                       values >= 0 ? (int4)factor.exponent : (int4)negative_factor.exponent};
}

static int4 extreme_towards(int4 sign) { return (sign >> 31) ^ INT_MAX; }

static int4 doubling_high_product(int4 a, int4 b) {
  const uint4 low = as_uint4(a) * as_uint4(b);
  return as_int4((as_uint4(mul_hi(a, b)) << 1) + (((low >> 30) + 1) >> 1));
}

static int4 rounding_shift(int4 values, int4 shift) {
  const int4 mask = as_int4(((uint4)1 << as_uint4(shift)) - 1);
  const int4 threshold = (mask >> 1) - (values < 0);
  return (values >> shift) - ((values & mask) > threshold);
}

static int4 saturating_shift_left(int4 values, int4 shift) {
  const int4 shifted = as_int4(as_uint4(values) << as_uint4(shift));
  return shifted >> shift == values ? shifted : extreme_towards(values);
}

static int4 rescale(int4 values, Multiplier4 factor) {
  const int4 raised = saturating_shift_left(values, max(factor.exponent, (int4)0));
  return rounding_shift(doubling_high_product(raised, factor.mantissa), max(-factor.exponent, (int4)0));
}

static int4 finish_integers(int4 values, OutputStage stage) {
  return clamp(values, (int4)(stage.min - stage.zero_point), (int4)(stage.max - stage.zero_point)) + stage.zero_point;
}

// Unlike the built-in clamp, this keeps NaN.
static float4 finish_reals(float4 values, OutputStage stage) {
  return values < stage.lower ? (float4)stage.lower : values > stage.upper ? (float4)stage.upper : values;
}

// The arithmetic of src/core/fixed_point.h, to the bit, on vectors and in 32-bit integers only.
// A comparison of vectors gives -1 where it holds, which is why carries are subtracted.
#include "common/plans.cl"
#include "common/vectors.cl"

typedef struct {
  Ints mantissa;
  Ints exponent;
} Multipliers;

static Multipliers in_lanes(int mantissa, int exponent) { return (Multipliers){(Ints)mantissa, (Ints)exponent}; }
static Multipliers in_all_lanes(Multiplier factor) { return in_lanes(factor.mantissa, factor.exponent); }

// `factor` where a value is not negative, else `negative_factor`.
static Multipliers by_sign(Ints values, Multiplier factor, Multiplier negative_factor) {
  return (Multipliers){values >= 0 ? (Ints)factor.mantissa : (Ints)negative_factor.mantissa,
                       values >= 0 ? (Ints)factor.exponent : (Ints)negative_factor.exponent};
}

static Ints extreme_towards(Ints sign) { return (sign >> 31) ^ INT_MAX; }

// From halves, none of whose products overflows. Where mul_hi is emulated, that takes far fewer registers.
static Ints doubling_high_product(Ints a, Ints b) {
  const Ints low = as_ints(as_uints(a & 0xFFFF) * as_uints(b & 0xFFFF) >> 16);
  const Ints middle = hadd((a >> 16) * (b & 0xFFFF) + low, (a & 0xFFFF) * (b >> 16) + (1 << 14));
  return as_ints(2 * as_uints((a >> 16) * (b >> 16)) + as_uints(middle >> 14));
}

// By -exponent, with ties away from zero, where that is positive. No value is INT_MIN.
static Ints rounding_shift(Ints values, Ints exponent) {
  const Ints halves = (values + (values >> 31)) >> ~exponent;
  return exponent < 0 ? halves - (halves >> 1) : values;
}

static Ints saturating_shift_left(Ints values, Ints shift) {
  const Ints shifted = as_ints(as_uints(values) << as_uints(shift));
  return shifted >> shift == values ? shifted : extreme_towards(values);
}

static Ints rescale(Ints values, Multipliers factor) {
  if (any(factor.exponent > 0)) values = saturating_shift_left(values, max(factor.exponent, (Ints)0));
  return rounding_shift(doubling_high_product(values, factor.mantissa), factor.exponent);
}

static Ints finish_integers(Ints values, OutputStage stage) {
  return clamp(values, (Ints)(stage.min - stage.zero_point), (Ints)(stage.max - stage.zero_point)) + stage.zero_point;
}

// Unlike the built-in clamp, this keeps NaN.
static Reals finish_reals(Reals values, OutputStage stage) {
  return values < stage.lower ? (Reals)stage.lower : values > stage.upper ? (Reals)stage.upper : values;
}

// 64-bit sums as two words, because the embedded profile has no `long`.
#include "common/fixed_point.cl"

typedef struct {
  Uints low;
  Ints high;
} Wides;

static Wides wide_from(Ints values) { return (Wides){as_uints(values), values >> 31}; }

static Wides wide_add(Wides a, Wides b) {
  const Uints low = a.low + b.low;
  return (Wides){low, as_ints(as_uints(a.high) + as_uints(b.high) - as_uints(low < a.low))};
}

// Rounds down, for a shift of 0 to 63. OpenCL takes a shift of 32-bit words modulo 32.
static Wides wide_shift(Wides values, Ints shift) {
  const Uints spilled = as_uints(values.high) << 1 << as_uints(31 - shift);
  const Ints high = values.high >> shift;
  return (Wides){shift < 32 ? values.low >> as_uints(shift) | spilled : as_uints(high),
                 shift < 32 ? high : values.high >> 31};
}

static Ints wide_saturate(Wides values) {
  const Ints low = as_ints(values.low);
  return values.high == low >> 31 ? low : extreme_towards(values.high);
}

// The mantissa is never negative here.
static Ints rescale_wide(Wides sums, Multipliers factor) {
  const Ints high = clamp(sums.high, (Ints)(-0x8000), (Ints)0x7FFF);
  const Uints low = high == sums.high ? sums.low : ~as_uints(high >> 31);
  const Uints mantissa = min((as_uints(factor.mantissa) + 0x8000) >> 16, (Uints)0x7FFF);
  const Wides scaled = {low * mantissa, high * as_ints(mantissa) + as_ints(mul_hi(low, mantissa))};

  // Rounding adds the last of the bits that are shifted out.
  const Ints shift = max(15 - factor.exponent, (Ints)0);
  const Ints last_bit = as_ints(wide_shift(scaled, max(shift - 1, (Ints)0)).low) & 1 & (shift > 0);
  return wide_saturate(wide_add(wide_shift(scaled, shift), wide_from(last_bit)));
}

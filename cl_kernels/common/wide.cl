// 64-bit sums as two words, because the embedded profile has no `long`.
#include "common/fixed_point.cl"

typedef struct {
  uint4 low;
  int4 high;
} Wide4;

static Wide4 wide_from(int4 values) { return (Wide4){as_uint4(values), values >> 31}; }

static Wide4 wide_add(Wide4 a, Wide4 b) {
  const uint4 low = a.low + b.low;
  return (Wide4){low, as_int4(as_uint4(a.high) + as_uint4(b.high) - as_uint4(low < a.low))};
}

// Rounds down, for a shift of 0 to 63. OpenCL takes a shift of 32-bit words modulo 32.
static Wide4 wide_shift(Wide4 values, int4 shift) {
  const uint4 spilled = as_uint4(values.high) << 1 << as_uint4(31 - shift);
  const int4 high = values.high >> shift;
  return (Wide4){shift < 32 ? values.low >> as_uint4(shift) | spilled : as_uint4(high),
                 shift < 32 ? high : values.high >> 31};
}

static int4 wide_saturate(Wide4 values) {
  const int4 low = as_int4(values.low);
  return values.high == low >> 31 ? low : extreme_towards(values.high);
}

// The mantissa is never negative here.
static int4 rescale_wide(Wide4 sums, Multiplier4 factor) {
  const int4 high = clamp(sums.high, (int4)(-0x8000), (int4)0x7FFF);
  const uint4 low = high == sums.high ? sums.low : ~as_uint4(high >> 31);
  const uint4 mantissa = min((as_uint4(factor.mantissa) + 0x8000) >> 16, (uint4)0x7FFF);
  const Wide4 scaled = {low * mantissa, high * as_int4(mantissa) + as_int4(mul_hi(low, mantissa))};

  // Rounding adds the last of the bits that are shifted out.
  const int4 shift = max(15 - factor.exponent, (int4)0);
  const int4 last_bit = as_int4(wide_shift(scaled, max(shift - 1, (int4)0)).low) & 1 & (shift > 0);
  return wide_saturate(wide_add(wide_shift(scaled, shift), wide_from(last_bit)));
}

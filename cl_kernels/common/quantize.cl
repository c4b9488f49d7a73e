// round(value / scale) as the host computes it: a correctly rounded float division, then ties away from zero or to
// even. OpenCL's division may be 2.5 steps off and may flush subnormals, so this one is long division on the bits.
#include "common/vectors.cl"

#define BEYOND_ANY_TYPE_LOG2 20

// significand * 2^exponent, up to a constant factor, with the significand in [2^23, 2^24).
typedef struct {
  uint4 significand;
  int4 exponent;
} Unpacked4;

static Unpacked4 unpack(uint4 magnitude) {
  const int4 biased = as_int4(magnitude >> 23);
  const uint4 significand = biased == 0 ? magnitude : (magnitude & 0x7FFFFF) | 0x800000;
  const uint4 missing_bits = clz(significand) - 8;
  return (Unpacked4){significand << missing_bits, max(biased, (int4)1) - as_int4(missing_bits)};
}

// NaN gives 0, and what no type can hold gives 2^20.
static int4 steps_of(float4 values, float scale, int ties_to_even) {
  const uint4 magnitude = as_uint4(values) & 0x7FFFFFFF;
  const Unpacked4 top = unpack(magnitude);
  const Unpacked4 bottom = unpack((uint4)as_uint(scale));

  // The quotient of the significands is brought into [1, 2), and gets 24 more bits, 8 at a time.
  const int4 is_less = top.significand < bottom.significand;
  const int4 exponent = top.exponent - bottom.exponent + is_less;
  uint4 remainder = (is_less ? top.significand << 1 : top.significand) - bottom.significand;
  uint4 quotient = 1;
  UNROLLED
  for (int round = 0; round < 3; ++round) {
    const uint4 digit = (remainder << 8) / bottom.significand;
    remainder = (remainder << 8) - digit * bottom.significand;
    quotient = quotient << 8 | digit;
  }
  // A quotient of two floats is never halfway between two floats, so its extra bit alone decides the rounding.
  const int4 nearest = as_int4((quotient + 1) >> 1);

  const int4 shift = 23 - clamp(exponent, (int4)(-3), (int4)BEYOND_ANY_TYPE_LOG2);
  const int4 limit = 1 << BEYOND_ANY_TYPE_LOG2;
  // One less in the last place changes nothing but a tie, which it rounds down.
  const int4 nudge = ~(nearest >> shift) & ties_to_even;
  int4 steps = min((((nearest - nudge) >> (shift - 1)) + 1) >> 1, limit);
  steps = magnitude == 0x7F800000 ? limit : steps;
  steps = magnitude == 0 || magnitude > 0x7F800000 ? (int4)0 : steps;
  return as_int4(values) < 0 ? -steps : steps;
}

// Division and square root, correctly rounded as on the CPU. OpenCL's own may be 2.5 and 3 ulp off, which makes
// floor(41 / 41) zero, and may flush subnormals. So these work on the bits, in integers.

#define SIGN_BIT 0x80000000U
#define INFINITE_BITS 0x7F800000U

// significand * 2^(exponent - 150), with the significand in [2^23, 2^24).
typedef struct {
  uint significand;
  int exponent;
} FloatParts;

// For the bits of a finite float above zero.
static FloatParts parts_of(uint bits) {
  const int biased = bits >> 23;
  const uint significand = biased == 0 ? bits : (bits & 0x7FFFFF) | 0x800000;
  const int missing_bits = clz(significand) - 8;
  return (FloatParts){significand << missing_bits, max(biased, 1) - missing_bits};
}

// The bits of the nearest float, with ties to even. `digits` is the significand with one more bit, and `has_rest` says
// whether the exact value is above that.
static uint nearest_float(uint digits, bool has_rest, int exponent) {
  if (exponent >= 255) return INFINITE_BITS;
  const int shift = clamp(2 - exponent, 1, 26);
  const uint breaks_tie = has_rest | (digits >> shift & 1);
  const uint significand = (digits + (1U << (shift - 1)) - 1 + breaks_tie) >> shift;
  return ((uint)max(exponent - 1, 0) << 23) + significand;
}

static float exact_divide(float a, float b) {
  const uint sign_bit = (as_uint(a) ^ as_uint(b)) & SIGN_BIT;
  const uint x = as_uint(a) & ~SIGN_BIT;
  const uint y = as_uint(b) & ~SIGN_BIT;
  if (max(x, y) > INFINITE_BITS || (x == y && (x == 0 || x == INFINITE_BITS))) return NAN;
  if (x == INFINITE_BITS || y == 0) return as_float(sign_bit | INFINITE_BITS);
  if (x == 0 || y == INFINITE_BITS) return as_float(sign_bit);

  // Long division. The quotient of the significands is brought into [1, 2), and gets 24 more bits, 8 at a time.
  const FloatParts top = parts_of(x);
  const FloatParts bottom = parts_of(y);
  const int is_less = top.significand < bottom.significand;
  uint rest = (top.significand << is_less) - bottom.significand;
  uint digits = 1;
  for (int i = 0; i < 3; ++i) {
    const uint digit = (rest << 8) / bottom.significand;
    rest = (rest << 8) - digit * bottom.significand;
    digits = digits << 8 | digit;
  }
  return as_float(sign_bit | nearest_float(digits, rest != 0, top.exponent - bottom.exponent - is_less + 127));
}

static float exact_sqrt(float a) {
  const uint x = as_uint(a);
  if (x == 0 || x == SIGN_BIT || x == INFINITE_BITS) return a;
  if (x > INFINITE_BITS) return NAN;

  // The exponent is made even, and then each two bits of the significand give one bit of the root.
  const FloatParts parts = parts_of(x);
  const int exponent = parts.exponent - 127;
  uint unread = parts.significand << (7 + (exponent & 1));
  uint rest = 0;
  uint digits = 0;
  for (int i = 0; i < 25; ++i, unread <<= 2) {
    rest = rest << 2 | unread >> 30;
    const uint trial = digits << 2 | 1;
    digits = digits << 1 | (rest >= trial);
    if (rest >= trial) rest -= trial;
  }
  return as_float(nearest_float(digits, rest != 0, (exponent >> 1) + 127));
}

static float4 exact_divide4(float4 a, float b) {
  return (float4)(exact_divide(a.x, b), exact_divide(a.y, b), exact_divide(a.z, b), exact_divide(a.w, b));
}

static float4 exact_sqrt4(float4 a) {
  return (float4)(exact_sqrt(a.x), exact_sqrt(a.y), exact_sqrt(a.z), exact_sqrt(a.w));
}

// The exponential is inexact anyway, so the driver's division serves, except where the result must be 1/2 or 1.
static float4 logistic4(float4 x) {
  const float4 divisor = 1 + exp(-x);
  const float4 result = 1 / divisor;
  return divisor == 2 ? (float4)0.5f : divisor == 1 || result > 1 ? (float4)1 : result;
}

static float logistic(float x) { return logistic4((float4)x).x; }

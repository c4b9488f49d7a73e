// The twin of src/reference/formula.h. NUMBER names the operands' type, and IS_REAL says whether that is float.
// Only programs for S64 mention `long`, which the embedded profile lacks. Only those with RARE_FORMULAS have
// sines, powers and the like, which take long to compile and bring tables that Mesa cannot load without a GPU.
#include "common/division.cl"
#include "common/plans.cl"
#include "common/vectors.cl"

#pragma import Formula from "src/core/formula.h"

typedef NUMBER Number;

#if IS_REAL
typedef float Computed;
static bool is_nan(float x) { return isnan(x); }
#else
// Unsigned, so that it wraps.
typedef UNSIGNED Computed;
static bool is_nan(Number x) { return false; }
#endif

// ADD, MULTIPLY, MAXIMUM or MINIMUM.
static Number folded(int formula, Number a, Number b) {
  if (formula == ADD) return (Computed)a + (Computed)b;
  if (formula == MULTIPLY) return (Computed)a * (Computed)b;
  return (formula == MAXIMUM ? a < b : b < a) || is_nan(b) ? b : a;
}

#if IS_REAL

// The floor of the exact quotient. A rounded one may reach the whole number that the exact one falls short of.
static float floored_quotient(float a, float b) {
  const float whole = floor(exact_divide(a, b));
  const float rest = fma(-whole, b, a);
  return fabs(whole) <= 0x1p24f && (b < 0 ? rest > 0 : rest < 0) ? whole - 1 : whole;
}

// The built-in brings a table, and audio models need this one. With 1 + f between the roots of 1/2 and 2, the logarithm
// is twice the inverse tanh of s = f / (2 + f). Its series is arranged so that the error of s hardly counts.
static float logarithm(float x) {
  if (!(x > 0) || isinf(x)) return x == 0 ? -INFINITY : x < 0 ? NAN : x;
  int exponent;
  const float fraction = frexp(x, &exponent);
  const bool is_low = fraction < M_SQRT1_2_F;
  const float f = (is_low ? 2 * fraction : fraction) - 1;
  const float s = f / (2 + f);
  const float z = s * s;
  const float tail = z * (2.0f / 3 + z * (2.0f / 5 + z * (2.0f / 7 + z * (2.0f / 9))));
  return fma(exponent - is_low, M_LN2_F, f - s * (f - tail));
}

// The built-in may be 16 ulp off, even for a square, a root or a power of an integer.
static float real_power(float a, float b) {
  if (b == 0.5f && a > 0) return exact_sqrt(a);
  if (!(fabs(b) <= 32) || b != rint(b) || (a != rint(a) && b != 2 && fabs(b) != 1)) return pow(a, b);
  float product = 1;
  for (int i = fabs(b); i > 0; --i) product *= a;
  if (b >= 0) return product;
  return isinf(product) ? pow(a, b) : exact_divide(1, product);
}

static float evaluated(int formula, float a, float b) {
  // clang-format off
  switch (formula) {
    case FLOOR: return floor(a);
    case CEIL: return ceil(a);
    case ROUND: return rint(a);
    case SQRT: return exact_sqrt(a);
    case RSQRT: return exact_divide(1, exact_sqrt(a));
    case EXP: return exp(a);
    case LOG: return logarithm(a);
#ifdef RARE_FORMULAS
    case SIN: return sin(a);
    case COS: return cos(a);
    case ASIN: return asin(a);
    case ACOS: return acos(a);
    case ATAN: return atan(a);
    case SINH: return sinh(a);
    case COSH: return cosh(a);
    case ASINH: return asinh(a);
    case ACOSH: return acosh(a);
    case ATANH: return atanh(a);
    case ERF: return erf(a);
    case GELU: return 0.5f * a * erfc(a * -0.707106781f);
    case GELU_BY_TANH: return a * logistic(a * (1.59576912f + 0.0713548163f * a * a));
    case SWISH: return a * logistic(a);
    case SOFTPLUS: return (a > 0 ? a : 0) + log1p(exp(-fabs(a)));
    case ELU: return a > 0 ? a : expm1(a);
    case POWER: return real_power(a, b);
#endif
    case ABS: return fabs(a);
    case SIGN: return a > 0 ? 1 : a < 0 ? -1 : a;
    case SQUARE: return a * a;
    case SUBTRACT: return a - b;
    case DIVIDE: return exact_divide(a, b);
    case FLOOR_DIVIDE: return floored_quotient(a, b);
    case REMAINDER: return fmod(a, b);
    case MODULO: a = fmod(a, b); return a != 0 && (a < 0) != (b < 0) ? a + b : a;
    case SQUARED_DIFFERENCE: return (a - b) * (a - b);
    default: return folded(formula, a, b);
  }
  // clang-format on
}

#else

// DIVIDE, FLOOR_DIVIDE, REMAINDER or MODULO. They share one division, which in 64 bits is long and takes many
// registers.
static Computed divided(int formula, Number a, Number b) {
  const Computed quotient = b == 0 ? 0 : b == -1 ? 0 - (Computed)a : (Computed)(a / b);
  const Computed rest = b == 0 ? 0 : (Computed)a - quotient * (Computed)b;
  const bool was_rounded_up = rest != 0 && (a < 0) != (b < 0);
  if (formula == DIVIDE) return quotient;
  if (formula == FLOOR_DIVIDE) return quotient - was_rounded_up;
  return formula == MODULO && was_rounded_up ? rest + (Computed)b : rest;
}

static Computed power(Number a, Number b) {
  Computed result = b < 0 && a != 1 && a != -1 ? 0 : 1;
  for (Computed base = a, bits = b; bits != 0; bits >>= 1, base *= base) result *= (bits & 1) != 0 ? base : 1;
  return result;
}

static Number evaluated(int formula, Number a, Number b) {
  const Computed x = a;
  const Computed y = b;
  // clang-format off
  switch (formula) {
    case ABS: return a < 0 ? 0 - x : x;
    case SIGN: return a > 0 ? 1 : a < 0 ? -1 : 0;
    case SQUARE: return x * x;
    case SUBTRACT: return x - y;
    case DIVIDE: case FLOOR_DIVIDE: case REMAINDER: case MODULO: return divided(formula, a, b);
    case POWER: return power(a, b);
    case SQUARED_DIFFERENCE: return (x - y) * (x - y);
    case AND: return x & y;
    case OR: return x | y;
    case XOR: return x ^ y;
    default: return folded(formula, a, b);
  }
  // clang-format on
}

#endif

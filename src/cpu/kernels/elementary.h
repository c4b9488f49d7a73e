// Elementary functions of float vectors, each within a few units in the last place.
#pragma once

#include "cpu/kernels/exponential.h"

namespace trefoil::simd {
namespace {

template <class V>
struct Elementary {
  using Real = typename V::Floats;
  using Vector = typename Real::Vector;
  using Ints = typename V::Ints;
  static constexpr float kInfinity = __builtin_inff();

  TREFOIL_INLINE static Ints bits(Vector x) { return reinterpret_cast<Ints>(x); }
  TREFOIL_INLINE static Vector from_bits(Ints x) { return reinterpret_cast<Vector>(x); }
  TREFOIL_INLINE static Vector magnitude(Vector x) { return from_bits(bits(x) & INT32_MAX); }
  TREFOIL_INLINE static Ints sign_bit(Vector x) { return bits(x) & INT32_MIN; }

  /// The highest power comes first.
  template <size_t kCount>
  TREFOIL_INLINE static Vector polynomial(const float (&coefficients)[kCount], Vector x) {
    Vector sum = Real::splat(coefficients[0]);
    TREFOIL_UNROLL
    for (size_t i = 1; i < kCount; ++i) sum = Real::multiply_add(Real::splat(coefficients[i]), sum, x);
    return sum;
  }

  TREFOIL_INLINE static Vector exp(Vector x) {
    // The exponent of the power of two would overflow just before the result does.
    const Vector root = Exponential<V>(x > 88 ? lesser(x, Real::splat(100)) * 0.5F : x).value();
    return x > 88 ? root * root : root;
  }

  TREFOIL_INLINE static Vector erf(Vector x) {
    const Vector size = 1.0F - complement(magnitude(x));
    constexpr float kNearZero[] = {-1.F / 1320, 1.F / 216, -1.F / 42, 1.F / 10, -1.F / 3, 1};
    return magnitude(x) < 0.5F ? x * 1.12837917F * polynomial(kNearZero, x * x) : x < 0 ? -size : size;
  }

  TREFOIL_INLINE static Vector log(Vector x) {
    const Ints is_subnormal = x < 0x1p-126F;
    const Split split(is_subnormal ? x * 0x1p23F : x);
    const Vector exponent = split.exponent - from_bits(is_subnormal & bits(Real::splat(23)));
    const Vector s = (split.mantissa - 1.0F) / (split.mantissa + 1.0F);
    constexpr float kSeries[] = {2.F / 9, 2.F / 7, 2.F / 5, 2.F / 3, 2};
    const Vector result = Real::multiply_add(s * polynomial(kSeries, s * s), exponent, Real::splat(0.693147181F));
    const Vector special = x == 0 ? Real::splat(-kInfinity) : from_bits(bits(x) | (x < 0));
    return ((x > 0) & (x < kInfinity)) ? result : special;
  }

  TREFOIL_INLINE static Vector softplus(Vector x) {
    const Vector small = Exponential<V>(-magnitude(x)).value();
    const Vector s = small / (small + 2.0F);
    constexpr float kSeries[] = {2.F / 13, 2.F / 11, 2.F / 9, 2.F / 7, 2.F / 5, 2.F / 3, 2};
    return Real::multiply_add(x > 0 ? x : Vector{}, s, polynomial(kSeries, s * s));
  }

  /// Up to here, three floats hold enough of pi for `sine`.
  static constexpr float kLargestAngle = 0x1p16F;

  /// The sine or the cosine, as the sine of what is left after the nearest zero.
  template <bool kIsCosine>
  TREFOIL_INLINE static Vector sine(Vector x) {
    const Vector angle = magnitude(x);
    const Vector turns = angle * 0.318309886F;
    const Vector shifted = (kIsCosine ? turns + 0.5F : turns) + 0x1.8p23F;
    const Vector whole = shifted - 0x1.8p23F;
    const Vector zero = kIsCosine ? whole - 0.5F : whole;
    Vector r = Real::multiply_add(angle, zero, Real::splat(-0x1.921fb6p1F));
    r = Real::multiply_add(r, zero, Real::splat(0x1.777a5cp-24F));
    r = Real::multiply_add(r, zero, Real::splat(0x1.ee59dap-49F));
    constexpr float kSeries[] = {-1.F / 39916800, 1.F / 362880, -1.F / 5040, 1.F / 120, -1.F / 6};
    const Vector result = Real::multiply_add(r, r * r * r, polynomial(kSeries, r * r));
    return from_bits(bits(result) ^ V::shift_left(bits(shifted), 31) ^ (kIsCosine ? Ints{} : sign_bit(x)));
  }

  /// x^y, in the lanes that it leaves out of `failed`: those with a normal x > 0 and a normal result, and those that
  /// raise 0 to a positive power. The exponential magnifies its argument's error up to 87 times, so the logarithm is
  /// kept as the sum of two floats.
  TREFOIL_INLINE static Vector power(Vector x, Vector y, Ints& failed) {
    const Split split(x);
    const Vector top = split.mantissa - 1.0F;
    const Vector bottom = split.mantissa + 1.0F;
    const Vector inverse = 1.0F / bottom;
    const Vector s = top * inverse;
    const Vector bottom_error = split.mantissa - (bottom - 1.0F);
    const Vector s_error = Real::multiply_add(Real::multiply_add(top, -s, bottom), -s, bottom_error) * inverse;
    constexpr float kSeries[] = {2.F / 11, 2.F / 9, 2.F / 7, 2.F / 5, 2.F / 3};
    Vector rest = Real::multiply_add(s_error + s_error, s * s * s, polynomial(kSeries, s * s));
    rest = Real::multiply_add(rest, split.exponent, Real::splat(-2.12194440e-4F));

    const Vector exact = split.exponent * 0.693359375F;
    const Vector rough = exact + (s + s);
    rest += (exact - rough) + (s + s);
    const Vector high = rough + rest;
    const Vector low = (rough - high) + rest;

    const Vector product = y * high;
    const Vector product_error = Real::multiply_add(Real::multiply_add(-product, y, high), y, low);
    const Vector result = Exponential<V>(product).value();
    const Ints is_zero = (bits(x) == 0) & (y > 0);
    failed = ~(is_zero | ((x >= 0x1p-126F) & (x < kInfinity) & (magnitude(product) < 87)));
    return is_zero ? Vector{} : Real::multiply_add(result, result, product_error);
  }

 private:
  /// A normal x > 0 as mantissa * 2^exponent, with the mantissa within a factor of sqrt(2) of 1. Its logarithm is then
  /// a short series in s = (mantissa - 1) / (mantissa + 1), namely 2 atanh(s).
  struct Split {
    TREFOIL_INLINE explicit Split(Vector x) {
      constexpr std::int32_t kRootOfHalf = 0x3F3504F3;
      const Ints distance = bits(magnitude(x)) - kRootOfHalf;
      exponent = __builtin_convertvector(distance >> 23, Vector);
      mantissa = from_bits((distance & 0x7FFFFF) + kRootOfHalf);
    }

    Vector exponent;
    Vector mantissa;
  };

  /// erfc(z) for z >= 0, as exp(-z^2) t P(t) with t = 2 / (2 + z). P is a least-squares fit of the relative error.
  TREFOIL_INLINE static Vector complement(Vector z) {
    constexpr float kFit[] = {-0.059897374F, 0.28843652F,  -0.494787279F, 0.286237955F, -0.0318739315F,
                              0.204734641F,  0.242632429F, 0.282433514F,  0.282083477F};
    const Vector t = 2.0F / (2.0F + z);
    return Exponential<V>(-z * z).value() * t * polynomial(kFit, t);
  }
};

}  // namespace
}  // namespace trefoil::simd

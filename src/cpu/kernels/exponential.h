#pragma once

#include "cpu/kernels/basics.h"

namespace trefoil::simd {
namespace {

inline constexpr float kLog2OfE = 1.44269504F;

/// exp(x) for x <= 0, as power * (1 + excess), to a few units in the last place. It is 0 below the normal floats.
template <class V>
struct Exponential {
  using Real = typename V::Floats;
  using Vector = typename Real::Vector;

  TREFOIL_INLINE explicit Exponential(Vector x) {
    // Adding this leaves round(x / ln 2) + 127 in the low bits, ready to be shifted into an exponent.
    const Vector rounder = Real::splat(0x1.8p23F + 127);
    x = Real::max(Real::splat(-88), x);
    const Vector shifted = Real::multiply_add(rounder, x, Real::splat(kLog2OfE));
    const Vector n = shifted - rounder;
    using Bits = typename VectorOf<std::uint32_t, sizeof(Vector)>::Type;
    power = reinterpret_cast<Vector>(reinterpret_cast<Bits>(shifted) << 23);
    // ln 2 in two parts, the first short enough for its product to be exact.
    Vector r = Real::multiply_add(x, n, Real::splat(-0.693359375F));
    r = Real::multiply_add(r, n, Real::splat(2.12194440e-4F));
    // A minimax fit for |r| <= ln 2 / 2, within 1.1e-7.
    Vector series = Real::multiply_add(Real::splat(0.0418901707F), r, Real::splat(0.00831253462F));
    series = Real::multiply_add(Real::splat(0.166671146F), r, series);
    series = Real::multiply_add(Real::splat(0.499992314F), r, series);
    excess = Real::multiply_add(r, r * r, series);
  }

  TREFOIL_INLINE Vector value() const { return Real::multiply_add(power, power, excess); }
  /// exp(x) - 1, accurate near 0.
  TREFOIL_INLINE Vector minus_one() const { return Real::multiply_add(power - 1.0F, power, excess); }

  Vector power;
  Vector excess;
};

/// Replaces each x <= 0 by 2^x, which is 0 below the normal floats. Base 2 needs no product to split x exactly.
///
/// One vector's steps form a chain of some 40 cycles, and a core cannot look far enough ahead to overlap many such
/// chains. So all the vectors take each step together.
template <class V, class Vector, size_t kCount>
TREFOIL_INLINE void raise_two(Vector (&x)[kCount]) {
  using Real = typename V::Floats;
  using Bits = typename VectorOf<std::uint32_t, sizeof(Vector)>::Type;
  // A minimax fit for a fraction of up to 1/2, within 1e-7.
  constexpr float kFit[] = {0.00132647145F, 0.00967151299F, 0.0555073395F, 0.240222424F, 0.693147004F, 1};
  const Vector rounder = Real::splat(0x1.8p23F + 127);  // as in Exponential
  Vector shifted[kCount];
  Vector series[kCount];
  TREFOIL_UNROLL
  for (size_t v = 0; v < kCount; ++v) x[v] = Real::max(Real::splat(-127), x[v]);
  TREFOIL_UNROLL
  for (size_t v = 0; v < kCount; ++v) shifted[v] = x[v] + rounder;
  TREFOIL_UNROLL
  for (size_t v = 0; v < kCount; ++v) x[v] -= shifted[v] - rounder;
  TREFOIL_UNROLL
  for (size_t power = 1; power < 6; ++power) {
    TREFOIL_UNROLL
    for (size_t v = 0; v < kCount; ++v) {
      series[v] = Real::multiply_add(Real::splat(kFit[power]), power == 1 ? Real::splat(kFit[0]) : series[v], x[v]);
    }
  }
  TREFOIL_UNROLL
  for (size_t v = 0; v < kCount; ++v)
    x[v] = series[v] * reinterpret_cast<Vector>(reinterpret_cast<Bits>(shifted[v]) << 23);
}

/// 1 + exp(-x), which is infinite below -88.4. Dividing by it gives both the logistic function and SiLU.
template <class V, class Vector>
TREFOIL_INLINE Vector logistic_divisor(Vector x) {
  using Real = typename V::Floats;
  using Bits = typename VectorOf<std::uint32_t, sizeof(Vector)>::Type;
  const Vector rounder = Real::splat(0x1.8p23F + 127);
  x = Real::clamp(x, Real::splat(-88.5F), Real::splat(32));
  const Vector shifted = Real::multiply_add(rounder, x, Real::splat(-1.44269504F));
  // The nearest float to ln 2 is unusually near, so that one fused step is off by 2.4e-7 at the very end of the range.
  const Vector r = Real::multiply_add(x, shifted - rounder, Real::splat(0.693147181F));
  // A minimax fit to exp(-r) for |r| <= ln 2 / 2, within 9.2e-8.
  Vector series = Real::multiply_add(Real::splat(0.0418979468F), r, Real::splat(-0.00829032195F));
  series = Real::multiply_add(Real::splat(-0.166676362F), r, series);
  series = Real::multiply_add(Real::splat(0.499991494F), r, series);
  series = Real::multiply_add(Real::splat(-0.999999707F), r, series);
  series = Real::multiply_add(Real::splat(1), r, series);
  return Real::multiply_add(Real::splat(1), reinterpret_cast<Vector>(reinterpret_cast<Bits>(shifted) << 23), series);
}

template <class V, class Vector>
TREFOIL_INLINE Vector logistic(Vector x) {
  return V::Floats::splat(1) / logistic_divisor<V>(x);
}

}  // namespace
}  // namespace trefoil::simd

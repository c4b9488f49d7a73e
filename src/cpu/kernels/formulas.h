// The float formulas that networks spend time in. src/reference/formula.h specifies them.
#pragma once

#include "cpu/kernels/exponential.h"
#include "cpu/kernels/lanes.h"

namespace trefoil::simd {
namespace {

template <class V, Formula kFormula>
class RealFormula {
 public:
  using Real = typename V::Floats;
  using Vector = typename Real::Vector;
  static constexpr size_t kInputs = kFormula < Formula::Convert ? 1 : 2;

  explicit RealFormula(const ElementParameters& /*p*/) {}

  TREFOIL_INLINE Vector operator()(Vector x) const {
    if constexpr (kFormula == Formula::Exp) {
      // The exponent of the power of two would overflow just before the result does.
      const Vector root = Exponential<V>(x > 88 ? lesser(x, Real::splat(100)) * 0.5F : x).value();
      return x > 88 ? root * root : root;
    } else if constexpr (kFormula == Formula::Erf) {
      const Vector size = 1.0F - complement(magnitude(x));
      constexpr float kNearZero[] = {-1.F / 1320, 1.F / 216, -1.F / 42, 1.F / 10, -1.F / 3, 1};
      return magnitude(x) < 0.5F ? x * 1.12837917F * polynomial(kNearZero, x * x) : x < 0 ? -size : size;
    } else if constexpr (kFormula == Formula::Gelu) {
      // A minimax fit to the logarithm of the normal distribution's tail, which puts GELU within 2e-8. It falls for
      // ever.
      constexpr float kFit[] = {-9.2184717e-07F, 1.46384524e-05F, -6.78456555e-05F, -0.000246397073F, 0.00510068277F,
                                -0.0365361594F,  -0.318246415F,   -0.79789205F,     -0.693147181F};
      const Vector tail = Exponential<V>(polynomial(kFit, magnitude(x))).value();
      return x * (x < 0 ? tail : 1.0F - tail);
    } else if constexpr (kFormula == Formula::GeluByTanh) {
      return x * logistic<V>(x * Real::multiply_add(Real::splat(1.59576912F), x * x, Real::splat(0.0713548163F)));
    } else if constexpr (kFormula == Formula::Swish) {
      return x * logistic<V>(x);
    } else {
      return magnitude(x);
    }
  }

  TREFOIL_INLINE Vector operator()(Vector a, Vector b, Vector /*b again*/) const {
    if constexpr (kFormula == Formula::Divide) return Real::divide(a, b);
    if constexpr (kFormula == Formula::SquaredDifference) return (a - b) * (a - b);
    const Vector chosen = kFormula == Formula::Maximum ? greater(a, b) : lesser(a, b);
    return b == b ? chosen : b;  // NOLINT(misc-redundant-expression): false for NaN
  }

 private:
  TREFOIL_INLINE static Vector magnitude(Vector x) {
    return reinterpret_cast<Vector>(reinterpret_cast<typename V::Ints>(x) & INT32_MAX);
  }

  /// The highest power comes first.
  template <size_t kCount>
  TREFOIL_INLINE static Vector polynomial(const float (&coefficients)[kCount], Vector x) {
    Vector sum = Real::splat(coefficients[0]);
    TREFOIL_UNROLL
    for (size_t i = 1; i < kCount; ++i) sum = Real::multiply_add(Real::splat(coefficients[i]), sum, x);
    return sum;
  }

  /// erfc(z) for z >= 0, as exp(-z^2) t P(t) with t = 2 / (2 + z). P is a least-squares fit of the relative error.
  TREFOIL_INLINE static Vector complement(Vector z) {
    constexpr float kFit[] = {-0.059897374F, 0.28843652F,  -0.494787279F, 0.286237955F, -0.0318739315F,
                              0.204734641F,  0.242632429F, 0.282433514F,  0.282083477F};
    const Vector t = 2.0F / (2.0F + z);
    return Exponential<V>(-z * z).value() * t * polynomial(kFit, t);
  }
};

template <class V, Formula... kFormulas>
constexpr auto formula_kernels(const char* name) {
  using Lanes = RealLanes<typename V::Floats>;
  return kernels_of(ElementKernel{name, Function::Formula, DataType::F32, DataType::F32,
                                  apply<Lanes, Lanes, RealFormula<V, kFormulas>>, nullptr, kFormulas}...);
}

template <class V>
constexpr auto all_formula_kernels(const char* name) {
  return formula_kernels<V, Formula::Exp, Formula::Erf, Formula::Gelu, Formula::GeluByTanh, Formula::Swish,
                         Formula::Abs, Formula::Divide, Formula::SquaredDifference, Formula::Maximum, Formula::Minimum>(
      name);
}

}  // namespace
}  // namespace trefoil::simd

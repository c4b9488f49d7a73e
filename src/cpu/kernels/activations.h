// The float activations that unary.h leaves out. src/reference/map.h specifies them.
#pragma once

#include "cpu/kernels/blockwise.h"
#include "cpu/kernels/elementary.h"

namespace trefoil::simd {
namespace {

template <class V, Function kFunction>
class Curve {
 public:
  using Real = typename V::Floats;
  using Vector = typename Real::Vector;
  static constexpr size_t kInputs = 1;

  explicit Curve(const ElementParameters& p) : slope_(p.slope), intercept_(p.intercept) {}

  TREFOIL_INLINE Vector operator()(Vector x) const {
    if constexpr (kFunction == Function::Swish) return x * logistic<V>(x);
    if constexpr (kFunction == Function::Gelu) return Elementary<V>::gelu(x);
    if constexpr (kFunction == Function::Softplus) return Elementary<V>::softplus(x);
    if constexpr (kFunction == Function::Elu) return x > 0 ? x : slope_ * Exponential<V>(x).minus_one();
    if constexpr (kFunction == Function::Square) return x * x;
    if constexpr (kFunction == Function::Sqrt) return Real::square_root(x);
    const Vector line = slope_ * x + intercept_;
    return kFunction == Function::Linear ? line : Real::clamp(line, Vector{}, Real::splat(1));
  }

 private:
  float slope_;
  float intercept_;
};

template <class V, class Real, Function... kFunctions>
constexpr auto curve_kernels(const char* name) {
  using Lanes = RealLanes<Real>;
  constexpr DataType kType = kTypeOf<typename Real::Element>;
  return kernels_of(
      ElementKernel{name, kFunctions, kType, kType, blockwise_apply<Lanes, Lanes, Curve<V, kFunctions>>()}...);
}

template <class V, class Real>
constexpr auto activation_kernels(const char* name) {
  return curve_kernels<V, Real, Function::Swish, Function::Gelu, Function::Softplus, Function::Elu, Function::Linear,
                       Function::HardSigmoid, Function::Square, Function::Sqrt>(name);
}

}  // namespace
}  // namespace trefoil::simd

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

/// Runs a kernel of floats on whole blocks of halves, which saves having each in both types.
template <class V>
[[gnu::noinline]] void run_on_halves(const ElementParameters& parameters, const Byte* input, Byte* output, size_t count,
                                     WholeBlocks whole) {
  constexpr size_t kPiece = 256;
  alignas(32) Byte buffer[kPiece * sizeof(float)];
  const Byte* const floats = buffer;
  for (size_t at = 0; at < count; at += kPiece) {
    const size_t length = lesser(kPiece, count - at);
    for (size_t i = 0; i < length; i += V::kLanes) {
      V::Floats::store(buffer + i * sizeof(float), V::StoredHalves::load(input + (at + i) * sizeof(Half)));
    }
    whole(parameters, &floats, buffer, length);
    for (size_t i = 0; i < length; i += V::kLanes) {
      V::StoredHalves::store(output + (at + i) * sizeof(Half), V::Floats::load(buffer + i * sizeof(float)));
    }
  }
}

template <class V, Function kFunction>
void curve_of_halves(const ElementParameters& parameters, const Byte* const* inputs, Byte* output, size_t count) {
  using Lanes = RealLanes<typename V::Floats>;
  run_on_halves<V>(parameters, inputs[0], output, count, apply_to_blocks<Lanes, Lanes, Curve<V, kFunction>>);
}

template <class V, Function... kFunctions>
constexpr auto curve_kernels(const char* name) {
  using Lanes = RealLanes<typename V::Floats>;
  return kernels_of(ElementKernel{name, kFunctions, DataType::F32, DataType::F32,
                                  blockwise_apply<Lanes, Lanes, Curve<V, kFunctions>>()}...,
                    ElementKernel{name, kFunctions, DataType::F16, DataType::F16,
                                  blockwise<curve_of_halves<V, kFunctions>, kBlockVectors * V::kLanes, Half, Half>}...);
}

template <class V>
constexpr auto activation_kernels(const char* name) {
  return curve_kernels<V, Function::Swish, Function::Gelu, Function::Softplus, Function::Elu, Function::Linear,
                       Function::HardSigmoid, Function::Square, Function::Sqrt>(name);
}

}  // namespace
}  // namespace trefoil::simd

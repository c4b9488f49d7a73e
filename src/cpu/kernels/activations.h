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
    if constexpr (kFunction == Function::Swish) return x / logistic_divisor<V>(x);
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

/// The first half of GELU: the binary logarithm of the normal distribution's tail beyond |x|.
template <class V>
struct LogarithmOfTail {
  using Real = typename V::Floats;
  using Vector = typename Real::Vector;
  static constexpr size_t kInputs = 1;

  explicit LogarithmOfTail(const ElementParameters& /*p*/) {}

  TREFOIL_INLINE Vector operator()(Vector x) const {
    // A minimax fit, which puts GELU within 2e-8. It falls for ever.
    constexpr float kFit[] = {-1.32994434e-06F, 2.11188227e-05F, -9.78805907e-05F,
                              -0.000355475835F, 0.00735872974F,  -0.052710536F,
                              -0.459132525F,    -1.1511149F,     -1};
    return Elementary<V>::polynomial(kFit, Elementary<V>::magnitude(x));
  }
};

/// The second half, from x and that logarithm.
template <class V>
struct GeluFromTail {
  using Real = typename V::Floats;
  using Vector = typename Real::Vector;
  static constexpr size_t kInputs = 2;

  explicit GeluFromTail(const ElementParameters& /*p*/) {}

  TREFOIL_INLINE Vector operator()(Vector x, Vector logarithm, Vector /*logarithm again*/) const {
    Vector tail[] = {logarithm};
    raise_two<V>(tail);
    return x * (x < 0 ? tail[0] : 1.0F - tail[0]);
  }
};

/// In one loop, each vector's steps would form so long a chain that a core could not keep enough of them in flight.
template <class V>
void gelu_blocks(const ElementParameters& parameters, const Byte* const* inputs, Byte* output, size_t count) {
  using Lanes = RealLanes<typename V::Floats>;
  constexpr size_t kPiece = 512;
  alignas(64) Byte logarithms[kPiece * sizeof(float)];
  for (size_t at = 0; at < count; at += kPiece) {
    const size_t length = lesser(kPiece, count - at);
    const Byte* const operands[] = {inputs[0] + at * sizeof(float), logarithms};
    apply_to_blocks<Lanes, Lanes, LogarithmOfTail<V>>(parameters, operands, logarithms, length);
    apply_to_blocks<Lanes, Lanes, GeluFromTail<V>>(parameters, operands, output + at * sizeof(float), length);
  }
}

template <class V, Function kFunction>
constexpr WholeBlocks curve_blocks() {
  using Lanes = RealLanes<typename V::Floats>;
  if constexpr (kFunction == Function::Gelu) {
    return gelu_blocks<V>;
  } else {
    return apply_to_blocks<Lanes, Lanes, Curve<V, kFunction>>;
  }
}

template <class V, Function kFunction>
constexpr auto curve_of_floats() {
  return blockwise<curve_blocks<V, kFunction>(), kBlockVectors * V::kLanes, float, float>;
}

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
  run_on_halves<V>(parameters, inputs[0], output, count, curve_blocks<V, kFunction>());
}

template <class V, Function... kFunctions>
constexpr auto curve_kernels(const char* name) {
  return kernels_of(ElementKernel{name, kFunctions, DataType::F32, DataType::F32, curve_of_floats<V, kFunctions>()}...,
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

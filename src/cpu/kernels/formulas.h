// The formulas that networks spend time in. src/reference/formula.h specifies them.
//
// Their parameters have a slope of 1, no zero points, and a stage with the range of the result's type.
#pragma once

#include "cpu/kernels/activations.h"
#include "cpu/kernels/power.h"
#include "cpu/kernels/widened.h"

namespace trefoil::simd {
namespace {

template <class V, Formula kFormula>
class RealFormula {
 public:
  using Real = typename V::Floats;
  using Vector = typename Real::Vector;
  using Math = Elementary<V>;
  static constexpr size_t kInputs = kFormula < Formula::Convert ? 1 : 2;

  explicit RealFormula(const ElementParameters& /*p*/) {}

  TREFOIL_INLINE Vector operator()(Vector x) const {
    if constexpr (kFormula == Formula::Floor) return Real::floor(x);
    if constexpr (kFormula == Formula::Ceil) return -Real::floor(-x);
    if constexpr (kFormula == Formula::Round) return Real::round(x);
    if constexpr (kFormula == Formula::Rsqrt) return Real::divide(Real::splat(1), Real::square_root(x));
    if constexpr (kFormula == Formula::Exp) return Math::exp(x);
    if constexpr (kFormula == Formula::Log) return Math::log(x);
    if constexpr (kFormula == Formula::Erf) return Math::erf(x);
    if constexpr (kFormula == Formula::Sign) return x > 0 ? Real::splat(1) : x < 0 ? Real::splat(-1) : x;
    if constexpr (kFormula == Formula::GeluByTanh) {
      const Vector slope = Real::multiply_add(Real::splat(1.59576912F), x * x, Real::splat(0.0713548163F));
      return x / logistic_divisor<V>(x * slope);
    }
    if constexpr (kFormula == Formula::Sin || kFormula == Formula::Cos) {
      const Vector result = Math::template sine<kFormula == Formula::Cos>(x);
      return __builtin_expect(V::any(Math::magnitude(x) > Math::kLargestAngle), 0) ? with_large_angles(result, x)
                                                                                   : result;
    }
    return Math::magnitude(x);
  }

  TREFOIL_INLINE Vector operator()(Vector a, Vector b, Vector /*b again*/) const {
    if constexpr (kFormula == Formula::Divide) return Real::divide(a, b);
    if constexpr (kFormula == Formula::SquaredDifference) return (a - b) * (a - b);
    if constexpr (kFormula == Formula::Maximum) return Real::maximum(a, b);
    if constexpr (kFormula == Formula::Minimum) return Real::minimum(a, b);
  }

 private:
  [[gnu::noinline]] static Vector with_large_angles(Vector results, Vector x) {
    for (size_t lane = 0; lane < V::kLanes; ++lane) {
      if (__builtin_fabsf(x[lane]) <= Math::kLargestAngle) continue;
      results[lane] = kFormula == Formula::Sin ? __builtin_sinf(x[lane]) : __builtin_cosf(x[lane]);
    }
    return results;
  }
};

/// On integers as they are stored.
template <Formula kFormula>
struct IntegerFormula {
  static constexpr size_t kInputs = operand_count(kFormula);

  explicit IntegerFormula(const ElementParameters& /*p*/) {}

  template <class Vector>
  TREFOIL_INLINE Vector operator()(Vector x) const {
    static_assert(kFormula == Formula::Sign);
    return (x < 0) - (x > 0);
  }

  template <class Vector>
  TREFOIL_INLINE Vector operator()(Vector a, Vector b, Vector /*b again*/) const {
    if constexpr (kFormula == Formula::Maximum) return greater(a, b);
    if constexpr (kFormula == Formula::Minimum) return lesser(a, b);
    if constexpr (kFormula == Formula::Add) return a + b;
    if constexpr (kFormula == Formula::Subtract) return a - b;
    if constexpr (kFormula == Formula::Multiply) return a * b;
    if constexpr (kFormula == Formula::And) return a & b;
    if constexpr (kFormula == Formula::Or) return a | b;
    return a ^ b;
  }
};

/// Stores the masks that comparisons of 32-bit lanes give, as booleans.
template <class V>
struct TruthLanes {
  using Element = bool;
  using Vector = typename V::Ints;

  TruthLanes(const ElementParameters& /*parameters*/, size_t /*operand*/) {}

  TREFOIL_INLINE void store(Byte* to, const Vector (&masks)[kBlockVectors]) const { V::store_truths(to, masks); }
};

/// Bytes give booleans, and words give masks.
template <Formula kFormula>
struct Comparison {
  static constexpr size_t kInputs = 2;

  explicit Comparison(const ElementParameters& /*p*/) {}

  template <class Vector>
  TREFOIL_INLINE auto operator()(Vector a, Vector b, Vector /*b again*/) const {
    using Result = typename VectorOf<std::conditional_t<sizeof a[0] == 1, std::uint8_t, std::int32_t>, sizeof a>::Type;
    const auto mask = reinterpret_cast<Result>(kFormula == Formula::Equal      ? a == b
                                               : kFormula == Formula::NotEqual ? a != b
                                               : kFormula == Formula::Less     ? a < b
                                                                               : a <= b);
    return sizeof a[0] == 1 ? mask & 1 : mask;
  }
};

/// Bytes are selected as they are, and a condition is widened for words.
template <class V, class T>
void select_blocks(const ElementParameters& /*p*/, const Byte* const* inputs, Byte* output, size_t count) {
  using Vector = std::conditional_t<sizeof(T) == 1, typename V::Bytes, typename V::Ints>;
  const Byte* const from[] = {inputs[0], inputs[1], inputs[2]};
#pragma GCC unroll 2
  for (size_t i = 0; i < count; i += sizeof(Vector) / sizeof(T)) {
    Vector condition;
    if constexpr (sizeof(T) == 1) {
      condition = read<Vector>(from[0] + i);
    } else {
      condition = V::template load<std::uint8_t>(from[0] + i);
    }
    const size_t at = i * sizeof(T);
    write(output + at, condition == 0 ? read<Vector>(from[2] + at) : read<Vector>(from[1] + at));
  }
}

template <class T>
constexpr DataType kStoredTypeOf = std::is_same_v<T, bool>           ? DataType::Bool
                                   : std::is_same_v<T, std::uint8_t> ? DataType::U8
                                   : std::is_same_v<T, std::int8_t>  ? DataType::S8
                                   : std::is_same_v<T, std::int64_t> ? DataType::S64
                                                                     : kTypeOf<T>;

template <class In, class Out>
constexpr ElementKernel formula_kernel(const char* name, Formula formula, WholeBlocks run) {
  return {name, Function::Formula, kStoredTypeOf<In>, kStoredTypeOf<Out>, run, nullptr, formula};
}

template <class V, Formula... kFormulas>
constexpr auto real_kernels(const char* name) {
  using Lanes = RealLanes<typename V::Floats>;
  return kernels_of(
      formula_kernel<float, float>(name, kFormulas, blockwise_apply<Lanes, Lanes, RealFormula<V, kFormulas>>())...);
}

template <class V, Function kFunction>
constexpr ElementKernel kernel_of_curve(const char* name, Formula formula) {
  return formula_kernel<float, float>(name, formula, curve_of_floats<V, kFunction>());
}

/// `Bits` is the type that computes for T, so that those with the same results share their code.
template <class V, class T, class Bits, Formula... kFormulas>
constexpr auto integer_kernels(const char* name) {
  using Lanes = RealLanes<Packed<V, Bits>>;
  return kernels_of(
      formula_kernel<T, T>(name, kFormulas, blockwise_apply<Lanes, Lanes, IntegerFormula<kFormulas>>())...);
}

template <class V, class T>
constexpr auto bitwise_kernels(const char* name) {
  return integer_kernels<V, T, std::make_unsigned_t<T>, Formula::And, Formula::Or, Formula::Xor>(name);
}

template <class V, class T>
constexpr auto integer_extremum_kernels(const char* name) {
  return integer_kernels<V, T, T, Formula::Maximum, Formula::Minimum>(name);
}

/// What comparisons and Select need of a type of one or four bytes.
template <class V, class T>
constexpr auto decision_kernels(const char* name) {
  using In = RealLanes<std::conditional_t<kIsReal<T>, typename V::Floats, Packed<V, T>>>;
  using Out = std::conditional_t<sizeof(T) == 1, RealLanes<Packed<V, std::uint8_t>>, TruthLanes<V>>;
  using Bits = std::conditional_t<sizeof(T) == 1, std::uint8_t, std::uint32_t>;
  return kernels_of(
      formula_kernel<T, bool>(name, Formula::Equal, blockwise_apply<In, Out, Comparison<Formula::Equal>>()),
      formula_kernel<T, bool>(name, Formula::NotEqual, blockwise_apply<In, Out, Comparison<Formula::NotEqual>>()),
      formula_kernel<T, bool>(name, Formula::Less, blockwise_apply<In, Out, Comparison<Formula::Less>>()),
      formula_kernel<T, bool>(name, Formula::LessOrEqual, blockwise_apply<In, Out, Comparison<Formula::LessOrEqual>>()),
      formula_kernel<T, T>(name, Formula::Select,
                           blockwise<select_blocks<V, Bits>, In::kLanes, Bits, std::uint8_t, Bits, Bits>));
}

template <class V>
constexpr auto formula_kernels(const char* name) {
  return real_kernels<V, Formula::Floor, Formula::Ceil, Formula::Round, Formula::Rsqrt, Formula::Exp, Formula::Log,
                      Formula::Sin, Formula::Cos, Formula::Erf, Formula::GeluByTanh, Formula::Abs, Formula::Sign,
                      Formula::Divide, Formula::SquaredDifference, Formula::Maximum, Formula::Minimum>(name) +
         kernels_of(
             kernel_of_curve<V, Function::Swish>(name, Formula::Swish),
             kernel_of_curve<V, Function::Gelu>(name, Formula::Gelu),
             kernel_of_curve<V, Function::Softplus>(name, Formula::Softplus),
             kernel_of_curve<V, Function::Elu>(name, Formula::Elu),
             kernel_of_curve<V, Function::Square>(name, Formula::Square),
             kernel_of_curve<V, Function::Sqrt>(name, Formula::Sqrt),
             formula_kernel<float, float>(name, Formula::Power,
                                          blockwise<Power<V>::run, kBlockVectors * V::kLanes, float, float, float>)) +
         integer_extremum_kernels<V, std::uint8_t>(name) + integer_extremum_kernels<V, std::int8_t>(name) +
         integer_extremum_kernels<V, std::int32_t>(name) + bitwise_kernels<V, std::uint8_t>(name) +
         bitwise_kernels<V, std::int8_t>(name) + bitwise_kernels<V, std::int32_t>(name) +
         integer_kernels<V, std::int32_t, std::int32_t, Formula::Sign>(name) + decision_kernels<V, float>(name) +
         decision_kernels<V, std::uint8_t>(name) + decision_kernels<V, std::int8_t>(name) +
         decision_kernels<V, std::int32_t>(name);
}

}  // namespace
}  // namespace trefoil::simd

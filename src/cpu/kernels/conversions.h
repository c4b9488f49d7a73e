// Formula::Convert, by way of float or int32 lanes. src/reference/formula.h specifies it.
#pragma once

#include "cpu/kernels/formulas.h"

namespace trefoil::simd {
namespace {

/// Loading keeps the low half of each element, and storing extends the sign.
template <class V>
struct LongLanes {
  using Element = std::int64_t;
  using Vector = typename V::Ints;
  using Longs = typename VectorOf<Element, 2 * sizeof(Vector)>::Type;
  static constexpr size_t kLanes = V::kLanes;

  LongLanes(const ElementParameters& /*parameters*/, size_t /*operand*/) {}

  TREFOIL_INLINE void load(const Byte* from, Vector (&block)[kBlockVectors]) const {
    TREFOIL_UNROLL
    for (size_t i = 0; i < kBlockVectors; ++i) {
      Longs longs;
      std::memcpy(&longs, from + i * sizeof longs, sizeof longs);
      block[i] = __builtin_convertvector(longs, Vector);
    }
  }
  TREFOIL_INLINE void store(Byte* to, const Vector (&block)[kBlockVectors]) const {
    TREFOIL_UNROLL
    for (size_t i = 0; i < kBlockVectors; ++i) {
      const Longs longs = __builtin_convertvector(block[i], Longs);
      std::memcpy(to + i * sizeof longs, &longs, sizeof longs);
    }
  }
};

template <class V, class T>
using LanesOf = std::conditional_t<
    kIsReal<T>, RealLanes<typename V::Floats>,
    std::conditional_t<sizeof(T) == 8, LongLanes<V>,
                       std::conditional_t<std::is_same_v<T, bool>, TruthLanes<V>, IntegerLanes<V, T>>>>;

/// Storing a narrow type saturates, so an integer is wrapped beforehand.
template <class V, class Out>
struct Conversion {
  using Vector = typename V::Floats::Vector;
  using Ints = typename V::Ints;
  static constexpr size_t kInputs = 1;

  explicit Conversion(const ElementParameters& /*p*/) {}

  TREFOIL_INLINE auto operator()(Ints x) const {
    if constexpr (kIsReal<Out>) {
      return __builtin_convertvector(x, Vector);
    } else if constexpr (std::is_same_v<Out, bool>) {
      return x != 0;
    } else if constexpr (sizeof(Out) == 1) {
      return std::is_signed_v<Out> ? V::shift_left(x, 24) >> 24 : x & 0xFF;
    } else {
      return x;
    }
  }

  TREFOIL_INLINE Ints operator()(Vector x) const {
    if constexpr (std::is_same_v<Out, bool>) return x != 0;
    return V::truncate(x);
  }
};

/// Neither instruction set converts between float and S64, so only blocks that fit S32 go in vectors.
template <class V, class In, class Out>
void convert_long_blocks(const ElementParameters& p, const Byte* const* inputs, Byte* output, size_t count) {
  constexpr size_t kElements = kBlockVectors * V::kLanes;
  using Ints = typename V::Ints;
  const Byte* from = inputs[0];
  for (size_t at = 0; at < count; at += kElements, from += kElements * sizeof(In), output += kElements * sizeof(Out)) {
    typename LanesOf<V, In>::Vector operands[kBlockVectors];
    typename LanesOf<V, Out>::Vector results[kBlockVectors];
    LanesOf<V, In>(p, 0).load(from, operands);
    Ints misfits{};
    TREFOIL_UNROLL
    for (size_t v = 0; v < kBlockVectors; ++v) {
      results[v] = Conversion<V, Out>(p)(operands[v]);
      if constexpr (kIsReal<In>) {
        misfits |= Elementary<V>::magnitude(operands[v]) >= 0x1p31F;
      } else {
        using Longs = typename VectorOf<std::uint64_t, sizeof(Ints)>::Type;
        const auto excess = [&](size_t i) { return (read<Longs>(from + i * sizeof(Longs)) + 0x80000000U) >> 32; };
        misfits |= reinterpret_cast<Ints>(excess(2 * v) | excess(2 * v + 1));
      }
    }
    if (!V::any(misfits != 0)) {
      LanesOf<V, Out>(p, 0).store(output, results);
      continue;
    }
    for (size_t i = 0; i < kElements; ++i) {
      const In x = read<In>(optimization_barrier(from + i * sizeof(In)));
      if constexpr (kIsReal<In>) {
        const Out limit = x > 0 ? INT64_MAX : x < 0 ? INT64_MIN : 0;
        write(output + i * sizeof(Out), __builtin_fabsf(x) < 0x1p63F ? static_cast<Out>(x) : limit);
      } else {
        write(output + i * sizeof(Out), static_cast<Out>(x));
      }
    }
  }
}

template <class V, class In, class Out>
constexpr ElementKernel conversion_kernel(const char* name) {
  if constexpr ((kIsReal<In> || kIsReal<Out>)&&sizeof(In) + sizeof(Out) == 12) {
    return formula_kernel<In, Out>(name, Formula::Convert,
                                   blockwise<convert_long_blocks<V, In, Out>, kBlockVectors * V::kLanes, Out, In>);
  } else {
    return formula_kernel<In, Out>(name, Formula::Convert,
                                   blockwise_apply<LanesOf<V, In>, LanesOf<V, Out>, Conversion<V, Out>>());
  }
}

template <class V, class In, class... Out>
constexpr auto conversions_from(const char* name) {
  return kernels_of(conversion_kernel<V, In, Out>(name)...);
}

template <class V>
constexpr auto convert_kernels(const char* name) {
  using std::int32_t, std::int64_t, std::int8_t, std::uint8_t;
  return conversions_from<V, float, bool, uint8_t, int8_t, int32_t, int64_t>(name) +
         conversions_from<V, uint8_t, float, bool, int32_t, int64_t>(name) +
         conversions_from<V, int8_t, float, int32_t>(name) +
         conversions_from<V, int32_t, float, bool, uint8_t, int8_t, int64_t>(name) +
         conversions_from<V, int64_t, float, int32_t>(name);
}

}  // namespace
}  // namespace trefoil::simd

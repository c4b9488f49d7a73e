// The formulas of S64 that 8-bit norms, log-softmax and transformers' relative positions are built from.
// src/reference/formula.h specifies them.
#pragma once

#include "cpu/kernels/conversions.h"

namespace trefoil::simd {
namespace {

/// In unsigned lanes, so that the least number wraps.
struct LongMagnitude {
  static constexpr size_t kInputs = 1;

  explicit LongMagnitude(const ElementParameters& /*p*/) {}

  template <class Vector>
  TREFOIL_INLINE Vector operator()(Vector x) const {
    return (x ^ -(x >> 63)) + (x >> 63);
  }
};

template <class V, bool kIsStrict>
void compare_long_blocks(const ElementParameters& p, const Byte* const* inputs, Byte* output, size_t count) {
  using Longs = Packed<V, std::int64_t>;
  constexpr size_t kElements = kBlockVectors * V::kLanes;
  for (size_t at = 0; at < count; at += kElements) {
    Byte masks[kElements * sizeof(std::int64_t)];
    TREFOIL_UNROLL
    for (size_t i = 0; i < sizeof masks; i += sizeof(typename Longs::Vector)) {
      const size_t place = at * sizeof(std::int64_t) + i;
      const auto a = Longs::load(inputs[0] + place);
      const auto b = Longs::load(inputs[1] + place);
      write(masks + i, kIsStrict ? a < b : a <= b);
    }
    typename V::Ints results[kBlockVectors];
    LongLanes<V>(p, 0).load(masks, results);
    V::store_truths(output + at, results);
  }
}

/// Operands from 0 to 2^52 are divided as doubles, whose quotient never rounds up to a whole number.
template <class V>
void divide_long_blocks(const ElementParameters& /*p*/, const Byte* const* inputs, Byte* output, size_t count) {
  using Longs = typename Packed<V, std::uint64_t>::Vector;
  using Doubles = typename Packed<V, double>::Vector;
  // The low bits of a double from here to twice this are a whole number.
  const Doubles base = Doubles{} + 0x1p52;
  const auto base_bits = reinterpret_cast<Longs>(base);
  const auto real = [&](Longs x) { return reinterpret_cast<Doubles>(x | base_bits) - base; };
  for (size_t at = 0; at < count * sizeof(std::int64_t); at += sizeof(Longs)) {
    const auto a = read<Longs>(inputs[0] + at);
    const auto b = read<Longs>(inputs[1] + at);
    const Doubles quotient = real(a) / real(b);
    const Doubles nearest = quotient + base;
    Longs result = (reinterpret_cast<Longs>(nearest) ^ base_bits) + reinterpret_cast<Longs>(nearest - base > quotient);
    if (V::any(reinterpret_cast<typename V::Ints>((a | b | (b - 1)) >> 52) != 0)) {
      for (size_t lane = 0; lane < V::kLanes / 2; ++lane) {
        const auto divisor = static_cast<std::int64_t>(b[lane]);
        result[lane] = divisor == 0    ? 0
                       : divisor == -1 ? 0 - a[lane]
                                       : static_cast<std::uint64_t>(static_cast<std::int64_t>(a[lane]) / divisor);
      }
    }
    write(output + at, result);
  }
}

template <class V>
constexpr auto long_kernels(const char* name) {
  using Long = std::int64_t;
  using Bits = RealLanes<Packed<V, std::uint64_t>>;
  return integer_kernels<V, Long, std::uint64_t, Formula::Add, Formula::Subtract, Formula::Multiply>(name) +
         integer_extremum_kernels<V, Long>(name) +
         kernels_of(formula_kernel<Long, Long>(name, Formula::Abs, blockwise_apply<Bits, Bits, LongMagnitude>()),
                    formula_kernel<Long, bool>(
                        name, Formula::Less,
                        blockwise<compare_long_blocks<V, true>, kBlockVectors * V::kLanes, bool, Long, Long>),
                    formula_kernel<Long, bool>(
                        name, Formula::LessOrEqual,
                        blockwise<compare_long_blocks<V, false>, kBlockVectors * V::kLanes, bool, Long, Long>),
                    formula_kernel<Long, Long>(name, Formula::Divide,
                                               blockwise<divide_long_blocks<V>, V::kLanes / 2, Long, Long, Long>));
}

}  // namespace
}  // namespace trefoil::simd

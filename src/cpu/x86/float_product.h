// 8-bit multiplication, with its two roundings done in floats, which x86 multiplies in one step where 32-bit integers
// take eight.
//
// The product of two bytes is exact in a float, and so is the factor, which TFLite computes in float. A fused
// multiply-add with a large number then rounds the exact result once, as R's first step does. So the bytes are the
// same.
#pragma once

#include "cpu/kernels/lanes.h"

namespace trefoil::simd {
namespace {

// Floats round a tie to even, and R's first step rounds it up. A product has at most 15 trailing zeros, so with fewer
// than that in the mantissa there is no tie.
inline bool suits_float_product(const ElementParameters& p) {
  return p.factor.exponent <= 0 && p.factor.mantissa % (1 << 7) == 0 && p.factor.mantissa % (1 << 15) != 0;
}

template <class V, class T, bool kSecondIsUniform>
void float_product_blocks(const ElementParameters& p, const Byte* const* inputs, Byte* output, size_t count) {
  using Ints = typename V::Ints;
  using Real = typename V::Floats;
  using Vector = typename Real::Vector;
  // Adding this rounds to a whole number, and leaves it in the low bits.
  const Vector rounder = Real::splat(0x1.8p23F);
  const Vector mantissa = Real::splat(static_cast<float>(p.factor.mantissa) * 0x1p-31F);
  // One unit above the power of two, which takes the second step's ties away from zero and moves no other result.
  const auto shift = reinterpret_cast<Vector>(Ints{} + ((127 + p.factor.exponent) << 23 | 1));
  const std::int32_t a_zero = p.zero_points[0];
  const std::int32_t b_zero = p.zero_points[1];
  const OutputStage stage = p.stage;
  const Byte* a = inputs[0];
  const Byte* b = inputs[1];
  const Vector uniform = Real::splat(static_cast<float>(read<T>(b) - b_zero));
  const Vector uniform_offset = uniform * static_cast<float>(-a_zero);
  for (size_t at = 0; at < count; at += 4 * V::kLanes) {
    Ints results[4];
    TREFOIL_UNROLL
    for (size_t v = 0; v < 4; ++v) {
      const auto load = [&](const Byte* from) { return V::template load<T>(from + at + v * V::kLanes); };
      const Vector product = kSecondIsUniform
                                 ? Real::multiply_add(uniform_offset, __builtin_convertvector(load(a), Vector), uniform)
                                 : __builtin_convertvector((load(a) - a_zero) * (load(b) - b_zero), Vector);
      const Vector high = Real::multiply_add(rounder, product, mantissa) - rounder;
      results[v] = reinterpret_cast<Ints>(Real::multiply_add(rounder, high, shift)) - reinterpret_cast<Ints>(rounder);
    }
    V::template store_block<T>(output + at, results, stage);
  }
}

template <class V, class T>
void float_product(const ElementParameters& p, const Byte* const* inputs, Byte* output, size_t count) {
  in_blocks<4 * V::kLanes, 2, 1, 1>(inputs, output, count, [&](const Byte* const* from, Byte* to, size_t whole) {
    if (p.second_is_uniform) return float_product_blocks<V, T, true>(p, from, to, whole);
    float_product_blocks<V, T, false>(p, from, to, whole);
  });
}

template <class V>
constexpr auto float_products(const char* name) {
  const auto of = [name](DataType type, decltype(ElementKernel::run) run) {
    return ElementKernel{name, Function::Multiply, type, type, run, suits_float_product};
  };
  return kernels_of(of(DataType::QASYMM8_SIGNED, float_product<V, std::int8_t>),
                    of(DataType::QASYMM8, float_product<V, std::uint8_t>));
}

}  // namespace
}  // namespace trefoil::simd

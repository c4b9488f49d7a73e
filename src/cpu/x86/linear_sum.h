// 8-bit addition and subtraction, with two multiplies where TFLite's three roundings take six that are twice as wide.
//
// Those roundings are so fine that together they are almost one: round(a * p + b * q). This computes that in fixed
// point. Its result can differ only if it lies very near a half, and the rare block in which one does is done again by
// the general kernel. So the bytes are the same.
#pragma once

#include "cpu/kernels/binary.h"

namespace trefoil::simd {
namespace {

inline constexpr int kFractionBits = 21;

/// The factor of one input, with kFractionBits.
inline std::int32_t joint_factor(const ElementParameters& p, size_t input) {
  const std::int64_t product = std::int64_t{p.input_factors[input].mantissa} * p.factor.mantissa;
  const int shift = 62 - kFractionBits - p.headroom - p.input_factors[input].exponent - p.factor.exponent;
  return shift > 62 ? 0 : static_cast<std::int32_t>(((product >> (shift - 1)) + 1) >> 1);
}

// Factors that add up to less than 4 keep a sum within 32 bits.
inline bool suits_linear_sum(const ElementParameters& p) {
  return p.headroom == 20 && p.input_factors[0].exponent <= 0 && p.input_factors[1].exponent <= 0 &&
         p.factor.exponent <= -17 && joint_factor(p, 0) + joint_factor(p, 1) < 4 << kFractionBits;
}

template <class V, class T, Function kFunction>
void linear_sum_blocks(const ElementParameters& p, const Byte* const* inputs, Byte* output, size_t count) {
  using Ints = typename V::Ints;
  using Unsigned = typename VectorOf<std::uint32_t, sizeof(Ints)>::Type;
  // Each factor is off by half a unit, times 255. Each of TFLite's steps is off by one of its own, worth 16 at most.
  constexpr std::uint32_t kMargin = 320;
  const auto a_factor = static_cast<std::uint32_t>(joint_factor(p, 0));
  const auto b_factor =
      static_cast<std::uint32_t>(kFunction == Function::Add ? joint_factor(p, 1) : -joint_factor(p, 1));
  const std::uint32_t start =
      (1U << (kFractionBits - 1)) + kMargin - a_factor * p.zero_points[0] - b_factor * p.zero_points[1];
  const OutputStage stage = p.stage;
  const Byte* a = inputs[0];
  const Byte* b = inputs[1];
  for (size_t at = 0; at < count; at += 4 * V::kLanes) {
    Ints results[4];
    Unsigned least_fraction = ~Unsigned{};
    TREFOIL_UNROLL
    for (size_t v = 0; v < 4; ++v) {
      const auto load = [&](const Byte* from) {
        return reinterpret_cast<Unsigned>(V::template load<T>(from + at + v * V::kLanes));
      };
      const Unsigned sum = load(a) * a_factor + load(b) * b_factor + start;
      least_fraction = lesser(least_fraction, sum << (32 - kFractionBits));
      results[v] = reinterpret_cast<Ints>(sum) >> kFractionBits;
    }
    const auto is_near_half = least_fraction <= 2 * kMargin << (32 - kFractionBits);
    if (__builtin_expect(V::any(is_near_half), 0)) {
      const Byte* const block[] = {a + at, b + at};
      quantized_binary<V, T, kFunction>(p, block, output + at, 4 * V::kLanes);
    } else {
      V::template store_block<T>(output + at, results, stage);
    }
  }
}

template <class V, class T, Function kFunction>
void linear_sum(const ElementParameters& p, const Byte* const* inputs, Byte* output, size_t count) {
  in_blocks<4 * V::kLanes, 2, 1, 1>(inputs, output, count, [&](const Byte* const* from, Byte* to, size_t whole) {
    linear_sum_blocks<V, T, kFunction>(p, from, to, whole);
  });
}

template <class V, Function kFunction>
constexpr auto linear_sums(const char* name) {
  const auto of = [name](DataType type, decltype(ElementKernel::run) run) {
    return ElementKernel{name, kFunction, type, type, run, suits_linear_sum};
  };
  return kernels_of(of(DataType::QASYMM8_SIGNED, linear_sum<V, std::int8_t, kFunction>),
                    of(DataType::QASYMM8, linear_sum<V, std::uint8_t, kFunction>));
}

}  // namespace
}  // namespace trefoil::simd

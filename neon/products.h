// The GEMM products that every NEON core has.
#pragma once

#include <utility>

#include "cpu/kernels/gemm.h"
#include "multiplies.h"

namespace trefoil::simd {
namespace {

/// Gives a product its loop over the depth: a batch of loads, then their multiplies, so that no core waits for a load.
/// Rows are loaded 64 bits at a time: that is as little as a layer's depth must be a multiple of, and in-order cores
/// issue such loads beside arithmetic.
template <class Product>
struct Stepwise : ProductDefaults {
  static constexpr bool kLoadsEachBias = true;

  template <size_t kRows, size_t kVectors, class Sum>
  TREFOIL_INLINE static void accumulate(Sum (&sums)[kRows][kVectors], const Byte* const* inputs, size_t first_step,
                                        size_t last_step, const Byte*& weights) {
    constexpr size_t kStepBytes = 8;
    const Byte* rows[kRows];
    TREFOIL_UNROLL
    for (size_t r = 0; r < kRows; ++r) rows[r] = inputs[r];
    size_t offset = first_step * kStepBytes;
    do {
      decltype(Product::load_row(nullptr)) left[kRows];
      TREFOIL_UNROLL
      for (size_t r = 0; r < kRows; ++r) left[r] = Neon::settled(Product::load_row(rows[r] + offset));
      offset += kStepBytes;
      multiply_batch<0>(sums, left, weights);
    } while (offset != last_step * kStepBytes);
  }

 private:
  template <int kFirst, size_t kRows, size_t kVectors, class Sum, class Left>
  TREFOIL_INLINE static void multiply_batch(Sum (&sums)[kRows][kVectors], Left (&left)[kRows], const Byte*& weights) {
    using Right = decltype(Product::load_weights(nullptr));
    constexpr size_t kVectorBytes = Product::kWidth * Product::kGroup * sizeof(typename Product::Weight);
    constexpr size_t kSpareBytes = 16 * (Neon::kRegisters - (Neon::kRegisters > 16 ? kRows : kRows / 2)) - sizeof sums;
    constexpr size_t kFitting = kSpareBytes / sizeof(Right[kVectors]);
    constexpr int kBatch = kFitting >= Product::kPhases ? Product::kPhases : kFitting >= 2 ? 2 : 1;
    Right right[kBatch][kVectors];
    update_each(right, [&](Right& vector, size_t phase, size_t v) {
      vector = Product::load_weights(weights + (phase * kVectors + v) * kVectorBytes);
    });
    update_each(right, [](Right& vector, size_t /*phase*/, size_t /*v*/) { vector = Neon::settled(vector); });
    weights += kBatch * kVectors * kVectorBytes;
    multiply<kFirst>(sums, left, right, std::make_integer_sequence<int, kBatch>());
    if constexpr (kFirst + kBatch < Product::kPhases) multiply_batch<kFirst + kBatch>(sums, left, weights);
  }

  template <int kFirst, class Sums, class Left, class Right, int... kPhases>
  TREFOIL_INLINE static void multiply(Sums& sums, Left& left, Right& right,
                                      std::integer_sequence<int, kPhases...> /*phases*/) {
    (update_each(sums,
                 [&](auto& sum, size_t r, size_t v) {
                   Product::template multiply_add<kFirst + kPhases>(sum, left[r], right[kPhases][v]);
                 }),
     ...);
  }
};

struct FloatProduct : Stepwise<FloatProduct> {
  using Real = Neon::Floats;
  using Sum = float32x4_t;
  using Operand = float;
  using Weight = float;
  static constexpr size_t kWidth = 4, kGroup = 1;
  static constexpr int kPhases = 2;

  TREFOIL_INLINE static float32x2_t load_row(const Byte* from) {
    return vld1_f32(reinterpret_cast<const float*>(from));
  }
  TREFOIL_INLINE static Sum load_weights(const Byte* from) { return Real::load(from); }
  template <int kPhase>
  TREFOIL_INLINE static void multiply_add(Sum& sum, float32x2_t row, Sum weights) {
    sum = fmla<kPhase>(sum, weights, row);
  }
};

/// int16 rows, by weights of 8 or 16 bits.
template <class WeightType>
struct ShortsBy : Stepwise<ShortsBy<WeightType>> {
  using V = Neon;
  using Sum = V::Octet;
  using Operand = std::int16_t;
  using Weight = WeightType;
  static constexpr size_t kWidth = 8, kGroup = 1;
  static constexpr int kPhases = 4;
  static constexpr bool kLoadsEachBias = false;  // Cores without dot products are mostly in-order ones.

  TREFOIL_INLINE static int16x4_t load_row(const Byte* from) {
    return vld1_s16(reinterpret_cast<const Operand*>(from));
  }
  TREFOIL_INLINE static int16x8_t load_weights(const Byte* from) {
    return sizeof(Weight) == 2 ? read<int16x8_t>(from) : V::load_shorts<std::int8_t>(from);
  }
  template <int kPhase>
  TREFOIL_INLINE static void multiply_add(Sum& sum, int16x4_t row, int16x8_t weights) {
    sum = {smlal<kPhase>(sum.low, weights, row), smlal2<kPhase>(sum.high, weights, row)};
  }
};

using ShortProduct = ShortsBy<std::int8_t>;

}  // namespace
}  // namespace trefoil::simd

// What x86's GEMM kernels share.
#pragma once

#include "cpu/kernels/gemm.h"
#include "cpu/x86/vector.h"

namespace trefoil::simd {
namespace {

/// Each row is broadcast just before its use, since there are only sixteen registers.
template <class Product>
struct Broadcasting : ProductDefaults {
  static constexpr int kPhases = 1;
  static constexpr bool kPrefetchesOutputs = true;
  static constexpr bool kLooksAhead = true;
  static constexpr bool kCallsHalfTile = true;

  template <size_t kRows, size_t kVectors, class Sum>
  TREFOIL_INLINE static void accumulate(Sum (&sums)[kRows][kVectors], const Byte* const* inputs, size_t first_step,
                                        size_t last_step, const Byte*& weights, Lookahead ahead = {}) {
    constexpr size_t kStepBytes = Product::kGroup * sizeof(typename Product::Operand);
    constexpr size_t kVectorBytes = Product::kWidth * Product::kGroup * sizeof(typename Product::Weight);
    const Byte* rows[kRows];
    TREFOIL_UNROLL
    for (size_t r = 0; r < kRows; ++r) rows[r] = inputs[r];
    size_t offset = first_step * kStepBytes;
    // Rows are too short for the hardware to see them as streams. Most often the next tile's lie just after these.
    // Weights are the further away, so they come first: a second prefetch in the loop would cost a register too many.
    if (ahead.stride == 0) ahead = {rows[kRows - 1] + last_step * kStepBytes, kRows * kStepBytes};
    do {
      if constexpr (kRows > 1) __builtin_prefetch(ahead.next += ahead.stride);
      decltype(Product::load_weights(nullptr)) right[kVectors];
      TREFOIL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) right[v] = Product::load_weights(weights + v * kVectorBytes);
      weights += kVectors * kVectorBytes;
      TREFOIL_UNROLL
      for (size_t r = 0; r < kRows; ++r) {
        const auto left = Product::load_row(rows[r] + offset);
        TREFOIL_UNROLL
        for (size_t v = 0; v < kVectors; ++v) Product::multiply_add(sums[r][v], left, right[v]);
      }
      offset += kStepBytes;
    } while (offset != last_step * kStepBytes);
  }
};

template <class RealType>
struct RealProduct : Broadcasting<RealProduct<RealType>> {
  using Real = RealType;
  using Sum = typename Real::Vector;
  using Operand = float;
  using Weight = float;
  static constexpr bool kNeedsAddendsFetched = true;
  static constexpr size_t kWidth = Real::kLanes, kGroup = 1;

  TREFOIL_INLINE static Sum load_row(const Byte* from) { return Real::splat(read<float>(from)); }
  TREFOIL_INLINE static Sum load_weights(const Byte* from) { return Real::load(from); }
  TREFOIL_INLINE static void multiply_add(Sum& sum, Sum row, Sum weights) {
    sum = Real::multiply_add(sum, row, weights);
  }
};

/// int16 rows, two depths at a time.
template <class WeightType>
struct PairsOf : Broadcasting<PairsOf<WeightType>> {
  using V = Avx2;
  using Sum = V::Octet;
  using Operand = std::int16_t;
  using Weight = WeightType;
  static constexpr size_t kWidth = 8, kGroup = 2;

  TREFOIL_INLINE static __m256i load_row(const Byte* from) { return _mm256_set1_epi32(read<std::int32_t>(from)); }
  TREFOIL_INLINE static __m256i load_weights(const Byte* from) {
    return sizeof(Weight) == 2 ? read<__m256i>(from) : V::raw(V::load_shorts<std::int8_t>(from));
  }
  TREFOIL_INLINE static void multiply_add(Sum& sum, __m256i row, __m256i weights) {
    V::multiply_add_pairs(sum, row, weights);
  }
};

}  // namespace
}  // namespace trefoil::simd

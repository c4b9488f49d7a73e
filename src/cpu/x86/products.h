// The loop over the depth that x86's GEMM products share.
#pragma once

#include "cpu/x86/vector.h"
#include "microkernels/gemm.h"

namespace trefoil::simd {
namespace {

/// Each row is broadcast just before its use, since there are only sixteen registers.
template <class Product>
struct Broadcasting : ProductDefaults {
  static constexpr int kPhases = 1;

  template <size_t kRows, size_t kVectors, class Sum>
  TREFOIL_INLINE static void accumulate(Sum (&sums)[kRows][kVectors], const Byte* const* inputs, size_t first_step,
                                        size_t last_step, const Byte*& weights) {
    constexpr size_t kStepBytes = Product::kGroup * sizeof(typename Product::Operand);
    constexpr size_t kVectorBytes = Product::kWidth * Product::kGroup * sizeof(typename Product::Weight);
    const Byte* rows[kRows];
    TREFOIL_UNROLL
    for (size_t r = 0; r < kRows; ++r) rows[r] = inputs[r];
    size_t offset = first_step * kStepBytes;
    do {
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

}  // namespace
}  // namespace trefoil::simd

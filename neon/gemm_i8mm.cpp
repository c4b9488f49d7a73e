#include "cpu/kernels/dynamic.h"
#include "cpu/kernels/families.h"
#include "vector.h"

namespace trefoil::simd {
namespace {

/// SMMLA multiplies two rows by two channels over eight depths, so its sums are 2x2 blocks.
struct MatrixProduct : ProductDefaults {
  using V = Neon;
  using Sum = V::Octet;
  using Operand = std::int8_t;
  using Weight = std::int8_t;
  static constexpr size_t kWidth = 8, kGroup = 8;
  static constexpr int kPhases = 1;
  static constexpr bool kHasOwnSums = true;

  template <size_t kRows, size_t kVectors, class ForEachTap>
  TREFOIL_INLINE static void accumulate_taps(Sum (&sums)[kRows][kVectors], size_t steps, const Byte* weights,
                                             ForEachTap for_each_tap) {
    int32x4_t blocks[kRows / 2][4 * kVectors];
    const auto quad = [&](size_t r, size_t q) -> int32x4_t& {
      return q % 2 == 0 ? sums[r][q / 2].low : sums[r][q / 2].high;
    };
    update_each(blocks, [&](int32x4_t& block, size_t pair, size_t b) {
      block = halves(quad(2 * pair, b / 2), quad(2 * pair + 1, b / 2), b % 2);
    });
    for_each_tap([&](const Byte* const* rows) { add_tap(blocks, rows, steps, weights); });
    update_each(blocks, [&](int32x4_t& /*block*/, size_t pair, size_t b) {
      quad(2 * pair + b % 2, b / 2) = halves(blocks[pair][b & ~size_t{1}], blocks[pair][b | 1], b % 2);
    });
  }

 private:
  /// The first or the second half of each.
  TREFOIL_INLINE static int32x4_t halves(int32x4_t a, int32x4_t b, size_t which) {
    const int64x2_t left = vreinterpretq_s64_s32(a);
    const int64x2_t right = vreinterpretq_s64_s32(b);
    return vreinterpretq_s32_s64(which == 0 ? vzip1q_s64(left, right) : vzip2q_s64(left, right));
  }

  template <size_t kPairs, size_t kBlocks>
  TREFOIL_INLINE static void add_tap(int32x4_t (&blocks)[kPairs][kBlocks], const Byte* const* inputs, size_t steps,
                                     const Byte*& weights) {
    const Byte* rows[2 * kPairs];
    TREFOIL_UNROLL
    for (size_t r = 0; r < 2 * kPairs; ++r) rows[r] = inputs[r];
    size_t at = 0;
    do {
      int8x16_t left[kPairs];
      TREFOIL_UNROLL
      for (size_t p = 0; p < kPairs; ++p) {
        left[p] = vcombine_s8(read<int8x8_t>(rows[2 * p] + at), read<int8x8_t>(rows[2 * p + 1] + at));
      }
      update_each(blocks, [&](int32x4_t& block, size_t p, size_t b) {
        block = vmmlaq_s32(block, left[p], vld1q_s8(reinterpret_cast<const Weight*>(weights) + 16 * b));
      });
      weights += 16 * kBlocks;
      at += kGroup;
    } while (at != steps * kGroup);
  }
};

constexpr GemmKernel kKernels[] = {
    gemm_kernel<QuantizedTile<MatrixProduct, 4, 2>>("neon_i8mm_i8_gemm_4x16", 56),
    gemm_kernel<QuantizedTile<MatrixProduct, 8, 1>>("neon_i8mm_i8_gemm_8x8", 50),
    gemm_kernel<SumTile<MatrixProduct, 8, 1>>("neon_i8mm_i8_sums_8x8", 50),
};

constexpr DynamicKernel kDynamicKernels[] = {
    dynamic_kernel<MatrixProduct, 4, 2>("neon_i8mm_dynamic_gemm_4x16", 56),
};

}  // namespace

constexpr Family<GemmKernel> kMatrixGemm = family_of<kKernels>();
constexpr Family<DynamicKernel> kMatrixDynamic = family_of<kDynamicKernels>();

}  // namespace trefoil::simd

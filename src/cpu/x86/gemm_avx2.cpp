#include "cpu/kernels/dynamic.h"
#include "cpu/kernels/families.h"
#include "cpu/kernels/few_columns.h"
#include "cpu/x86/narrow_weights.h"

namespace trefoil::simd {
namespace {

using FloatProduct = RealProduct<Avx2::Floats>;

// VPMADDUBSW would take bytes as they are, but it saturates. Rows are therefore widened beforehand, once for all
// their uses, and weights as they are loaded.
using PairProduct = PairsOf<std::int8_t>;

/// As in kernels/few_columns.h, the depth lies along the lanes.
template <size_t kUsedColumns>
struct FewPairColumns : ProductDefaults {
  using V = Avx2;
  using Sum = V::Octet;
  using Operand = std::int16_t;
  using Weight = std::int8_t;
  static constexpr size_t kWidth = 8, kGroup = 16, kMostColumns = kUsedColumns;
  static constexpr int kPhases = 1;
  static constexpr bool kHasOwnSums = true;

  template <size_t kRows, class ForEachTap>
  TREFOIL_INLINE static void accumulate_taps(Sum (&sums)[kRows][1], size_t steps, const Byte* weights,
                                             ForEachTap for_each_tap) {
    Sum partials[kUsedColumns][kRows] = {};
    for_each_tap([&](const Byte* const* rows) {
      for (size_t at = 0; at < steps * sizeof(Sum); at += sizeof(Sum), weights += kWidth * kGroup) {
        TREFOIL_UNROLL
        for (size_t c = 0; c < kUsedColumns; ++c) {
          const __m256i column = PairProduct::load_weights(weights + c * kGroup);
          // Each row is loaded again for each column, as there are no registers left to hold it.
          TREFOIL_UNROLL
          for (size_t r = 0; r < kRows; ++r) {
            V::multiply_add_pairs(partials[c][r], column, read<__m256i>(optimization_barrier(rows[r]) + at));
          }
        }
      }
    });
    TREFOIL_UNROLL
    for (size_t r = 0; r < kRows; ++r) {
      const auto column = [&](size_t c) { return c < kUsedColumns ? V::raw(partials[c][r]) : __m256i{}; };
      const __m256i halves =
          _mm256_hadd_epi32(_mm256_hadd_epi32(column(0), column(1)), _mm256_hadd_epi32(column(2), column(3)));
      const __m256i totals = _mm256_add_epi32(halves, _mm256_permute2x128_si256(halves, halves, 1));
      sums[r][0] = V::ints(_mm256_add_epi32(V::raw(sums[r][0]), totals));
    }
  }
};

constexpr GemmKernel kKernels[] = {
    narrowing_gemm<FloatProduct, 6, 2>("avx2_f32_gemm_6x16", 16),
    narrowing_gemm<FloatProduct, 4, 3>("avx2_f32_gemm_4x24", 15.5),
    gemm_kernel<RealTile<FloatProduct, 8, 1>>("avx2_f32_gemm_8x8", 12),
    few_columns_kernel<RealTile<FewColumns<Avx2, 1>, 8, 1>>("avx2_f32_gemm_8x1", 10),
    few_columns_kernel<RealTile<FewColumns<Avx2, 2>, 4, 1>>("avx2_f32_gemm_4x2", 11),
    few_columns_kernel<RealTile<FewColumns<Avx2, 3>, 4, 1>>("avx2_f32_gemm_4x3", 11),
    gemm_kernel<QuantizedTile<PairProduct, 6, 2>>("avx2_i8_gemm_6x16", 28),
    gemm_kernel<QuantizedTile<PairProduct, 8, 1>>("avx2_i8_gemm_8x8", 24),
    few_columns_kernel<QuantizedTile<FewPairColumns<1>, 8, 1>>("avx2_i8_gemm_8x1", 20),
    few_columns_kernel<QuantizedTile<FewPairColumns<3>, 4, 1>>("avx2_i8_gemm_4x3", 23),
    gemm_kernel<SumTile<PairProduct, 6, 2>>("avx2_i8_sums_6x16", 28),
    gemm_kernel<WideTile<PairProduct, 6, 2>>("avx2_i16_gemm_6x16", 28),
};

constexpr DynamicKernel kDynamicKernels[] = {
    dynamic_kernel<PairProduct, 6, 2>("avx2_dynamic_gemm_6x16", 28),
};

}  // namespace

constexpr Family<GemmKernel> kGemm = family_of<kKernels>();
constexpr Family<DynamicKernel> kDynamic = family_of<kDynamicKernels>();

}  // namespace trefoil::simd

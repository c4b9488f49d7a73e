#include "cpu/kernels/families.h"
#include "cpu/kernels/few_columns.h"
#include "cpu/x86/products.h"

namespace trefoil::simd {
namespace {

using FloatProduct = RealProduct<Avx2::Floats>;

// VPMADDUBSW would take bytes as they are, but it saturates. Rows are therefore widened beforehand, once for all
// their uses, and weights as they are loaded.
struct PairProduct : Broadcasting<PairProduct> {
  using V = Avx2;
  using Sum = V::Octet;
  using Operand = std::int16_t;
  using Weight = std::int8_t;
  static constexpr size_t kWidth = 8, kGroup = 2;

  TREFOIL_INLINE static __m256i load_row(const Byte* from) { return _mm256_set1_epi32(read<std::int32_t>(from)); }
  TREFOIL_INLINE static __m256i load_weights(const Byte* from) { return _mm256_cvtepi8_epi16(V::load_16_bytes(from)); }
  TREFOIL_INLINE static void multiply_add(Sum& sum, __m256i row, __m256i weights) {
    V::multiply_add_pairs(sum, row, weights);
  }
};

constexpr GemmKernel kKernels[] = {
    gemm_kernel<RealTile<FloatProduct, 6, 2>>("avx2_f32_gemm_6x16", 16),
    gemm_kernel<RealTile<FloatProduct, 4, 3>>("avx2_f32_gemm_4x24", 15.5),
    gemm_kernel<RealTile<FloatProduct, 8, 1>>("avx2_f32_gemm_8x8", 12),
    few_columns_kernel<Avx2, 8, 1>("avx2_f32_gemm_8x1", 10),
    few_columns_kernel<Avx2, 4, 2>("avx2_f32_gemm_4x2", 11),
    few_columns_kernel<Avx2, 4, 3>("avx2_f32_gemm_4x3", 11),
    gemm_kernel<QuantizedTile<PairProduct, 6, 2>>("avx2_i8_gemm_6x16", 28),
    gemm_kernel<QuantizedTile<PairProduct, 8, 1>>("avx2_i8_gemm_8x8", 24),
    gemm_kernel<SumTile<PairProduct, 6, 2>>("avx2_i8_sums_6x16", 28),
    gemm_kernel<WideTile<PairProduct, 6, 2>>("avx2_i16_gemm_6x16", 28),
};

}  // namespace

constexpr Family<GemmKernel> kGemm = family_of<kKernels>();

}  // namespace trefoil::simd

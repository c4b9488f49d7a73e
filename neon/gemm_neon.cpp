#include "cpu/kernels/dynamic.h"
#include "cpu/kernels/families.h"
#include "cpu/kernels/few_columns.h"
#include "products.h"

namespace trefoil::simd {
namespace {

#ifdef __aarch64__
constexpr GemmKernel kKernels[] = {
    gemm_kernel<RealTile<FloatProduct, 8, 2>>("neon_f32_gemm_8x8", 8),
    gemm_kernel<RealTile<FloatProduct, 1, 8>>("neon_f32_gemm_1x32", 5),
    few_columns_kernel<RealTile<FewColumns<Neon, 1>, 8, 1>>("neon_f32_gemm_8x1", 4),
    few_columns_kernel<RealTile<FewColumns<Neon, 3>, 4, 1>>("neon_f32_gemm_4x3", 6),
    gemm_kernel<QuantizedTile<ShortProduct, 8, 1>>("neon_i8_gemm_8x8", 4),
    gemm_kernel<QuantizedTile<ShortProduct, 1, 4>>("neon_i8_gemm_1x32", 2.5),
    gemm_kernel<SumTile<ShortProduct, 8, 1>>("neon_i8_sums_8x8", 4),
    gemm_kernel<WideTile<ShortProduct, 8, 1>>("neon_i16_gemm_8x8", 4),
    gemm_kernel<WideTile<ShortProduct, 1, 4>>("neon_i16_gemm_1x32", 2.5),
};
#else
// ARMv7 has half as many registers.
constexpr GemmKernel kKernels[] = {
    gemm_kernel<RealTile<FloatProduct, 4, 2>>("neon_f32_gemm_4x8", 8),
    gemm_kernel<RealTile<FloatProduct, 1, 4>>("neon_f32_gemm_1x16", 5),
    gemm_kernel<QuantizedTile<ShortProduct, 4, 1>>("neon_i8_gemm_4x8", 4),
    gemm_kernel<QuantizedTile<ShortProduct, 1, 2>>("neon_i8_gemm_1x16", 2.5),
    gemm_kernel<SumTile<ShortProduct, 4, 1>>("neon_i8_sums_4x8", 4),
    gemm_kernel<WideTile<ShortProduct, 4, 1>>("neon_i16_gemm_4x8", 4),
    gemm_kernel<WideTile<ShortProduct, 1, 2>>("neon_i16_gemm_1x16", 2.5),
};
#endif

constexpr DynamicKernel kDynamicKernels[] = {
    dynamic_kernel<ShortProduct, 4, 1>("neon_dynamic_gemm_4x8", 4),
};

}  // namespace

constexpr Family<GemmKernel> kGemm = family_of<kKernels>();
constexpr Family<DynamicKernel> kDynamic = family_of<kDynamicKernels>();

}  // namespace trefoil::simd

#include "microkernels/families.h"
#include "products.h"

namespace trefoil::simd {
namespace {

constexpr GemmKernel kKernels[] = {
    gemm_kernel<RealTile<FloatProduct, 8, 2>>("neon_f32_gemm_8x8", 8),
    gemm_kernel<RealTile<FloatProduct, 1, 8>>("neon_f32_gemm_1x32", 5),
    gemm_kernel<QuantizedTile<ShortProduct, 8, 1>>("neon_i8_gemm_8x8", 4),
    gemm_kernel<QuantizedTile<ShortProduct, 1, 4>>("neon_i8_gemm_1x32", 2.5),
    gemm_kernel<WideTile<ShortProduct, 8, 1>>("neon_i16_gemm_8x8", 4),
    gemm_kernel<WideTile<ShortProduct, 1, 4>>("neon_i16_gemm_1x32", 2.5),
};

}  // namespace

constexpr Family kNeonGemm{all_of(kKernels)};

}  // namespace trefoil::simd

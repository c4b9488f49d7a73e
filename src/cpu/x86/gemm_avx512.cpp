#include "cpu/kernels/families.h"
#include "cpu/x86/avx512.h"
#include "cpu/x86/products.h"

namespace trefoil::simd {
namespace {

using FloatProduct = RealProduct<WideFloats>;

constexpr GemmKernel kKernels[] = {
    gemm_kernel<RealTile<FloatProduct, 8, 3>>("avx512_f32_gemm_8x48", 17.5F),
    gemm_kernel<RealTile<FloatProduct, 8, 2>>("avx512_f32_gemm_8x32", 18),
};

}  // namespace

constexpr Family<GemmKernel> kAvx512Gemm = family_of<kKernels>();

}  // namespace trefoil::simd

#include "cpu/kernels/dynamic.h"
#include "cpu/kernels/families.h"
#include "cpu/x86/vnni.h"

namespace trefoil::simd {
namespace {

constexpr GemmKernel kKernels[] = {
    quad_gemm<Avx2, 6, 2>("avxvnni_i8_gemm_6x16", 52),
    quad_gemm<Avx2, 8, 1>("avxvnni_i8_gemm_8x8", 38),
    with_raised_inputs(gemm_kernel<SumTile<QuadProduct<Avx2>, 6, 2>>("avxvnni_i8_sums_6x16", 52)),
};

constexpr DynamicKernel kDynamicKernels[] = {
    quad_dynamic<QuadProduct<Avx2>, 6, 2>("avxvnni_dynamic_gemm_6x16", 52),
};

}  // namespace

constexpr Family<GemmKernel> kAvxVnniGemm = family_of<kKernels>();
constexpr Family<DynamicKernel> kAvxVnniDynamic = family_of<kDynamicKernels>();

}  // namespace trefoil::simd

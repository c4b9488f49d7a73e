#include "cpu/kernels/families.h"
#include "cpu/x86/vnni.h"
#include "cpu/x86/wide_integers.h"

namespace trefoil::simd {
namespace {

constexpr GemmKernel kKernels[] = {
    quad_gemm<WideIntegers, 6, 4>("avx512_i8_gemm_6x64", 108),
    quad_gemm<WideIntegers, 8, 3>("avx512_i8_gemm_8x48", 106),
    quad_gemm<WideIntegers, 8, 2>("avx512_i8_gemm_8x32", 100),
    quad_gemm<WideIntegers, 8, 1>("avx512_i8_gemm_8x16", 72),
    quad_gemm<Avx2, 8, 3>("avx512_i8_gemm_8x24", 61),
    quad_gemm<Avx2, 8, 1>("avx512_i8_gemm_8x8", 40),
    with_raised_inputs(gemm_kernel<SumTile<QuadProduct<WideIntegers>, 8, 2>>("avx512_i8_sums_8x32", 100)),
};

}  // namespace

constexpr Family<GemmKernel> kVnniGemm = family_of<kKernels>();

}  // namespace trefoil::simd

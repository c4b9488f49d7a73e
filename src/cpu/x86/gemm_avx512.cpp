#include "cpu/kernels/families.h"
#include "cpu/x86/avx512.h"
#include "cpu/x86/narrow_weights.h"

namespace trefoil::simd {
namespace {

struct FloatProduct : RealProduct<Avx512::SummedFloats> {
  static constexpr bool kMasksColumns = true;
};

// Zen 5 reaches about 30 multiply-adds a cycle. Some other cores split each instruction in two, so
// the ranks are lower than that: a tile that is half empty should not displace AVX2's.
constexpr GemmKernel kKernels[] = {
    narrowing_gemm<FloatProduct, 6, 4>("avx512_f32_gemm_6x64", 27),
    narrowing_gemm<FloatProduct, 8, 3>("avx512_f32_gemm_8x48", 27),
    narrowing_gemm<FloatProduct, 8, 2>("avx512_f32_gemm_8x32", 26),
    gemm_kernel<RealTile<FloatProduct, 8, 1>>("avx512_f32_gemm_8x16", 20),
};

}  // namespace

constexpr Family<GemmKernel> kAvx512Gemm = family_of<kKernels>();

}  // namespace trefoil::simd

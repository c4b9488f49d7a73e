#include "cpu/kernels/families.h"
#include "cpu/x86/vnni.h"
#include "cpu/x86/wide_integers.h"

namespace trefoil::simd {
namespace {

/// int16 x int8, with the weights widened as they are loaded.
struct WidePairProduct : Broadcasting<WidePairProduct> {
  using V = WideIntegers;
  using Sum = V::Octet;
  using Operand = std::int16_t;
  using Weight = std::int8_t;
  static constexpr size_t kWidth = V::kLanes, kGroup = 2;

  TREFOIL_INLINE static Sum load_row(const Byte* from) { return Sum{} + read<std::int32_t>(from); }
  TREFOIL_INLINE static Sum load_weights(const Byte* from) {
    return V::ints(_mm512_cvtepi8_epi16(read<__m256i>(from)));
  }
  TREFOIL_INLINE static void multiply_add(Sum& sum, Sum row, Sum weights) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(row), "v"(weights));
  }
};

constexpr GemmKernel kKernels[] = {
    quad_gemm<WideIntegers, 6, 4>("avx512_i8_gemm_6x64", 108),
    quad_gemm<WideIntegers, 8, 3>("avx512_i8_gemm_8x48", 106),
    quad_gemm<WideIntegers, 8, 2>("avx512_i8_gemm_8x32", 100),
    quad_gemm<WideIntegers, 8, 1>("avx512_i8_gemm_8x16", 72),
    quad_gemm<Avx2, 8, 3>("avx512_i8_gemm_8x24", 61),
    quad_gemm<Avx2, 8, 1>("avx512_i8_gemm_8x8", 40),
    with_raised_inputs(gemm_kernel<SumTile<QuadProduct<WideIntegers>, 8, 2>>("avx512_i8_sums_8x32", 100)),
    gemm_kernel<WideTile<WidePairProduct, 8, 2>>("avx512_i16_gemm_8x32", 50),
};

}  // namespace

constexpr Family<GemmKernel> kVnniGemm = family_of<kKernels>();

}  // namespace trefoil::simd

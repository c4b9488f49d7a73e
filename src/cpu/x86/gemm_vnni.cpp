#include "cpu/kernels/families.h"
#include "cpu/x86/products.h"
#include "cpu/x86/vnni.h"

namespace trefoil::simd {
namespace {

struct QuadProduct : Broadcasting<QuadProduct>, Quads {
  using V = Avx2;
  using Operand = std::int8_t;
  using Weight = std::int8_t;
  static constexpr size_t kWidth = 8, kGroup = 4;

  TREFOIL_INLINE static __m256i load_row(const Byte* from) {
    return raised(_mm256_set1_epi32(read<std::int32_t>(from)));
  }
  TREFOIL_INLINE static __m256i load_weights(const Byte* from) { return read<__m256i>(from); }
};

template <size_t kRows, size_t kVectors>
constexpr GemmKernel byte_kernel(const char* name, float macs_per_cycle) {
  GemmKernel kernel = gemm_kernel<QuantizedTile<QuadProduct, kRows, kVectors>>(name, macs_per_cycle);
  kernel.input_offset = Quads::kInputOffset;
  return kernel;
}

constexpr GemmKernel kKernels[] = {
    byte_kernel<6, 4>("avx512_i8_gemm_6x32", 60),
    byte_kernel<8, 3>("avx512_i8_gemm_8x24", 61),
    byte_kernel<8, 2>("avx512_i8_gemm_8x16", 58),
    byte_kernel<8, 1>("avx512_i8_gemm_8x8", 40),
};

}  // namespace

constexpr Family<GemmKernel> kVnniGemm = family_of<kKernels>();

}  // namespace trefoil::simd

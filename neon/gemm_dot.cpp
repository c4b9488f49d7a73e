#include "cpu/kernels/dynamic.h"
#include "cpu/kernels/families.h"
#include "in_order.h"

namespace trefoil::simd {
namespace {

struct DotProduct : Stepwise<DotProduct> {
  using V = Neon;
  using Sum = V::Octet;
  using Operand = std::int8_t;
  using Weight = std::int8_t;
  static constexpr size_t kWidth = 8, kGroup = 4;
  static constexpr int kPhases = 2;

  TREFOIL_INLINE static int8x8_t load_row(const Byte* from) { return read<int8x8_t>(from); }
  TREFOIL_INLINE static Sum load_weights(const Byte* from) { return V::load_octet(from); }
  template <int kPhase>
  TREFOIL_INLINE static void multiply_add(Sum& sum, int8x8_t row, Sum weights) {
    sum = {sdot<kPhase>(sum.low, weights.low, row), sdot<kPhase>(sum.high, weights.high, row)};
  }
};

struct PacedDotProduct : Paced<PacedDotProduct, DotProduct> {
  template <int kLane, int kHalf>
  TREFOIL_INLINE static void issue(Sum (&sums)[1], int32x4_t rows, int32x4_t weights) {
    asm volatile("sdot %0.4s, %1.16b, %2.4b[%3]"
                 : "+w"(kHalf == 0 ? sums[0].low : sums[0].high)
                 : "w"(weights), "w"(rows), "i"(kLane));
  }
};

struct StreamedDotProduct : Streamed<StreamedDotProduct, DotProduct> {
  template <int kPhase>
  TREFOIL_INLINE static void issue(Sum (&sums)[4], size_t i, int8x8_t row, int32x4_t weights) {
    int32x4_t& sum = i % 2 == 0 ? sums[i / 2].low : sums[i / 2].high;
    sum = sdot<kPhase>(sum, weights, row);
  }
};

constexpr GemmKernel kKernels[] = {
    gemm_kernel<QuantizedTile<PacedDotProduct, 8, 1>>("neon_dot_i8_gemm_8x8_in_order", 32, Cores::InOrder),
    gemm_kernel<QuantizedTile<DotProduct, 8, 1>>("neon_dot_i8_gemm_8x8", 32),
    gemm_kernel<QuantizedTile<StreamedDotProduct, 1, 4>>("neon_dot_i8_gemm_1x32_in_order", 22, Cores::InOrder),
    gemm_kernel<QuantizedTile<DotProduct, 1, 4>>("neon_dot_i8_gemm_1x32", 22),
    gemm_kernel<SumTile<DotProduct, 8, 1>>("neon_dot_i8_sums_8x8", 32),
};

constexpr DynamicKernel kDynamicKernels[] = {
    dynamic_kernel<PacedDotProduct, 8, 1>("neon_dot_dynamic_gemm_8x8_in_order", 32, Cores::InOrder),
    dynamic_kernel<DotProduct, 8, 1>("neon_dot_dynamic_gemm_8x8", 32),
};

}  // namespace

constexpr Family<GemmKernel> kDotGemm = family_of<kKernels>();
constexpr Family<DynamicKernel> kDotDynamic = family_of<kDynamicKernels>();

}  // namespace trefoil::simd

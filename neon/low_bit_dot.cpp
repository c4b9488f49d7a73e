#include "cpu/kernels/families.h"
#include "low_bit_products.h"
#include "multiplies.h"

namespace trefoil::simd {
namespace {

template <int kBits>
struct LowBitDot : SignedBytes<kBits> {
  using Weights = typename SignedBytes<kBits>::Weights;
  using Partial = int32x4_t;
  static constexpr size_t kRows = 4;
  /// A nibble in the top of a byte has its sign already, and is 16 times its value. That saves a shift back.
  static constexpr float kGain = kBits == 4 ? 16 : 1;

  TREFOIL_INLINE static int8x8_t load_row(const std::int8_t* from) { return vld1_s8(from); }
  TREFOIL_INLINE static Weights load_weights(const Byte* from) {
    if constexpr (kBits == 8) return SignedBytes<kBits>::load_whole_bytes(from);
    const auto both = read<int8x16_t>(from);
    return {vshlq_n_s8(both, 4), vandq_s8(both, vdupq_n_s8(-16))};
  }
  TREFOIL_INLINE static void multiply_add(Partial& sum, int8x8_t row, const Weights& weights) {
    sum = sdot<0>(sum, vreinterpretq_s32_s8(weights.first), row);
    sum = sdot<1>(sum, vreinterpretq_s32_s8(weights.second), row);
  }
  TREFOIL_INLINE static int32x4_t finish(Partial sum) { return sum; }
};

constexpr LowBitKernel kKernels[] = {
    low_bit_kernel<Neon, LowBitDot<4>>("neon_dot_int4_gemm_4x8"),
    low_bit_kernel<Neon, LowBitDot<8>>("neon_dot_int8_gemm_4x8"),
};

}  // namespace

constexpr Family<LowBitKernel> kDotLowBit = family_of<kKernels>();

}  // namespace trefoil::simd

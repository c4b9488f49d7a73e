#include "cpu/kernels/attention.h"
#include "cpu/kernels/families.h"
#include "cpu/kernels/linear_attention.h"
#include "low_bit_products.h"

namespace trefoil::simd {
namespace {

// Without a dot product, bytes multiply into 16-bit lanes, and neighbours are added up afterwards.
template <int kBits>
struct LowBitLong : SignedBytes<kBits>, StepByStep<LowBitLong<kBits>> {
  using Weights = typename SignedBytes<kBits>::Weights;
  /// For two columns each. All of a chunk's products with nibbles fit in 16 bits, but only two with bytes do.
  using Sums = std::conditional_t<kBits == 4, int16x8_t, int32x4_t>;
  struct Partial {
    Sums low, high;
  };
  struct Row {
    int8x8_t first, second;  ///< four depths, twice over
  };
  static constexpr size_t kRows = Neon::kRegisters / 16;

  TREFOIL_INLINE static Partial start(const QuantizedChunk& /*chunk*/) { return Partial{}; }
  TREFOIL_INLINE static Row load_row(const std::int8_t* from) {
    const int32x2_t both = vreinterpret_s32_s8(vld1_s8(from));
    return {vreinterpret_s8_s32(vdup_lane_s32(both, 0)), vreinterpret_s8_s32(vdup_lane_s32(both, 1))};
  }
  TREFOIL_INLINE static Weights load_weights(const Byte* from) {
    if constexpr (kBits == 8) return SignedBytes<kBits>::load_whole_bytes(from);
    const auto both = read<int8x16_t>(from);
    return {vshrq_n_s8(vshlq_n_s8(both, 4), 4), vshrq_n_s8(both, 4)};
  }
  TREFOIL_INLINE static Sums added(Sums sums, Row row, int8x8_t first, int8x8_t second) {
    if constexpr (kBits == 4) {
      return vmlal_s8(vmlal_s8(sums, first, row.first), second, row.second);
    } else {
      return vpadalq_s16(sums, vmlal_s8(vmull_s8(first, row.first), second, row.second));
    }
  }
  TREFOIL_INLINE static void multiply_add(Partial& sum, Row row, const Weights& weights) {
    sum = {added(sum.low, row, vget_low_s8(weights.first), vget_low_s8(weights.second)),
           added(sum.high, row, vget_high_s8(weights.first), vget_high_s8(weights.second))};
  }
  TREFOIL_INLINE static int32x2_t two_columns(Sums sums) {
    if constexpr (kBits == 4) {
      return vpaddl_s16(vpadd_s16(vget_low_s16(sums), vget_high_s16(sums)));
    } else {
      return vpadd_s32(vget_low_s32(sums), vget_high_s32(sums));
    }
  }
  TREFOIL_INLINE static int32x4_t finish(const Partial& sum) {
    return vcombine_s32(two_columns(sum.low), two_columns(sum.high));
  }
};

constexpr LowBitKernel kLowBitKernels[] = {
    neon_low_bit_kernel<LowBitLong<4>>("neon_int4_gemm"),
    neon_low_bit_kernel<LowBitLong<8>>("neon_int8_gemm"),
};
constexpr AttentionKernel kAttentionKernels[] = {attention_kernel<Neon>("neon_f32_attention"),
                                                 half_attention_kernel<Neon>("neon_f16_cache_attention")};
constexpr LinearAttentionKernel kLinearAttentionKernels[] = {
    linear_attention_kernel<Neon::Floats, 4>("neon_f32_linear_attention")};

}  // namespace

constexpr Family<LowBitKernel> kLowBit = family_of<kLowBitKernels>();
constexpr Family<AttentionKernel> kAttention = family_of<kAttentionKernels>();
constexpr Family<LinearAttentionKernel> kLinearAttention = family_of<kLinearAttentionKernels>();

}  // namespace trefoil::simd

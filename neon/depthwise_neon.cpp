#include "microkernels/depthwise.h"
#include "microkernels/families.h"
#include "vector.h"

namespace trefoil::simd {
namespace {

template <class T>
struct ShortColumn {
  using V = Neon;
  using Element = T;
  using Weight = std::int16_t;
  using Sum = V::Octet;
  static constexpr size_t kBlock = 8, kGroup = 1;

  TREFOIL_INLINE static int16x8_t load(const Byte* const (&rows)[1]) {
    if constexpr (sizeof(T) == 2) return load_weights(rows[0]);
    return V::widen<T>(V::load_8_bytes(rows[0]));
  }
  TREFOIL_INLINE static int16x8_t load_weights(const Byte* from) {
    return vld1q_s16(reinterpret_cast<const Weight*>(from));
  }
  TREFOIL_INLINE static void multiply_add(Sum& sum, int16x8_t column, int16x8_t weights) {
    sum.low = vmlal_s16(sum.low, vget_low_s16(column), vget_low_s16(weights));
    sum.high = vmlal_s16(sum.high, vget_high_s16(column), vget_high_s16(weights));
  }
};

using F32 = RealColumn<Neon::Floats>;
using S8 = ShortColumn<std::int8_t>;
using U8 = ShortColumn<std::uint8_t>;

constexpr DepthwiseKernel kKernels[] = {
    depthwise_kernel<SlidingWalk<F32, 3, 1, 4, true>>("neon_f32_depthwise_3x3s1", 6),
    depthwise_kernel<SlidingWalk<F32, 3, 2, 4, true>>("neon_f32_depthwise_3x3s2", 6),
    depthwise_kernel<SlidingWalk<F32, 5, 1, 2, false>>("neon_f32_depthwise_5x5s1", 6),
    depthwise_kernel<SlidingWalk<F32, 5, 2, 2, false>>("neon_f32_depthwise_5x5s2", 6),
    depthwise_kernel<GeneralWalk<F32>>("neon_f32_depthwise", 2),
    depthwise_kernel<SlidingWalk<S8, 3, 1, 2, true>>("neon_s8_depthwise_3x3s1", 3),
    depthwise_kernel<SlidingWalk<S8, 3, 2, 2, true>>("neon_s8_depthwise_3x3s2", 3),
    depthwise_kernel<SlidingWalk<S8, 5, 1, 2, false>>("neon_s8_depthwise_5x5s1", 3),
    depthwise_kernel<SlidingWalk<S8, 5, 2, 2, false>>("neon_s8_depthwise_5x5s2", 3),
    depthwise_kernel<GeneralWalk<S8>>("neon_s8_depthwise", 1.5),
    depthwise_kernel<SlidingWalk<U8, 3, 1, 2, true>>("neon_u8_depthwise_3x3s1", 3),
    depthwise_kernel<SlidingWalk<U8, 3, 2, 2, true>>("neon_u8_depthwise_3x3s2", 3),
    depthwise_kernel<GeneralWalk<U8>>("neon_u8_depthwise", 1.5),
    depthwise_kernel<GeneralWalk<ShortColumn<std::int16_t>>>("neon_i16_depthwise", 1.5),
};

}  // namespace

constexpr Family kNeonDepthwise{{}, all_of(kKernels)};

}  // namespace trefoil::simd

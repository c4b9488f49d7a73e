#include "cpu/kernels/depthwise.h"
#include "cpu/kernels/families.h"
#include "multiplies.h"

namespace trefoil::simd {
namespace {

/// Zips four rows so that each channel's four bytes lie together. One SDOT then does a whole column of a 3x3 window,
/// and the same zipped column serves two output rows and three output columns.
struct DotColumn {
  using V = Neon;
  using Element = std::int8_t;
  using Weight = std::int8_t;
  using Sum = V::Octet;
  static constexpr size_t kBlock = 8, kGroup = 4;

  TREFOIL_INLINE static Sum load(const Byte* const (&rows)[4]) {
    const auto zip = [](const Byte* upper, const Byte* lower) {
      const uint8x8_t a = V::load_8_bytes(upper), b = V::load_8_bytes(lower);
      // The intrinsic wants whole vectors, and the compiler spends moves on making their unused halves.
#ifdef __clang__
      return vreinterpretq_s16_u8(__builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15));
#else
      int16x8_t pairs;
      asm("zip1 %0.16b, %1.16b, %2.16b" : "=w"(pairs) : "w"(a), "w"(b));
      return pairs;
#endif
    };
    const int16x8_t top = zip(rows[0], rows[1]);
    const int16x8_t bottom = zip(rows[2], rows[3]);
    return {vreinterpretq_s32_s16(vzip1q_s16(top, bottom)), vreinterpretq_s32_s16(vzip2q_s16(top, bottom))};
  }
  TREFOIL_INLINE static Sum load_weights(const Byte* from) { return V::load_octet(from); }
  TREFOIL_INLINE static void multiply_add(Sum& sum, Sum column, Sum weights) {
    sum = {sdot(sum.low, column.low, weights.low), sdot(sum.high, column.high, weights.high)};
  }
};

constexpr DepthwiseKernel kKernels[] = {
    depthwise_kernel<SlidingWalk<DotColumn, 3, 1, 2, true, false>>("neon_dot_s8_depthwise_3x3s1", 8),
    depthwise_kernel<SlidingWalk<DotColumn, 3, 2, 2, true>>("neon_dot_s8_depthwise_3x3s2", 6),
    depthwise_kernel<SlidingWalk<DotColumn, 5, 1, 2, false>>("neon_dot_s8_depthwise_5x5s1", 8),
    depthwise_kernel<SlidingWalk<DotColumn, 5, 2, 2, false>>("neon_dot_s8_depthwise_5x5s2", 8),
    depthwise_kernel<GeneralWalk<DotColumn>>("neon_dot_s8_depthwise", 2.5),
};

}  // namespace

constexpr Family<DepthwiseKernel> kDotDepthwise = family_of<kKernels>();

}  // namespace trefoil::simd

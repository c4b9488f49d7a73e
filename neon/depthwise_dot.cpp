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
      int16x8_t pairs;
      // The intrinsic wants whole vectors, and the compiler spends moves on making their unused halves.
      asm("zip1 %0.16b, %1.16b, %2.16b" : "=w"(pairs) : "w"(V::load_8_bytes(upper)), "w"(V::load_8_bytes(lower)));
      return pairs;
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

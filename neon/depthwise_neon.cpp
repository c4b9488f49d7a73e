#include "cpu/kernels/depthwise.h"
#include "cpu/kernels/families.h"
#include "multiplies.h"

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
    sum = {smlal(sum.low, column, weights), smlal2(sum.high, column, weights)};
  }
};

struct F32 : RealColumn<Neon> {
  TREFOIL_INLINE static void multiply_add(Sum& sum, Sum column, Sum weights) { sum = fmla(sum, column, weights); }
};

using S8 = ShortColumn<std::int8_t>;
using U8 = ShortColumn<std::uint8_t>;

// ARMv7 has half as many registers, which leaves room for half the rows and no weights.
constexpr bool kIsRoomy = Neon::kRegisters == 32;
template <class Product, size_t kSize, size_t kStride, size_t kRows, bool kHolds>
using Sliding = SlidingWalk<Product, kSize, kStride, kIsRoomy ? kRows : (kRows + 1) / 2, kIsRoomy && kHolds>;

constexpr DepthwiseKernel kKernels[] = {
    depthwise_kernel<Sliding<F32, 3, 1, 4, true>>("neon_f32_depthwise_3x3s1", 6),
    depthwise_kernel<Sliding<F32, 3, 2, 4, true>>("neon_f32_depthwise_3x3s2", 6),
    depthwise_kernel<Sliding<F32, 5, 1, 3, false>>("neon_f32_depthwise_5x5s1", 6),
    depthwise_kernel<Sliding<F32, 5, 2, 4, false>>("neon_f32_depthwise_5x5s2", 6),
    depthwise_kernel<Sliding<F32, 7, 1, 2, false>>("neon_f32_depthwise_7x7s1", 6),
    depthwise_kernel<GeneralWalk<F32>>("neon_f32_depthwise", 2),
    depthwise_kernel<Sliding<S8, 3, 1, 2, true>>("neon_s8_depthwise_3x3s1", 3),
    depthwise_kernel<Sliding<S8, 3, 2, 2, true>>("neon_s8_depthwise_3x3s2", 3),
    depthwise_kernel<Sliding<S8, 5, 1, 2, false>>("neon_s8_depthwise_5x5s1", 3),
    depthwise_kernel<Sliding<S8, 5, 2, 2, false>>("neon_s8_depthwise_5x5s2", 3),
    depthwise_kernel<GeneralWalk<S8>>("neon_s8_depthwise", 1.5),
    depthwise_kernel<Sliding<U8, 3, 1, 2, true>>("neon_u8_depthwise_3x3s1", 3),
    depthwise_kernel<Sliding<U8, 3, 2, 2, true>>("neon_u8_depthwise_3x3s2", 3),
    depthwise_kernel<GeneralWalk<U8>>("neon_u8_depthwise", 1.5),
    depthwise_kernel<Sliding<ShortColumn<std::int16_t>, 3, 1, 2, true>>("neon_i16_depthwise_3x3s1", 3),
    depthwise_kernel<GeneralWalk<ShortColumn<std::int16_t>>>("neon_i16_depthwise", 1.5),
};

}  // namespace

constexpr Family<DepthwiseKernel> kDepthwise = family_of<kKernels>();

}  // namespace trefoil::simd

// The GEMM products that every NEON core has.
#pragma once

#include "microkernels/gemm.h"
#include "vector.h"

namespace trefoil::simd {
namespace {

// Rows are loaded 64 bits at a time in all products: that is as little as a layer's depth must be a multiple of, and
// in-order cores issue such loads beside arithmetic.
struct FloatProduct : Stepwise<FloatProduct> {
  using Real = Neon::Floats;
  using Sum = float32x4_t;
  using Operand = float;
  using Weight = float;
  static constexpr size_t kWidth = 4, kGroup = 1;
  static constexpr int kPhases = 2;

  TREFOIL_INLINE static float32x2_t load_row(const Byte* from) {
    return vld1_f32(reinterpret_cast<const float*>(from));
  }
  TREFOIL_INLINE static Sum load_weights(const Byte* from) { return Real::load(from); }
  template <int kPhase>
  TREFOIL_INLINE static void multiply_add(Sum& sum, float32x2_t row, Sum weights) {
#ifdef __aarch64__
    sum = vfmaq_lane_f32(sum, weights, row, kPhase);
#else
    sum = vmlaq_lane_f32(sum, weights, row, kPhase);
#endif
  }
};

struct ShortProduct : Stepwise<ShortProduct> {
  using V = Neon;
  using Sum = V::Octet;
  using Operand = std::int16_t;
  using Weight = std::int8_t;
  static constexpr size_t kWidth = 8, kGroup = 1;
  static constexpr int kPhases = 4;

  TREFOIL_INLINE static int16x4_t load_row(const Byte* from) {
    return vld1_s16(reinterpret_cast<const Operand*>(from));
  }
  TREFOIL_INLINE static int16x8_t load_weights(const Byte* from) { return V::widen<Weight>(V::load_8_bytes(from)); }
  template <int kPhase>
  TREFOIL_INLINE static void multiply_add(Sum& sum, int16x4_t row, int16x8_t weights) {
    sum.low = vmlal_lane_s16(sum.low, vget_low_s16(weights), row, kPhase);
    sum.high = vmlal_lane_s16(sum.high, vget_high_s16(weights), row, kPhase);
  }
};

}  // namespace
}  // namespace trefoil::simd

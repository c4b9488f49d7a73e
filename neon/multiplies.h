// The multiply-accumulates of register tiles, each returning the new sum.
//
// On AArch64 they are volatile assembly. That keeps them in the order written, and keeps a sum in one register from
// its first product to its last. Given intrinsics, GCC reorders a tile until it spills, and copies sums about.
#pragma once

#include "vector.h"

namespace trefoil::simd {
namespace {

#ifdef __aarch64__
/// Clang takes only 128-bit vectors for the constraint "x". Leaving the upper half undefined costs no instruction.
template <class Vector>
TREFOIL_INLINE auto whole_register(Vector half) {
#ifdef __clang__
  return __builtin_shufflevector(half, half, 0, 1, 2, 3, -1, -1, -1, -1);
#else
  return half;
#endif
}

// NOLINTBEGIN(bugprone-macro-parentheses): assembly must be a bare literal
#define TREFOIL_MULTIPLY(assembly, lane, on_armv7) asm volatile(assembly : "+w"(sum) : "w"(a), "w"(b), "i"(lane))
// Lanes of 16 bits can only be taken from the first sixteen registers.
#define TREFOIL_MULTIPLY_LOW(assembly, lane, on_armv7) \
  asm volatile(assembly : "+w"(sum) : "w"(a), "x"(whole_register(b)), "i"(lane))
// NOLINTEND(bugprone-macro-parentheses)
#else
#define TREFOIL_MULTIPLY(assembly, lane, on_armv7) sum = on_armv7
#define TREFOIL_MULTIPLY_LOW TREFOIL_MULTIPLY
#endif

TREFOIL_INLINE float32x4_t fmla(float32x4_t sum, float32x4_t a, float32x4_t b) {
  TREFOIL_MULTIPLY("fmla %0.4s, %1.4s, %2.4s", 0, vfmaq_f32(sum, a, b));
  return sum;
}

template <int kLane>
TREFOIL_INLINE float32x4_t fmla(float32x4_t sum, float32x4_t a, float32x2_t b) {
  TREFOIL_MULTIPLY("fmla %0.4s, %1.4s, %2.s[%3]", kLane, vmlaq_lane_f32(sum, a, b, kLane));
  return sum;
}

TREFOIL_INLINE int32x4_t smlal(int32x4_t sum, int16x8_t a, int16x8_t b) {
  TREFOIL_MULTIPLY("smlal %0.4s, %1.4h, %2.4h", 0, vmlal_s16(sum, vget_low_s16(a), vget_low_s16(b)));
  return sum;
}

TREFOIL_INLINE int32x4_t smlal2(int32x4_t sum, int16x8_t a, int16x8_t b) {
  TREFOIL_MULTIPLY("smlal2 %0.4s, %1.8h, %2.8h", 0, vmlal_s16(sum, vget_high_s16(a), vget_high_s16(b)));
  return sum;
}

template <int kLane>
TREFOIL_INLINE int32x4_t smlal(int32x4_t sum, int16x8_t a, int16x4_t b) {
  TREFOIL_MULTIPLY_LOW("smlal %0.4s, %1.4h, %2.h[%3]", kLane, vmlal_lane_s16(sum, vget_low_s16(a), b, kLane));
  return sum;
}

template <int kLane>
TREFOIL_INLINE int32x4_t smlal2(int32x4_t sum, int16x8_t a, int16x4_t b) {
  TREFOIL_MULTIPLY_LOW("smlal2 %0.4s, %1.8h, %2.h[%3]", kLane, vmlal_lane_s16(sum, vget_high_s16(a), b, kLane));
  return sum;
}

#ifdef __ARM_FEATURE_DOTPROD
TREFOIL_INLINE int32x4_t sdot(int32x4_t sum, int32x4_t a, int32x4_t b) {
  TREFOIL_MULTIPLY("sdot %0.4s, %1.16b, %2.16b", 0, );
  return sum;
}

template <int kLane, class Bytes>
TREFOIL_INLINE int32x4_t sdot(int32x4_t sum, int32x4_t a, Bytes b) {
  TREFOIL_MULTIPLY("sdot %0.4s, %1.16b, %2.4b[%3]", kLane, );
  return sum;
}
#endif

#ifdef __ARM_FEATURE_FP16_VECTOR_ARITHMETIC
TREFOIL_INLINE float16x8_t fmla(float16x8_t sum, float16x8_t a, float16x8_t b) {
  TREFOIL_MULTIPLY("fmla %0.8h, %1.8h, %2.8h", 0, );
  return sum;
}

template <int kLane>
TREFOIL_INLINE float16x8_t fmla(float16x8_t sum, float16x8_t a, float16x4_t b) {
  TREFOIL_MULTIPLY_LOW("fmla %0.8h, %1.8h, %2.h[%3]", kLane, );
  return sum;
}
#endif

#undef TREFOIL_MULTIPLY
#undef TREFOIL_MULTIPLY_LOW

}  // namespace
}  // namespace trefoil::simd

// What AVX-512 adds to vector.h: floats twice as wide.
// The multiply is assembly because, given intrinsics, GCC copies sums about.
#pragma once

#include "cpu/x86/vector.h"

namespace trefoil::simd {
namespace {

struct WideFloats {
  using Element = float;
  using Vector = VectorOf<float, 64>::Type;
  static constexpr size_t kLanes = 16;

  TREFOIL_INLINE static Vector load(const void* from) { return _mm512_loadu_ps(from); }
  TREFOIL_INLINE static void store(void* to, Vector value) { _mm512_storeu_ps(to, value); }
  TREFOIL_INLINE static Vector splat(float value) { return _mm512_set1_ps(value); }
  TREFOIL_INLINE static Vector multiply_add(Vector sum, Vector a, Vector b) {
    asm("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
  // The masked forms, since GCC 12 warns about its own headers' plain ones.
  TREFOIL_INLINE static Vector max(Vector a, Vector b) { return _mm512_maskz_max_ps(0xFFFF, a, b); }
  TREFOIL_INLINE static Vector divide(Vector a, Vector b) { return a / b; }
  TREFOIL_INLINE static Vector clamp(Vector x, Vector lower, Vector upper) {
    return _mm512_maskz_min_ps(0xFFFF, upper, _mm512_maskz_max_ps(0xFFFF, lower, x));
  }
  TREFOIL_INLINE static Vector prelu(Vector x, Vector slope) { return x > 0 ? x : x * slope; }
};

}  // namespace
}  // namespace trefoil::simd

// What AVX-512 VNNI adds to vector.h: the dot product of bytes, in assembly for the reason given in avx512.h.
#pragma once

#include "cpu/x86/vector.h"

namespace trefoil::simd {
namespace {

/// VPDPBUSD wants one side unsigned. Inputs therefore get 128 added, which the biases make up for.
struct Quads {
  using Sum = Avx2::Octet;
  static constexpr std::int32_t kInputOffset = 128;

  TREFOIL_INLINE static __m256i raised(__m256i bytes) { return bytes ^ _mm256_set1_epi8(INT8_MIN); }

  TREFOIL_INLINE static void multiply_add(Sum& sum, __m256i raised_inputs, __m256i weights) {
    Sum updated = sum;
    asm("vpdpbusd %2, %1, %0" : "+v"(updated) : "v"(raised_inputs), "v"(weights));
    sum = updated;
  }
};

}  // namespace
}  // namespace trefoil::simd

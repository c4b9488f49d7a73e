// The AVX-512 twin of vector.h. It has only the operations of the kernels that gain from twice the width.
#pragma once

#include "cpu/x86/vector.h"

// GCC 12 warns about the undefined vectors inside its own AVX-512 headers.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif

namespace trefoil::simd {
namespace {

struct Avx512 {
  static constexpr size_t kLanes = 16;
  using Ints = VectorOf<std::int32_t, 64>::Type;

  TREFOIL_INLINE static Ints ints(__m512i value) { return reinterpret_cast<Ints>(value); }
  TREFOIL_INLINE static __m512i raw(Ints value) { return reinterpret_cast<__m512i>(value); }

  /// Each 32-bit lane changes places with the one whose index differs in the bit kDistance.
  template <size_t kDistance, class Vector>
  TREFOIL_INLINE static Vector swapped(Vector x) {
    const Ints lanes{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return reinterpret_cast<Vector>(
        _mm512_permutexvar_epi32(raw(lanes ^ std::int32_t{kDistance}), reinterpret_cast<__m512i>(x)));
  }

  TREFOIL_INLINE static bool any(Ints mask) { return _mm512_test_epi32_mask(raw(mask), raw(mask)) != 0; }

  struct Floats {
    using Element = float;
    using Vector = VectorOf<float, 64>::Type;
    static constexpr size_t kLanes = 16;

    TREFOIL_INLINE static Vector load(const void* from) { return _mm512_loadu_ps(from); }
    TREFOIL_INLINE static void store(void* to, Vector value) { _mm512_storeu_ps(to, value); }
    /// These two touch only the first `count` lanes, which may be more than there are.
    TREFOIL_INLINE static Vector load_first(const void* from, size_t count) {
      return _mm512_maskz_loadu_ps(first_lanes(count), from);
    }
    TREFOIL_INLINE static void store_first(void* to, Vector value, size_t count) {
      _mm512_mask_storeu_ps(to, first_lanes(count), value);
    }

    TREFOIL_INLINE static Vector splat(float value) { return _mm512_set1_ps(value); }
    TREFOIL_INLINE static Vector multiply_add(Vector sum, Vector a, Vector b) { return _mm512_fmadd_ps(a, b, sum); }
    TREFOIL_INLINE static Vector max(Vector a, Vector b) { return _mm512_max_ps(a, b); }
    TREFOIL_INLINE static Vector square_root(Vector x) { return _mm512_sqrt_ps(x); }
    TREFOIL_INLINE static Vector divide(Vector a, Vector b) { return a / b; }
    TREFOIL_INLINE static Vector clamp(Vector x, Vector lower, Vector upper) {
      return _mm512_min_ps(upper, _mm512_max_ps(lower, x));
    }
    template <bool kIsPinned = false>
    TREFOIL_INLINE static Vector prelu(Vector x, Vector slope) {
      return x > 0 ? x : x * slope;
    }

   private:
    TREFOIL_INLINE static __mmask16 first_lanes(size_t count) { return (1U << lesser(count, kLanes)) - 1; }
  };

  /// For loops that keep many sums in registers. The multiply is assembly because, given intrinsics, GCC copies those
  /// sums about.
  struct SummedFloats : Floats {
    TREFOIL_INLINE static Vector multiply_add(Vector sum, Vector a, Vector b) {
      asm("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
      return sum;
    }
  };

  /// Transposes the four quarters' four lanes.
  TREFOIL_INLINE static __m512i across_quarters(__m512i x) {
    return _mm512_permutexvar_epi32(raw(Ints{0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15}), x);
  }

  /// Combines each even lane with the next. The results for `low` fill the low half.
  template <class Combine>
  TREFOIL_INLINE static Ints by_pairs(Ints low, Ints high, Combine combine) {
    const Ints evens{0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    return combine(ints(_mm512_permutex2var_epi32(raw(low), raw(evens), raw(high))),
                   ints(_mm512_permutex2var_epi32(raw(low), raw(evens + 1), raw(high))));
  }

  /// For bytes and int16. The blocks are only for bytes.
  template <class T>
  TREFOIL_INLINE static Ints load(const void* from) {
    static_assert(sizeof(T) == 1 || std::is_same_v<T, std::int16_t>);
    if constexpr (sizeof(T) == 2) return ints(_mm512_cvtepi16_epi32(read<__m256i>(from)));
    const __m128i bytes = Avx2::load_16_bytes(from);
    return ints(std::is_signed_v<T> ? _mm512_cvtepi8_epi32(bytes) : _mm512_cvtepu8_epi32(bytes));
  }

  template <class T>
  TREFOIL_INLINE static void load_block(const Byte* from, std::int32_t zero_point, Ints (&block)[4]) {
    TREFOIL_UNROLL
    for (size_t i = 0; i < 4; ++i) block[i] = load<T>(from + i * kLanes) - zero_point;
  }

  template <class T>
  TREFOIL_INLINE static void store_block(Byte* to, const Ints (&block)[4], const OutputStage& stage) {
    using Stored = typename VectorOf<T, 64>::Type;
    const __m512i zero_point = _mm512_set1_epi16(static_cast<std::int16_t>(stage.zero_point));
    const __m512i low = _mm512_adds_epi16(_mm512_packs_epi32(raw(block[0]), raw(block[1])), zero_point);
    const __m512i high = _mm512_adds_epi16(_mm512_packs_epi32(raw(block[2]), raw(block[3])), zero_point);
    const auto bytes = reinterpret_cast<Stored>(
        across_quarters(std::is_signed_v<T> ? _mm512_packs_epi16(low, high) : _mm512_packus_epi16(low, high)));
    write(to, lesser(greater(bytes, Stored{} + static_cast<T>(stage.min)), Stored{} + static_cast<T>(stage.max)));
  }

  /// The lowest byte of each lane.
  TREFOIL_INLINE static void store_low_bytes(Byte* to, const Ints (&block)[4]) {
    const auto shorts = [&](size_t i) { return _mm512_packus_epi32(raw(block[i] & 255), raw(block[i + 1] & 255)); };
    write(to, across_quarters(_mm512_packus_epi16(shorts(0), shorts(2))));
  }

  TREFOIL_INLINE static Ints shift_left(Ints x, int count) {
    return ints(_mm512_sllv_epi32(raw(x), _mm512_set1_epi32(count)));
  }

  TREFOIL_INLINE static Ints saturating_add(Ints a, Ints b) {
    const Ints sum = ints(_mm512_add_epi32(raw(a), raw(b)));
    return ((a ^ sum) & (b ^ sum)) < 0 ? (a >> 31) ^ INT32_MAX : sum;
  }

  TREFOIL_INLINE static __m512i odd_lanes(Ints x) { return _mm512_srli_epi64(raw(x), 32); }

  TREFOIL_INLINE static Ints high_product(Ints a, Ints b) {
    const __m512i half = _mm512_set1_epi64(1 << 30);
    const __m512i even = _mm512_add_epi64(_mm512_mul_epi32(raw(a), raw(b)), half);
    const __m512i odd = _mm512_add_epi64(_mm512_mul_epi32(odd_lanes(a), odd_lanes(b)), half);
    return ints(_mm512_mask_blend_epi32(0xAAAA, _mm512_srli_epi64(even, 31), _mm512_add_epi64(odd, odd)));
  }

  /// R(x) with a factor per lane.
  template <Rounding kRounding>
  TREFOIL_INLINE static Ints rescale(Ints x, Ints mantissa, Ints left, Ints right) {
    if constexpr (kRounding == Rounding::General) {
      const Ints shifted = ints(_mm512_sllv_epi32(raw(x), raw(left)));
      x = shifted >> left == x ? shifted : (x >> 31) ^ INT32_MAX;
    }
    const Ints product = high_product(x, mantissa);
    // Unsigned, a magnitude has a bit to spare for the half that rounds it.
    const __m512i half = _mm512_srli_epi32(_mm512_sllv_epi32(_mm512_set1_epi32(1), raw(right)), 1);
    const __m512i rounded = _mm512_srlv_epi32(_mm512_add_epi32(_mm512_abs_epi32(raw(product)), half), raw(right));
    return ints(_mm512_mask_sub_epi32(rounded, _mm512_cmplt_epi32_mask(raw(product), __m512i{}), __m512i{}, rounded));
  }

  template <Rounding kRounding>
  using Factor = LaneFactor<Avx512, kRounding>;
};

}  // namespace
}  // namespace trefoil::simd

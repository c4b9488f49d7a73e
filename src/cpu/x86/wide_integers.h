// What AVX-512 offers to integer GEMM and depthwise kernels. An Octet here has sixteen sums.
#pragma once

#include "cpu/x86/avx512.h"

namespace trefoil::simd {
namespace {

struct WideIntegers : Avx512 {
  using Octet = Ints;

  template <class Vector>
  TREFOIL_INLINE static Vector settled(Vector value) {
    return value;
  }

  TREFOIL_INLINE static Octet load_octet(const void* from) { return read<Octet>(from); }
  TREFOIL_INLINE static void store_octet(void* to, Octet sums) { write(to, sums); }
  TREFOIL_INLINE static Octet add(Octet sums, std::int32_t offset) {
    return ints(_mm512_add_epi32(raw(sums), _mm512_set1_epi32(offset)));
  }

  TREFOIL_INLINE static Ints interleave_bytes(const Byte* const (&rows)[4]) {
    __m512i all = _mm512_castsi128_si512(Avx2::load_16_bytes(rows[0]));
    all = _mm512_inserti32x4(all, Avx2::load_16_bytes(rows[1]), 1);
    all = _mm512_inserti32x4(all, Avx2::load_16_bytes(rows[2]), 2);
    all = _mm512_inserti32x4(all, Avx2::load_16_bytes(rows[3]), 3);
    all = across_quarters(all);
    // Otherwise Clang merges the two shuffles into one that the processor lacks, and spends nine instructions on it.
    asm("" : "+v"(all));
    const __m128i transpose = _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    return ints(_mm512_shuffle_epi8(all, _mm512_broadcast_i32x4(transpose)));
  }

  /// As Avx2's, but the results stay in order.
  struct Requantizer {
    Ints mantissa;
    __m512i odd_mantissa;
    __m512i even_rounder;
    __m512i odd_rounder;
    Ints shift;
    Ints exponent;

    static constexpr RequantizerFormat format() { return {sizeof(Requantizer), pack, false, kLanes}; }

    TREFOIL_INLINE static Requantizer load(const Byte* packed) {
      const auto part = [&](size_t i) { return read<Ints>(packed + sizeof(Ints) * i); };
      return {part(0), raw(part(1)), raw(part(2)), raw(part(3)), part(4), part(5)};
    }

    static void pack(const Multiplier* factors, Byte* packed) {
      Requantizer self{};
      for (size_t lane = 0; lane < kLanes; ++lane) {
        const int shift = greater(-factors[lane].exponent, 1);
        self.mantissa[lane] = factors[lane].mantissa;
        self.exponent[lane] = factors[lane].exponent;
        self.shift[lane] = shift - 1;
        __m512i& rounders = lane % 2 == 0 ? self.even_rounder : self.odd_rounder;
        rounders[lane / 2] = (1LL << 30) + (1LL << (30 + shift));
      }
      self.odd_mantissa = odd_lanes(self.mantissa);
      write(packed, self);
    }

    template <Rounding kRounding>
    TREFOIL_INLINE __m512i apply(Octet sums) const {
      if constexpr (kRounding == Rounding::General) {
        return raw(rescale<kRounding>(sums, mantissa, greater(exponent, Ints{}), greater(-exponent, Ints{})));
      }
      const __m512i odd_sums = odd_lanes(sums);
      __m512i even = _mm512_add_epi64(_mm512_mul_epi32(raw(sums), raw(mantissa)), even_rounder);
      __m512i odd = _mm512_add_epi64(_mm512_mul_epi32(odd_sums, odd_mantissa), odd_rounder);
      if constexpr (kRounding != Rounding::Rectified) {
        const __m512i sign = _mm512_set1_epi64(1LL << 31);
        even = _mm512_sub_epi64(even, raw(sums) & sign);
        odd = _mm512_sub_epi64(odd, odd_sums & sign);
      }
      const Ints high_halves{1, 17, 3, 19, 5, 21, 7, 23, 9, 25, 11, 27, 13, 29, 15, 31};
      return raw(ints(_mm512_permutex2var_epi32(even, raw(high_halves), odd)) >> shift);
    }
  };

  template <Rounding kRounding>
  class Narrower {
   public:
    TREFOIL_INLINE explicit Narrower(const Epilogue& epilogue) {
      const std::int32_t flip = epilogue.is_signed ? 128 : 0;
      zero_point_ = _mm512_set1_epi16(static_cast<std::int16_t>(epilogue.stage.zero_point + flip));
      min_ = _mm256_set1_epi8(static_cast<char>(epilogue.stage.min + flip));
      max_ = _mm256_set1_epi8(static_cast<char>(epilogue.stage.max + flip));
      flip_ = _mm256_set1_epi8(static_cast<char>(flip));
    }

    TREFOIL_INLINE void store(__m512i first, __m512i second, Byte* first_to, Byte* second_to) const {
      const __m256i bytes = narrow(first, second);
      write(first_to, _mm256_castsi256_si128(bytes));
      write(second_to, _mm256_extracti128_si256(bytes, 1));
    }
    TREFOIL_INLINE void store(__m512i only, Byte* to) const { write(to, _mm256_castsi256_si128(narrow(only, only))); }

   private:
    TREFOIL_INLINE __m256i narrow(__m512i first, __m512i second) const {
      __m512i shorts = _mm512_packs_epi32(first, second);
      if constexpr (kRounding != Rounding::Rectified) shorts = _mm512_adds_epi16(shorts, zero_point_);
      __m256i bytes = _mm512_castsi512_si256(across_quarters(_mm512_packus_epi16(shorts, shorts)));
      if constexpr (kRounding >= Rounding::Signed) bytes = _mm256_min_epu8(_mm256_max_epu8(bytes, min_), max_);
      return bytes ^ flip_;
    }

    __m512i zero_point_;
    __m256i min_;
    __m256i max_;
    __m256i flip_;
  };
};

}  // namespace
}  // namespace trefoil::simd

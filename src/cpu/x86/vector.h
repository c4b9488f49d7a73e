// The AVX2 twin of neon/vector.h, which documents the operations. It also uses FMA and F16C.
#pragma once

#include <immintrin.h>

#include "cpu/kernels/basics.h"

namespace trefoil::simd {
namespace {

/// One factor for all lanes, at either width.
template <class V, Rounding kRounding>
class LaneFactor {
 public:
  using Ints = typename V::Ints;

  explicit LaneFactor(Multiplier factor)
      : mantissa_(Ints{} + factor.mantissa),
        left_(Ints{} + greater(factor.exponent, 0)),
        right_(Ints{} + greater(-factor.exponent, 0)) {}
  TREFOIL_INLINE Ints operator()(Ints x) const { return V::template rescale<kRounding>(x, mantissa_, left_, right_); }

 private:
  Ints mantissa_;
  Ints left_;
  Ints right_;
};

struct Avx2 {
  static constexpr size_t kLanes = 8;
  using Ints = VectorOf<std::int32_t, 32>::Type;
  using Bytes = VectorOf<std::uint8_t, 32>::Type;
  using Octet = Ints;

  /// These cores do not wait for loads, and can make them part of a multiply.
  template <class Vector>
  TREFOIL_INLINE static Vector settled(Vector value) {
    return value;
  }

  TREFOIL_INLINE static Ints ints(__m256i value) { return reinterpret_cast<Ints>(value); }
  template <class Vector>
  TREFOIL_INLINE static __m256i raw(Vector value) {
    return reinterpret_cast<__m256i>(value);
  }
  TREFOIL_INLINE static __m128i load_8_bytes(const void* from) {
    return _mm_loadl_epi64(static_cast<const __m128i_u*>(from));
  }
  TREFOIL_INLINE static __m128i load_16_bytes(const void* from) {
    return _mm_loadu_si128(static_cast<const __m128i_u*>(from));
  }

  template <size_t kDistance, class Vector>
  TREFOIL_INLINE static Vector swapped(Vector x) {
    if constexpr (kDistance == 4) return reinterpret_cast<Vector>(_mm256_permute2x128_si256(raw(x), raw(x), 1));
    return reinterpret_cast<Vector>(_mm256_shuffle_epi32(raw(x), kDistance == 2 ? 0x4E : 0xB1));
  }

  TREFOIL_INLINE static bool any(Ints mask) { return _mm256_movemask_epi8(raw(mask)) != 0; }

  struct Floats {
    using Element = float;
    using Vector = VectorOf<float, 32>::Type;
    static constexpr size_t kLanes = 8;

    TREFOIL_INLINE static Vector load(const void* from) { return _mm256_loadu_ps(static_cast<const float*>(from)); }
    TREFOIL_INLINE static void store(void* to, Vector value) { _mm256_storeu_ps(static_cast<float*>(to), value); }
    TREFOIL_INLINE static Vector splat(float value) { return _mm256_set1_ps(value); }
    TREFOIL_INLINE static Vector multiply_add(Vector sum, Vector a, Vector b) { return _mm256_fmadd_ps(a, b, sum); }
    TREFOIL_INLINE static Vector max(Vector a, Vector b) { return _mm256_max_ps(a, b); }
    TREFOIL_INLINE static Vector maximum(Vector a, Vector b) { return _mm256_or_ps(_mm256_max_ps(b, a), nans(b)); }
    TREFOIL_INLINE static Vector minimum(Vector a, Vector b) { return _mm256_or_ps(_mm256_min_ps(b, a), nans(b)); }
    /// All ones, which is a NaN too, where `x` has one.
    TREFOIL_INLINE static Vector nans(Vector x) { return _mm256_cmp_ps(x, x, _CMP_UNORD_Q); }
    TREFOIL_INLINE static Vector square_root(Vector x) { return _mm256_sqrt_ps(x); }
    TREFOIL_INLINE static Vector round(Vector x) { return _mm256_round_ps(x, _MM_FROUND_NINT); }
    TREFOIL_INLINE static Vector floor(Vector x) { return _mm256_floor_ps(x); }
    TREFOIL_INLINE static Vector divide(Vector a, Vector b) { return a / b; }
    TREFOIL_INLINE static Vector clamp(Vector x, Vector lower, Vector upper) {
      return _mm256_min_ps(upper, _mm256_max_ps(lower, x));
    }
    template <bool kIsPinned = false>
    TREFOIL_INLINE static Vector prelu(Vector x, Vector slope) {
      return _mm256_blendv_ps(x, x * slope, x);
    }
  };

  struct StoredHalves : Floats {
    using Element = Half;
    TREFOIL_INLINE static Vector load(const void* from) {
      Vector floats = _mm256_cvtph_ps(load_16_bytes(from));
      // If Clang 14 knows that they were halves, it compares them as such, one at a time.
      asm("" : "+x"(floats));
      return floats;
    }
    TREFOIL_INLINE static void store(void* to, Vector value) {
      write(to, _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
    }
  };

  /// The instruction gives INT32_MIN for whatever does not fit.
  TREFOIL_INLINE static Ints truncate(Floats::Vector x) {
    return (ints(_mm256_cvttps_epi32(x)) ^ (x >= 0x1p31F)) & ~reinterpret_cast<Ints>(Floats::nans(x));
  }

  TREFOIL_INLINE static void sum_each(const Floats::Vector (&x)[4], float* to) {
    const __m256 halves = _mm256_hadd_ps(_mm256_hadd_ps(x[0], x[1]), _mm256_hadd_ps(x[2], x[3]));
    _mm_storeu_ps(to, _mm256_castps256_ps128(halves) + _mm256_extractf128_ps(halves, 1));
  }

  template <class T>
  TREFOIL_INLINE static Ints load(const void* from) {
    if constexpr (sizeof(T) == 2) return ints(_mm256_cvtepi16_epi32(load_16_bytes(from)));
    return ints(std::is_signed_v<T> ? _mm256_cvtepi8_epi32(load_8_bytes(from))
                                    : _mm256_cvtepu8_epi32(load_8_bytes(from)));
  }

  using Shorts = VectorOf<std::int16_t, 32>::Type;

  template <class T>
  TREFOIL_INLINE static Shorts load_shorts(const void* from) {
    const __m128i bytes = load_16_bytes(from);
    return reinterpret_cast<Shorts>(std::is_signed_v<T> ? _mm256_cvtepi8_epi16(bytes) : _mm256_cvtepu8_epi16(bytes));
  }

  template <class T>
  TREFOIL_INLINE static Shorts add_byte_pairs(Shorts sums, Bytes bytes) {
    const __m256i ones = _mm256_set1_epi8(1);
    return sums + reinterpret_cast<Shorts>(std::is_signed_v<T> ? _mm256_maddubs_epi16(ones, raw(bytes))
                                                               : _mm256_maddubs_epi16(raw(bytes), ones));
  }

  template <class T>
  TREFOIL_INLINE static void store(void* to, Ints value) {
    const __m128i shorts = _mm_packs_epi32(_mm256_castsi256_si128(raw(value)), _mm256_extracti128_si256(raw(value), 1));
    if constexpr (sizeof(T) == 2) return write(to, shorts);
    _mm_storel_epi64(static_cast<__m128i_u*>(to),
                     std::is_signed_v<T> ? _mm_packs_epi16(shorts, shorts) : _mm_packus_epi16(shorts, shorts));
  }

  template <class T>
  TREFOIL_INLINE static void load_block(const Byte* from, std::int32_t zero_point, Ints (&block)[4]) {
    TREFOIL_UNROLL
    for (size_t i = 0; i < 4; ++i) {
      block[i] = load<T>(from + i * kLanes * sizeof(T)) - (sizeof(T) == 1 ? zero_point : 0);
    }
  }

  // The packs work within 128-bit halves, so a permute puts their results back in order.
  template <class T>
  TREFOIL_INLINE static void store_block(Byte* to, const Ints (&block)[4], const OutputStage& stage) {
    using Stored = typename VectorOf<T, 32>::Type;
    const auto put = [&](Byte* at, __m256i value) {
      const Stored least = Stored{} + static_cast<T>(stage.min);
      const Stored most = Stored{} + static_cast<T>(stage.max);
      write(at, lesser(greater(reinterpret_cast<Stored>(value), least), most));
    };
    __m256i low = _mm256_packs_epi32(raw(block[0]), raw(block[1]));
    __m256i high = _mm256_packs_epi32(raw(block[2]), raw(block[3]));
    if constexpr (sizeof(T) == 2) {
      put(to, _mm256_permute4x64_epi64(low, 0xD8));
      put(to + 32, _mm256_permute4x64_epi64(high, 0xD8));
    } else {
      const __m256i zero_point = _mm256_set1_epi16(static_cast<std::int16_t>(stage.zero_point));
      low = _mm256_adds_epi16(low, zero_point);
      high = _mm256_adds_epi16(high, zero_point);
      const __m256i bytes = std::is_signed_v<T> ? _mm256_packs_epi16(low, high) : _mm256_packus_epi16(low, high);
      put(to, _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
    }
  }

  /// The lowest byte of each lane.
  TREFOIL_INLINE static void store_low_bytes(Byte* to, const Ints (&block)[4]) {
    const auto shorts = [&](size_t i) { return _mm256_packus_epi32(raw(block[i] & 255), raw(block[i + 1] & 255)); };
    const __m256i bytes = _mm256_packus_epi16(shorts(0), shorts(2));
    write(to, _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
  }

  TREFOIL_INLINE static void store_truths(Byte* to, const Ints (&masks)[4]) {
    const auto shorts = [&](size_t i) { return _mm256_packs_epi32(raw(masks[i]), raw(masks[i + 1])); };
    const __m256i bytes = _mm256_abs_epi8(_mm256_packs_epi16(shorts(0), shorts(2)));
    write(to, _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
  }

  TREFOIL_INLINE static void store_widened(Byte* to, Bytes bytes) {
    write(to, _mm256_cvtepi8_epi16(_mm256_castsi256_si128(raw(bytes))));
    write(to + 32, _mm256_cvtepi8_epi16(_mm256_extracti128_si256(raw(bytes), 1)));
  }

  /// Each lane gets one byte from each row. Blends gather the rows into both halves, since broadcasts are loads and
  /// shuffles are the scarcer kind of work.
  TREFOIL_INLINE static Ints interleave_bytes(const Byte* const (&rows)[4]) {
    const auto row = [&](size_t i) { return _mm256_set1_epi64x(read<std::int64_t>(rows[i])); };
    const __m256i all =
        _mm256_blend_epi32(_mm256_blend_epi32(row(0), row(1), 0xCC), _mm256_blend_epi32(row(2), row(3), 0xCC), 0xF0);
    const __m256i by_half = _mm256_permutevar8x32_epi32(all, _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7));
    const __m128i transpose = _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    return ints(_mm256_shuffle_epi8(by_half, _mm256_broadcastsi128_si256(transpose)));
  }

  TREFOIL_INLINE static Ints shift_left(Ints x, int count) {
    return ints(_mm256_sllv_epi32(raw(x), _mm256_set1_epi32(count)));
  }

  TREFOIL_INLINE static Ints wrapping_add(Ints a, Ints b) { return ints(_mm256_add_epi32(raw(a), raw(b))); }

  TREFOIL_INLINE static Ints saturating_add(Ints a, Ints b) {
    const Ints sum = wrapping_add(a, b);
    return ((a ^ sum) & (b ^ sum)) < 0 ? (a >> 31) ^ INT32_MAX : sum;
  }

  TREFOIL_INLINE static __m256i odd_lanes(Ints x) { return _mm256_shuffle_epi32(raw(x), 0xF5); }

  TREFOIL_INLINE static Ints high_product(Ints a, Ints b) {
    const __m256i half = _mm256_set1_epi64x(1 << 30);
    const __m256i even = _mm256_add_epi64(_mm256_mul_epi32(raw(a), raw(b)), half);
    const __m256i odd = _mm256_add_epi64(_mm256_mul_epi32(odd_lanes(a), odd_lanes(b)), half);
    return ints(_mm256_blend_epi32(_mm256_srli_epi64(even, 31), _mm256_add_epi64(odd, odd), 0xAA));
  }

  /// R(x) with a factor per lane.
  template <Rounding kRounding>
  TREFOIL_INLINE static Ints rescale(Ints x, Ints mantissa, Ints left, Ints right) {
    if constexpr (kRounding == Rounding::General) {
      const __m256i shifted = _mm256_sllv_epi32(raw(x), raw(left));
      x = ints(_mm256_srav_epi32(shifted, raw(left))) == x ? ints(shifted) : (x >> 31) ^ INT32_MAX;
    }
    const Ints product = high_product(x, mantissa);
    // Unsigned, a magnitude has a bit to spare for the half that rounds it.
    const __m256i half = _mm256_srli_epi32(_mm256_sllv_epi32(_mm256_set1_epi32(1), raw(right)), 1);
    const __m256i magnitude = kRounding == Rounding::Rectified ? raw(product) : _mm256_abs_epi32(raw(product));
    const __m256i rounded = _mm256_srlv_epi32(_mm256_add_epi32(magnitude, half), raw(right));
    return ints(kRounding == Rounding::Rectified ? rounded : _mm256_sign_epi32(rounded, raw(product)));
  }

  template <Rounding kRounding>
  using Factor = LaneFactor<Avx2, kRounding>;

  // Sixteen tables of sixteen. An index that is negative for a table reads zero from it, so each table holds the
  // difference from the one before, and the differences cancel up to the right one.
  class ByteTable {
   public:
    explicit ByteTable(const Byte* table) {
      for (size_t i = 0; i < 16; ++i) {
        const __m128i before = i % 8 > 0 ? load_16_bytes(table + 16 * i - 16) : __m128i{};
        differences_[i] = _mm256_broadcastsi128_si256(load_16_bytes(table + 16 * i) ^ before);
      }
    }

    TREFOIL_INLINE Bytes operator()(Bytes bytes) const {
      __m256i index = raw(bytes & std::uint8_t{0x7F});
      __m256i low{};
      __m256i high{};
      TREFOIL_UNROLL
      for (size_t i = 0; i < 8; ++i) {
        low ^= _mm256_shuffle_epi8(differences_[i], index);
        high ^= _mm256_shuffle_epi8(differences_[i + 8], index);
        index = _mm256_sub_epi8(index, _mm256_set1_epi8(16));
      }
      return reinterpret_cast<Bytes>(_mm256_blendv_epi8(low, high, raw(bytes)));
    }

   private:
    __m256i differences_[16];
  };

  TREFOIL_INLINE static Octet load_octet(const void* from) { return read<Octet>(from); }
  TREFOIL_INLINE static void store_octet(void* to, Octet sums) { write(to, sums); }
  TREFOIL_INLINE static Octet add(Octet sums, std::int32_t offset) { return wrapping_add(sums, Ints{} + offset); }

  /// Below 1/2, both of R's roundings fold into one 64-bit addition. Results come out with lanes 1 and 2, and 5 and 6,
  /// swapped, which the Narrower undoes for free.
  struct Requantizer {
    Ints mantissa;
    __m256i odd_mantissa;
    __m256i even_rounder;
    __m256i odd_rounder;
    Ints swapped_shift;
    Ints exponent;

    static constexpr RequantizerFormat format() { return {sizeof(Requantizer), pack, false}; }

    TREFOIL_INLINE static Requantizer load(const Byte* packed) {
      const auto part = [&](size_t i) { return read<__m256i>(packed + 32 * i); };
      return {ints(part(0)), part(1), part(2), part(3), ints(part(4)), ints(part(5))};
    }

    static void pack(const Multiplier* factors, Byte* packed) {
      Requantizer self{};
      for (size_t lane = 0; lane < 8; ++lane) {
        const int shift = greater(-factors[lane].exponent, 1);
        self.mantissa[lane] = factors[lane].mantissa;
        self.exponent[lane] = factors[lane].exponent;
        __m256i& rounders = lane % 2 == 0 ? self.even_rounder : self.odd_rounder;
        rounders[lane / 2] = (1LL << 30) + (1LL << (30 + shift));
        self.swapped_shift[(lane & 4) | (lane & 1) << 1 | (lane & 2) >> 1] = shift - 1;
      }
      self.odd_mantissa = odd_lanes(self.mantissa);
      write(packed, self);
    }

    template <Rounding kRounding>
    TREFOIL_INLINE __m256i apply(Octet sums) const {
      if constexpr (kRounding == Rounding::General) {
        const Ints result = rescale<kRounding>(sums, mantissa, greater(exponent, Ints{}), greater(-exponent, Ints{}));
        return _mm256_shuffle_epi32(raw(result), 0xD8);
      }
      const __m256i odd_sums = odd_lanes(sums);
      __m256i even = _mm256_add_epi64(_mm256_mul_epi32(raw(sums), raw(mantissa)), even_rounder);
      __m256i odd = _mm256_add_epi64(_mm256_mul_epi32(odd_sums, odd_mantissa), odd_rounder);
      if constexpr (kRounding != Rounding::Rectified) {
        const __m256i sign = _mm256_set1_epi64x(1LL << 31);
        even = _mm256_sub_epi64(even, raw(sums) & sign);
        odd = _mm256_sub_epi64(odd, odd_sums & sign);
      }
      const __m256 high_halves = _mm256_shuffle_ps(_mm256_castsi256_ps(even), _mm256_castsi256_ps(odd), 0xDD);
      return _mm256_srav_epi32(_mm256_castps_si256(high_halves), raw(swapped_shift));
    }
  };

  template <Rounding kRounding>
  class Narrower {
   public:
    TREFOIL_INLINE explicit Narrower(const Epilogue& epilogue) {
      const std::int32_t flip = epilogue.is_signed ? 128 : 0;
      zero_point_ = _mm256_set1_epi16(static_cast<std::int16_t>(epilogue.stage.zero_point + flip));
      min_ = _mm_set1_epi8(static_cast<char>(epilogue.stage.min + flip));
      max_ = _mm_set1_epi8(static_cast<char>(epilogue.stage.max + flip));
      flip_ = _mm_set1_epi8(static_cast<char>(flip));
    }

    TREFOIL_INLINE void store(__m256i first, __m256i second, Byte* first_to, Byte* second_to) const {
      const __m128i bytes = narrow(first, second);
      _mm_storel_epi64(reinterpret_cast<__m128i_u*>(first_to), bytes);
      _mm_storeh_pi(reinterpret_cast<__m64*>(second_to), _mm_castsi128_ps(bytes));
    }
    TREFOIL_INLINE void store(__m256i only, Byte* to) const {
      _mm_storel_epi64(reinterpret_cast<__m128i_u*>(to), narrow(only, only));
    }

   private:
    TREFOIL_INLINE __m128i narrow(__m256i first, __m256i second) const {
      __m256i shorts = _mm256_packs_epi32(first, second);
      if constexpr (kRounding != Rounding::Rectified) shorts = _mm256_adds_epi16(shorts, zero_point_);
      __m128i bytes = _mm_packus_epi16(_mm256_castsi256_si128(shorts), _mm256_extracti128_si256(shorts, 1));
      if constexpr (kRounding >= Rounding::Signed) bytes = _mm_min_epu8(_mm_max_epu8(bytes, min_), max_);
      return _mm_shuffle_epi8(bytes, _mm_setr_epi8(0, 2, 1, 3, 8, 10, 9, 11, 4, 6, 5, 7, 12, 14, 13, 15)) ^ flip_;
    }

    __m256i zero_point_;
    __m128i min_;
    __m128i max_;
    __m128i flip_;
  };

  /// sum += the products of neighbouring int16 lanes, in pairs. The empty asm stops the compiler from regrouping the
  /// additions, which would keep every product alive at once.
  TREFOIL_INLINE static void multiply_add_pairs(Octet& sum, __m256i a, __m256i b) {
    sum = wrapping_add(sum, ints(_mm256_madd_epi16(a, b)));
    asm("" : "+x"(sum));
  }
};

}  // namespace
}  // namespace trefoil::simd

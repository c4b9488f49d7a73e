// From the sums of int16 x int8 to their results, in vectors.
//
// The specification multiplies a 48-bit sum by a 15-bit mantissa, and neither NEON nor AVX2 multiplies 64-bit lanes.
// Doubles give the same bytes: a product that does not fit in their 53 bits is one that saturates int16 anyway.
#pragma once

#ifdef __x86_64__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "cpu/kernels/basics.h"

namespace trefoil::simd {
namespace {

/// Raised by this, results are not negative, so converting them to integers rounds down.
inline constexpr std::int32_t kWideLift = 32768;

// GCC takes its generic conversions between vectors of different sizes apart, so x86 names the instructions.
#ifdef __x86_64__
using Doubles = VectorOf<double, 32>::Type;

TREFOIL_INLINE Doubles doubles_at(const std::int32_t* sums) { return _mm256_cvtepi32_pd(read<__m128i>(sums)); }

TREFOIL_INLINE void store_lowered(const Doubles (&raised)[2], Byte* to) {
  const __m128i shorts = _mm_packus_epi32(_mm256_cvttpd_epi32(raised[0]), _mm256_cvttpd_epi32(raised[1]));
  write(to, shorts ^ _mm_set1_epi16(-kWideLift));
}
#else
using Doubles = VectorOf<double, 16>::Type;
using IntPair = VectorOf<std::int32_t, 8>::Type;

TREFOIL_INLINE Doubles doubles_at(const std::int32_t* sums) {
  return __builtin_convertvector(read<IntPair>(sums), Doubles);
}

TREFOIL_INLINE void store_lowered(const Doubles (&raised)[4], Byte* to) {
  std::int32_t results[8];
  TREFOIL_UNROLL
  for (size_t i = 0; i < 4; ++i) write(results + 2 * i, __builtin_convertvector(raised[i], IntPair));
  TREFOIL_UNROLL
  for (size_t i = 0; i < 8; i += 4) {
    const auto four = read<VectorOf<std::int32_t, 16>::Type>(results + i) - kWideLift;
    write(to + 2 * i, __builtin_convertvector(four, VectorOf<std::int16_t, 8>::Type));
  }
}
#endif

TREFOIL_INLINE Doubles clamped(Doubles values, Doubles least, Doubles most) {
#ifdef __aarch64__
  // Comparing and selecting takes twice as many instructions. Compilers keep it for the sake of NaN, which sums never
  // are.
  return vminq_f64(vmaxq_f64(values, least), most);
#else
  return lesser(greater(values, least), most);
#endif
}

inline constexpr size_t kDoubleLanes = sizeof(Doubles) / sizeof(double);

/// Adds int32 sums to totals that cannot overflow.
TREFOIL_INLINE void add_to_totals(const std::int32_t* sums, double* totals, size_t count) {
  for (size_t i = 0; i < count; i += kDoubleLanes) write(totals + i, read<Doubles>(totals + i) + doubles_at(sums + i));
}

class WideStage {
 public:
  TREFOIL_INLINE explicit WideStage(const OutputStage& stage)
      : stage_(stage),
        offset_(Doubles{} + (stage.zero_point + kWideLift + 0.5)),
        least_(Doubles{} + static_cast<double>(stage.min + kWideLift)),
        most_(Doubles{} + static_cast<double>(stage.max + kWideLift)) {}

  /// For eight sums. Unless `earlier` is null, it has the totals of their earlier parts.
  TREFOIL_INLINE void finish(const std::int32_t* sums, const double* earlier, const WideOctet& octet,
                             Byte* output) const {
    constexpr size_t kVectors = 8 / kDoubleLanes;
    Doubles values[kVectors];
    TREFOIL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) values[v] = doubles_at(sums + v * kDoubleLanes);
    if (earlier != nullptr) {
      TREFOIL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) values[v] += read<Doubles>(earlier + v * kDoubleLanes);
    }
    if (__builtin_expect(!octet.suits_doubles, 0)) {
      double totals[8];
      TREFOIL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) write(totals + v * kDoubleLanes, values[v]);
      return finish_one_by_one(totals, octet, stage_, output);
    }
    TREFOIL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) {
      const Doubles biased = values[v] + read<Doubles>(octet.biases + v * kDoubleLanes);
      values[v] = clamped(biased * read<Doubles>(octet.factors + v * kDoubleLanes) + offset_, least_, most_);
    }
    store_lowered(values, output);
  }

 private:
  const OutputStage& stage_;
  Doubles offset_;
  Doubles least_;
  Doubles most_;
};

}  // namespace
}  // namespace trefoil::simd

// Float products whose weights are held in 16 bits, which lose nothing. cpu/narrow_panels.h says when.
#pragma once

#include "cpu/x86/products.h"

namespace trefoil::simd {
namespace {

struct HalfFormat {
  TREFOIL_INLINE static __m128i narrow(__m256 floats) { return _mm256_cvtps_ph(floats, _MM_FROUND_TO_ZERO); }
  TREFOIL_INLINE static __m256 widen(__m128i halves) { return _mm256_cvtph_ps(halves); }
#ifdef __AVX512F__
  TREFOIL_INLINE static __m512 widen(__m256i halves) { return _mm512_cvtph_ps(halves); }
#endif
};

struct Bfloat16Format {
  TREFOIL_INLINE static __m128i narrow(__m256 floats) {
    const __m256i upper = _mm256_srli_epi32(_mm256_castps_si256(floats), 16);
    return _mm_packus_epi32(_mm256_castsi256_si128(upper), _mm256_extracti128_si256(upper, 1));
  }
  TREFOIL_INLINE static __m256 widen(__m128i upper) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(upper), 16));
  }
#ifdef __AVX512F__
  TREFOIL_INLINE static __m512 widen(__m256i upper) {
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(upper), 16));
  }
#endif
};

template <class Format>
bool holds_exactly(const Byte* floats, size_t count) {
  __m256 changed{};
  for (size_t i = 0; i < count; i += 8) {
    const auto eight = read<__m256>(floats + i * sizeof(float));
    changed = _mm256_or_ps(changed, _mm256_xor_ps(eight, Format::widen(Format::narrow(eight))));
  }
  return _mm256_testz_si256(_mm256_castps_si256(changed), _mm256_castps_si256(changed)) != 0;
}

template <class Format>
void narrow_floats(const Byte* floats, size_t count, Byte* to) {
  for (size_t i = 0; i < count; i += 8) write(to + 2 * i, Format::narrow(read<__m256>(floats + i * sizeof(float))));
}

/// `Wide` is the product for the same weights as floats.
template <class Wide, class Format>
struct NarrowProduct : Broadcasting<NarrowProduct<Wide, Format>> {
  using Real = typename Wide::Real;
  using Sum = typename Wide::Sum;
  using Operand = float;
  using Weight = std::uint16_t;
  static constexpr size_t kWidth = Wide::kWidth, kGroup = 1;
  static constexpr bool kMasksColumns = Wide::kMasksColumns;

  TREFOIL_INLINE static Sum load_row(const Byte* from) { return Wide::load_row(from); }
  TREFOIL_INLINE static Sum load_weights(const Byte* from) {
    return Format::widen(read<typename VectorOf<long long, sizeof(Sum) / 2>::Type>(from));
  }
  TREFOIL_INLINE static void multiply_add(Sum& sum, Sum row, Sum weights) { Wide::multiply_add(sum, row, weights); }
};

template <class Wide, size_t kRows, size_t kVectors, class... Formats>
constexpr NarrowGemm kNarrowGemms[kNarrowFormats] = {
    {holds_exactly<Formats>, narrow_floats<Formats>, gemm<RealTile<NarrowProduct<Wide, Formats>, kRows, kVectors>>}...};

/// A float kernel, with its twins for both formats.
template <class Product, size_t kRows, size_t kVectors>
constexpr GemmKernel narrowing_gemm(const char* name, float macs_per_cycle) {
  GemmKernel kernel = gemm_kernel<RealTile<Product, kRows, kVectors>>(name, macs_per_cycle);
  kernel.narrow = kNarrowGemms<Product, kRows, kVectors, HalfFormat, Bfloat16Format>;
  return kernel;
}

}  // namespace
}  // namespace trefoil::simd

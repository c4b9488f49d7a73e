#include "cpu/kernels/depthwise.h"
#include "cpu/kernels/families.h"
#include "cpu/x86/vnni.h"

namespace trefoil::simd {
namespace {

/// Four rows with each channel's bytes together, as in neon/depthwise_dot.cpp.
struct QuadColumn : Quads {
  using V = Avx2;
  using Element = std::int8_t;
  using Weight = std::int8_t;
  static constexpr size_t kBlock = 8, kGroup = 4;

  // Blends gather the rows into both halves, since broadcasts are loads and shuffles are the scarcer kind of work.
  TREFOIL_INLINE static __m256i load(const Byte* const (&rows)[4]) {
    const auto row = [&](size_t i) { return _mm256_set1_epi64x(read<std::int64_t>(rows[i])); };
    const __m256i all =
        _mm256_blend_epi32(_mm256_blend_epi32(row(0), row(1), 0xCC), _mm256_blend_epi32(row(2), row(3), 0xCC), 0xF0);
    const __m256i by_half = _mm256_permutevar8x32_epi32(all, _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7));
    const __m128i transpose = _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    return raised(_mm256_shuffle_epi8(by_half, _mm256_broadcastsi128_si256(transpose)));
  }
  TREFOIL_INLINE static __m256i load_weights(const Byte* from) { return read<__m256i>(from); }
};

template <class Walk>
constexpr DepthwiseKernel byte_kernel(const char* name, float macs_per_cycle) {
  DepthwiseKernel kernel = depthwise_kernel<Walk>(name, macs_per_cycle);
  kernel.input_offset = Quads::kInputOffset;
  return kernel;
}

constexpr DepthwiseKernel kKernels[] = {
    byte_kernel<SlidingWalk<QuadColumn, 3, 1, 2, true>>("avx512_s8_depthwise_3x3s1", 18),
    byte_kernel<SlidingWalk<QuadColumn, 3, 2, 2, true>>("avx512_s8_depthwise_3x3s2", 18),
    byte_kernel<SlidingWalk<QuadColumn, 5, 1, 2, false>>("avx512_s8_depthwise_5x5s1", 18),
    byte_kernel<SlidingWalk<QuadColumn, 5, 2, 2, false>>("avx512_s8_depthwise_5x5s2", 18),
};

}  // namespace

constexpr Family<DepthwiseKernel> kVnniDepthwise = family_of<kKernels>();

}  // namespace trefoil::simd

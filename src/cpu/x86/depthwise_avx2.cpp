#include "cpu/kernels/depthwise.h"
#include "cpu/kernels/families.h"
#include "cpu/x86/vector.h"

namespace trefoil::simd {
namespace {

/// Two rows as int16 pairs, for VPMADDWD.
template <class T>
struct PairColumn {
  using V = Avx2;
  using Element = T;
  using Weight = std::int16_t;
  using Sum = V::Octet;
  static constexpr size_t kBlock = 8, kGroup = 2;

  TREFOIL_INLINE static __m256i load(const Byte* const (&rows)[2]) {
    if constexpr (sizeof(T) == 2) {
      const __m128i upper = V::load_16_bytes(rows[0]);
      const __m128i lower = V::load_16_bytes(rows[1]);
      return _mm256_setr_m128i(_mm_unpacklo_epi16(upper, lower), _mm_unpackhi_epi16(upper, lower));
    } else {
      const __m128i pairs = _mm_unpacklo_epi8(V::load_8_bytes(rows[0]), V::load_8_bytes(rows[1]));
      return std::is_signed_v<T> ? _mm256_cvtepi8_epi16(pairs) : _mm256_cvtepu8_epi16(pairs);
    }
  }
  TREFOIL_INLINE static __m256i load_weights(const Byte* from) { return read<__m256i>(from); }
  TREFOIL_INLINE static void multiply_add(Sum& sum, __m256i column, __m256i weights) {
    V::multiply_add_pairs(sum, column, weights);
  }
};

using F32 = RealColumn<Avx2>;
using S8 = PairColumn<std::int8_t>;
using U8 = PairColumn<std::uint8_t>;
using S16 = PairColumn<std::int16_t>;

constexpr DepthwiseKernel kKernels[] = {
    depthwise_kernel<SlidingWalk<F32, 3, 1, 2, true>>("avx2_f32_depthwise_3x3s1", 12),
    depthwise_kernel<SlidingWalk<F32, 3, 2, 2, true>>("avx2_f32_depthwise_3x3s2", 12),
    depthwise_kernel<SlidingWalk<F32, 5, 1, 2, false>>("avx2_f32_depthwise_5x5s1", 12),
    depthwise_kernel<SlidingWalk<F32, 5, 2, 2, false>>("avx2_f32_depthwise_5x5s2", 12),
    depthwise_kernel<SlidingWalk<F32, 7, 1, 1, false>>("avx2_f32_depthwise_7x7s1", 12),
    depthwise_kernel<GeneralWalk<F32>>("avx2_f32_depthwise", 5),
    depthwise_kernel<SlidingWalk<S8, 3, 1, 2, false>>("avx2_s8_depthwise_3x3s1", 12),
    depthwise_kernel<SlidingWalk<S8, 3, 2, 2, false>>("avx2_s8_depthwise_3x3s2", 12),
    depthwise_kernel<SlidingWalk<S8, 5, 1, 2, false>>("avx2_s8_depthwise_5x5s1", 12),
    depthwise_kernel<SlidingWalk<S8, 5, 2, 2, false>>("avx2_s8_depthwise_5x5s2", 12),
    depthwise_kernel<SlidingWalk<S8, 7, 1, 1, false>>("avx2_s8_depthwise_7x7s1", 12),
    depthwise_kernel<GeneralWalk<S8>>("avx2_s8_depthwise", 5),
    depthwise_kernel<SlidingWalk<U8, 3, 1, 2, false>>("avx2_u8_depthwise_3x3s1", 12),
    depthwise_kernel<SlidingWalk<U8, 3, 2, 2, false>>("avx2_u8_depthwise_3x3s2", 12),
    depthwise_kernel<GeneralWalk<U8>>("avx2_u8_depthwise", 5),
    depthwise_kernel<SlidingWalk<S16, 3, 1, 2, false>>("avx2_i16_depthwise_3x3s1", 10),
    depthwise_kernel<SlidingWalk<S16, 3, 2, 2, false>>("avx2_i16_depthwise_3x3s2", 10),
    depthwise_kernel<SlidingWalk<S16, 5, 1, 2, false>>("avx2_i16_depthwise_5x5s1", 10),
    depthwise_kernel<GeneralWalk<S16>>("avx2_i16_depthwise", 5),
};

}  // namespace

constexpr Family<DepthwiseKernel> kDepthwise = family_of<kKernels>();

}  // namespace trefoil::simd

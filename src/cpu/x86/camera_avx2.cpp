#include "cpu/kernels/camera.h"
#include "cpu/kernels/families.h"
#include "cpu/x86/vector.h"

namespace trefoil::simd {
namespace {

struct CameraAvx2 : Avx2 {
  // Broadcasts are loads, and blends run on any port. A gather instruction is slower on most processors.
  template <class T>
  TREFOIL_INLINE static Ints gather_words(const T* base, const std::int32_t* offsets) {
    const auto word = [&](size_t lane) { return _mm256_set1_epi32(read<std::int32_t>(base + offsets[lane])); };
    const auto two = [&](size_t lane) { return _mm256_blend_epi32(word(lane), word(lane + 1), 0xAA); };
    const auto four = [&](size_t lane) { return _mm256_blend_epi32(two(lane), two(lane + 2), 0xCC); };
    return ints(_mm256_blend_epi32(four(0), four(4), 0xF0));
  }

  TREFOIL_INLINE static Ints shuffle_words(const std::int16_t* base, const std::int32_t* offsets, Ints places) {
    const __m256i windows = _mm256_set_m128i(load_16_bytes(base + offsets[4]), load_16_bytes(base + offsets[0]));
    return ints(_mm256_shuffle_epi8(windows, raw(places)));
  }

  TREFOIL_INLINE static Ints pair_products(Ints a, Ints b) { return ints(_mm256_madd_epi16(raw(a), raw(b))); }

  // Unpacking works within 128-bit halves, so the columns are out of order until they are stored.
  class ColumnSums {
   public:
    static constexpr size_t kColumns = 32;

    TREFOIL_INLINE void add(const std::uint8_t* upper, std::int32_t upper_weight, const std::uint8_t* lower,
                            std::int32_t lower_weight) {
      const __m256i weights = _mm256_set1_epi32(upper_weight | lower_weight << 16);
      const __m256i pairs[] = {_mm256_unpacklo_epi8(read<__m256i>(upper), read<__m256i>(lower)),
                               _mm256_unpackhi_epi8(read<__m256i>(upper), read<__m256i>(lower))};
      TREFOIL_UNROLL
      for (size_t i = 0; i < 2; ++i) {
        sums_[2 * i] += ints(_mm256_madd_epi16(_mm256_unpacklo_epi8(pairs[i], __m256i{}), weights));
        sums_[2 * i + 1] += ints(_mm256_madd_epi16(_mm256_unpackhi_epi8(pairs[i], __m256i{}), weights));
      }
    }

    TREFOIL_INLINE void store(std::int16_t* to) const {
      const auto rounded = [&](size_t i) {
        return raw(Camera<CameraAvx2>::without_bits<kTapBits - kSampleBits>(sums_[i]));
      };
      const __m256i low = _mm256_packs_epi32(rounded(0), rounded(1));
      const __m256i high = _mm256_packs_epi32(rounded(2), rounded(3));
      write(to, _mm256_permute2x128_si256(low, high, 0x20));
      write(to + 16, _mm256_permute2x128_si256(low, high, 0x31));
    }

   private:
    Ints sums_[4] = {};
  };
};

constexpr CameraKernels kKernels[] = {Camera<CameraAvx2>::kernels("avx2_camera")};

}  // namespace

constexpr Family<CameraKernels> kCamera = kKernels;

}  // namespace trefoil::simd

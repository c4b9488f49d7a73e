#include "cpu/kernels/attention.h"
#include "cpu/kernels/families.h"
#include "cpu/kernels/low_bit.h"
#include "cpu/x86/vector.h"

namespace trefoil::simd {
namespace {

struct ByteProducts {
  using Real = Avx2::Floats;
  static constexpr size_t kVectors = 2, kRows = 4;
  static constexpr float kGain = 1;
  struct Row {
    __m256i first, second;
  };

  template <class T>
  TREFOIL_INLINE static Avx2::Ints load(const Byte* from) {
    return Avx2::load<T>(from);
  }
  TREFOIL_INLINE static Row load_row(const std::int8_t* from) {
    return {_mm256_set1_epi32(read<std::int32_t>(from)), _mm256_set1_epi32(read<std::int32_t>(from + 4))};
  }
  TREFOIL_INLINE static __m256i widened_pairs(__m256i shorts) {
    return _mm256_madd_epi16(shorts, _mm256_set1_epi16(1));
  }
};

// Nibbles stay unsigned, as VPMADDUBSW wants one side to be. A lane gets 16 products of up to 15 * 127 from a chunk,
// which fit in 16 bits, so they are widened only once.
struct Int4Product : ByteProducts {
  static constexpr int kBits = 4;
  static constexpr bool kIsSigned = false;
  using Partial = Avx2::Ints;
  using Weights = Row;

  TREFOIL_INLINE static Weights load_weights(const Byte* from) {
    const auto both = read<__m256i>(from);
    const __m256i nibble = _mm256_set1_epi8(15);
    return {both & nibble, _mm256_srli_epi16(both, 4) & nibble};
  }
  TREFOIL_INLINE static void multiply_add(Partial& sum, Row row, Weights weights) {
    const __m256i products = _mm256_add_epi16(_mm256_maddubs_epi16(weights.first, row.first),
                                              _mm256_maddubs_epi16(weights.second, row.second));
    sum = Avx2::ints(_mm256_add_epi16(Avx2::raw(sum), products));
    asm("" : "+x"(sum));  // as in Avx2::multiply_add_pairs
  }
  TREFOIL_INLINE static Avx2::Ints finish(Partial sum) { return Avx2::ints(widened_pairs(Avx2::raw(sum))); }
};

// Two products of an unsigned byte would saturate. So the weights give their magnitudes, and the inputs take their
// signs.
struct Int8Product : ByteProducts {
  static constexpr int kBits = 8;
  static constexpr bool kIsSigned = true;
  using Partial = Avx2::Ints;
  struct Weights {
    Row signs, magnitudes;
  };

  TREFOIL_INLINE static Weights load_weights(const Byte* from) {
    const Row both{read<__m256i>(from), read<__m256i>(from + kVectors * sizeof(__m256i))};
    return {both, {_mm256_abs_epi8(both.first), _mm256_abs_epi8(both.second)}};
  }
  TREFOIL_INLINE static void multiply_add(Partial& sum, Row row, const Weights& weights) {
    const __m256i ones = _mm256_set1_epi16(1);
    const __m256i first = _mm256_sign_epi8(row.first, weights.signs.first);
    Avx2::multiply_add_pairs(sum, _mm256_maddubs_epi16(weights.magnitudes.first, first), ones);
    const __m256i second = _mm256_sign_epi8(row.second, weights.signs.second);
    Avx2::multiply_add_pairs(sum, _mm256_maddubs_epi16(weights.magnitudes.second, second), ones);
  }
  TREFOIL_INLINE static Avx2::Ints finish(Partial sum) { return sum; }
};

constexpr LowBitKernel kLowBitKernels[] = {
    low_bit_kernel<Avx2, Int4Product>("avx2_int4_gemm_4x16"),
    low_bit_kernel<Avx2, Int8Product>("avx2_int8_gemm_4x16"),
};
constexpr AttentionKernel kAttentionKernels[] = {attention_kernel<Avx2>("avx2_f32_attention")};

}  // namespace

constexpr Family<LowBitKernel> kLowBit = family_of<kLowBitKernels>();
constexpr Family<AttentionKernel> kAttention = family_of<kAttentionKernels>();

}  // namespace trefoil::simd

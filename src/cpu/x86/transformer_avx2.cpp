#include "cpu/kernels/attention.h"
#include "cpu/kernels/families.h"
#include "cpu/kernels/linear_attention.h"
#include "cpu/kernels/low_bit.h"
#include "cpu/x86/vector.h"

namespace trefoil::simd {
namespace {

/// Four depths each.
struct Row {
  __m256i first, second;
};

template <class Product>
struct ByteProducts : StepByStep<Product> {
  using Real = Avx2::Floats;
  using Partial = Avx2::Ints;
  static constexpr size_t kVectors = 2, kRows = 4;

  template <class T>
  TREFOIL_INLINE static Avx2::Ints load(const Byte* from) {
    return Avx2::load<T>(from);
  }
  TREFOIL_INLINE static Avx2::Ints start(const QuantizedChunk& /*chunk*/) { return Avx2::Ints{}; }
  TREFOIL_INLINE static Row load_row(const std::int8_t* from) {
    return {_mm256_set1_epi32(read<std::int32_t>(from)), _mm256_set1_epi32(read<std::int32_t>(from + 4))};
  }
};

/// For unsigned weights, which VPMADDUBSW wants one side to be, when a whole chunk can be summed in 16 bits.
template <class Product>
struct ShortSums : ByteProducts<Product> {
  static constexpr bool kIsSigned = false;
  using Weights = Row;

  TREFOIL_INLINE static void multiply_add(Avx2::Ints& sum, Row row, Weights weights) {
    const __m256i products = _mm256_add_epi16(_mm256_maddubs_epi16(weights.first, row.first),
                                              _mm256_maddubs_epi16(weights.second, row.second));
    sum = Avx2::ints(_mm256_add_epi16(Avx2::raw(sum), products));
    asm("" : "+x"(sum));  // as in Avx2::multiply_add_pairs
  }
  TREFOIL_INLINE static Avx2::Ints finish(Avx2::Ints sum) {
    return Avx2::ints(_mm256_madd_epi16(Avx2::raw(sum), _mm256_set1_epi16(1)));
  }
};

// A sum gets 16 products of up to 15 * 127.
struct Int4Product : ShortSums<Int4Product> {
  static constexpr int kBits = 4;
  static constexpr bool kIsCentred = false, kOutrunsMemory = true;

  TREFOIL_INLINE static Weights load_weights(const Byte* from) {
    const auto both = read<__m256i>(from);
    const __m256i nibble = _mm256_set1_epi8(15);
    return {both & nibble, _mm256_srli_epi16(both, 4) & nibble};
  }
};

// Two products of an unsigned byte would saturate. So the weights give their magnitudes, and the inputs take their
// signs.
struct Int8Product : ByteProducts<Int8Product> {
  static constexpr int kBits = 8;
  static constexpr bool kIsSigned = true, kIsCentred = true;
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

// Bytes at the speed of nibbles, with less than half of Int8Product's multiplies. Inputs of 7 bits cannot saturate
// VPMADDUBSW. The sums do overflow 16 bits, but they start at -128 times the sum of their inputs, and so end at what
// signed weights would give. By the Cauchy-Schwarz inequality that is at most the norm of those weights times the norm
// of the inputs. The packer measures the first, and `quantize` holds the second low enough for the sum to fit.
struct CoarseInt8Product : ShortSums<CoarseInt8Product> {
  static constexpr int kBits = 8;
  static constexpr bool kIsCentred = true, kHasOneBlock = true;

  TREFOIL_INLINE static Partial start(const QuantizedChunk& chunk) {
    return Partial{} + read<std::int32_t>(chunk.prepared);
  }
  TREFOIL_INLINE static Weights load_weights(const Byte* from) {
    return {read<__m256i>(from), read<__m256i>(from + kVectors * sizeof(__m256i))};
  }

  static void quantize(const QuantizingTask& shared_task) {
    using Steps = Quantizer<Avx2>;
    using Vector = Real::Vector;
    // Leaves in each lane the total of those that belong to the same sum.
    const auto by_sum = [](Vector x) {
      x += Avx2::swapped<4>(x);
      return x + Avx2::swapped<1>(x);
    };
    const QuantizingTask task = shared_task;
    Steps::ForEachChunk scales = {}, factors, squares = {};
    Steps::find_largest(task, scales);
    for (size_t i = 0; i < task.count; i += Real::kLanes)
      Real::store(factors + i, Steps::inverse(Real::load(scales + i)));
    for (size_t i = 0; i < task.count; ++i) {
      Vector sums{};
      TREFOIL_UNROLL
      for (size_t v = 0; v < Steps::kVectors; ++v) {
        const Vector x = Real::load(task.input + i * kChunk + v * Real::kLanes) * factors[i];
        sums = Real::multiply_add(sums, x, x);
      }
      sums = by_sum(sums);
      squares[i] = greater(sums, Avx2::swapped<2>(sums))[0];
    }
    for (size_t i = 0; i < task.count; i += Real::kLanes) {
      const Vector norm = _mm256_sqrt_ps(Real::load(squares + i));
      const Vector scale = Real::load(scales + i) / _mm256_floor_ps(lesser(Real::splat(63), task.norm_limit / norm));
      Real::store(scales + i, scale);
      Real::store(factors + i, Steps::inverse(scale));
    }
    for (size_t i = 0; i < task.count; ++i) {
      const Vector sums = by_sum(Steps::round(task, i, scales[i], factors[i]));
      QuantizedChunk& chunk = *task.chunks[i];
      chunk.negated_sum = (sums + Avx2::swapped<2>(sums))[0];
      const __m128i starts = _mm_cvttps_epi32(_mm256_castps256_ps128(sums * 128));
      write(chunk.prepared, _mm_cvtsi128_si32(_mm_shuffle_epi8(starts, _mm_set1_epi32(0x09080100))));
    }
  }
};

constexpr LowBitKernel kCoarseKernel = [] {
  LowBitKernel kernel = low_bit_kernel<Avx2, CoarseInt8Product>("avx2_coarse_int8_gemm_4x16");
  kernel.quantize = CoarseInt8Product::quantize;
  kernel.is_coarse = true;
  return kernel;
}();
constexpr LowBitKernel kLowBitKernels[] = {
    low_bit_kernel<Avx2, Int4Product>("avx2_int4_gemm_4x16"),
    low_bit_kernel<Avx2, Int8Product>("avx2_int8_gemm_4x16", &kCoarseKernel),
};
constexpr AttentionKernel kAttentionKernels[] = {attention_kernel<Avx2>("avx2_f32_attention"),
                                                 half_attention_kernel<Avx2>("avx2_f16_cache_attention")};
constexpr LinearAttentionKernel kLinearAttentionKernels[] = {
    linear_attention_kernel<Avx2::Floats, 4>("avx2_f32_linear_attention")};

}  // namespace

constexpr Family<LowBitKernel> kLowBit = family_of<kLowBitKernels>();
constexpr Family<AttentionKernel> kAttention = family_of<kAttentionKernels>();
constexpr Family<LinearAttentionKernel> kLinearAttention = family_of<kLinearAttentionKernels>();

}  // namespace trefoil::simd

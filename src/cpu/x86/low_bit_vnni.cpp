#include "cpu/kernels/families.h"
#include "cpu/kernels/low_bit.h"
#include "cpu/x86/avx512.h"
#include "cpu/x86/vnni.h"

namespace trefoil::simd {
namespace {

// VPDPBUSD takes the weights as the unsigned side, and never saturates. Each sum starts at what takes half their range
// off again, which costs a load where doing so afterwards would cost a multiply.
template <int kWeightBits, bool kOneBlock = false>
struct WideQuadProduct : StepByStep<WideQuadProduct<kWeightBits, kOneBlock>> {
  using Real = Avx512::Floats;
  using Ints = VectorOf<std::int32_t, 64>::Type;
  using Partial = Ints;
  struct Weights {
    Ints first, second;
  };
  // The integer sums of a chunk and the float sums of the tile take 24 of the 32 registers.
  static constexpr size_t kVectors = 2, kRows = 6;
  static constexpr int kBits = kWeightBits;
  static constexpr bool kIsSigned = false, kIsCentred = true, kHasOneBlock = kOneBlock, kOutrunsMemory = kBits == 4;
  // At this speed the first-level cache cannot wait for enough lines at once, and the second can.
  static constexpr size_t kPrefetchDistance = 8192;
  static constexpr int kPrefetchLocality = 2;
  static constexpr bool kPrefetchesPanels = true;

  template <class T>
  TREFOIL_INLINE static Ints load(const Byte* from) {
    return Avx512::load<T>(from);
  }
  TREFOIL_INLINE static Partial start(const QuantizedChunk& chunk) {
    return Partial{} + read<std::int32_t>(chunk.prepared);
  }
  TREFOIL_INLINE static Weights load_row(const std::int8_t* from) {
    return {Ints{} + read<std::int32_t>(from), Ints{} + read<std::int32_t>(from + 4)};
  }
  TREFOIL_INLINE static Weights load_weights(const Byte* from) {
    const auto first = read<Ints>(from);
    if constexpr (kBits == 8) return {first, read<Ints>(from + kVectors * sizeof(Ints))};
    return {first & 0x0F0F0F0F, first >> 4 & 0x0F0F0F0F};
  }
  TREFOIL_INLINE static void multiply_add(Partial& sum, const Weights& row, const Weights& weights) {
    sum = vpdpbusd(vpdpbusd(sum, weights.first, row.first), weights.second, row.second);
  }
  TREFOIL_INLINE static Ints finish(Partial sum) { return sum; }
};

/// Gives what Quantizer does, and the start of each sum too. A task's chunks fill one vector, so their horizontal steps
/// are taken together.
template <int kWeightBits>
struct WideQuantizer {
  using Steps = Quantizer<Avx512>;
  using Real = Avx512::Floats;
  using Vector = Real::Vector;
  using Ints = Avx512::Ints;
  static constexpr size_t kLanes = Avx512::kLanes;
  static_assert(kMostChunksAtOnce == kLanes && kChunk == 2 * kLanes);

  /// Lane i of the result combines all the lanes of `vector_of(i)`, for i below `count`.
  template <size_t kFirst = 0, size_t kCount = kLanes, class VectorOfChunk, class Combine>
  TREFOIL_INLINE static Ints reduce_each(size_t count, const VectorOfChunk& vector_of, const Combine& combine) {
    if (kFirst >= count) return Ints{};
    if constexpr (kCount == 1) {
      return vector_of(kFirst);
    } else {
      return Avx512::by_pairs(reduce_each<kFirst, kCount / 2>(count, vector_of, combine),
                              reduce_each<kFirst + kCount / 2, kCount / 2>(count, vector_of, combine), combine);
    }
  }

  /// Stores the levels of one vector, and returns them. Those of a NaN or an infinity are arbitrary, because its
  /// chunk's scale spoils the result anyway.
  TREFOIL_INLINE static Ints round(const QuantizingTask& task, size_t at, float scale, float factor, std::int8_t* to) {
    const Vector rounder = Real::splat(0x1.8p23F);
    const Vector x = Real::load(task.input + at);
    const Vector shifted = Real::multiply_add(rounder, x, Real::splat(factor));
    if (task.rest != nullptr) Real::store(task.rest + at, Real::multiply_add(x, rounder - shifted, Real::splat(scale)));
    const auto bits = reinterpret_cast<__m512i>(shifted);
    write(to, _mm512_cvtepi32_epi8(bits));
    return Avx512::ints(_mm512_srai_epi32(_mm512_slli_epi32(bits, 24), 24));
  }

  static void quantize(const QuantizingTask& shared_task) {
    const QuantizingTask task = shared_task;
    const auto magnitudes = [&](size_t i) {
      const float* from = task.input + i * kChunk;
      return greater(read<Ints>(from) & INT32_MAX, read<Ints>(from + kLanes) & INT32_MAX);
    };
    const Ints largest = reduce_each(task.count, magnitudes, [](Ints a, Ints b) { return greater(a, b); });
    const Vector scale = Steps::scales_for(reinterpret_cast<Vector>(largest));
    float scales[kLanes], factors[kLanes];
    Real::store(scales, scale);
    Real::store(factors, Steps::inverse(scale));
    Ints levels[kLanes];
    for (size_t i = 0; i < task.count; ++i) {
      std::int8_t* to = task.chunks[i]->levels;
      levels[i] = round(task, i * kChunk, scales[i], factors[i], to) +
                  round(task, i * kChunk + kLanes, scales[i], factors[i], to + kLanes);
    }
    const Ints negated_sums = -reduce_each(
        task.count, [&](size_t i) { return levels[i]; }, [](Ints a, Ints b) { return a + b; });
    for (size_t i = 0; i < task.count; ++i) {
      QuantizedChunk& chunk = *task.chunks[i];
      chunk.scale = scales[i];
      chunk.negated_sum = static_cast<float>(negated_sums[i]);
      write(chunk.prepared, negated_sums[i] * (1 << (kWeightBits - 1)));
    }
  }
};

template <int kBits, bool kOneBlock = false>
constexpr LowBitKernel wide_kernel(const char* name, const LowBitKernel* for_one_block = nullptr) {
  return low_bit_kernel<Avx2, WideQuadProduct<kBits, kOneBlock>, WideQuantizer<kBits>>(name, for_one_block);
}

constexpr LowBitKernel kOneBlockKernel = wide_kernel<8, true>("avx512_int8_gemm_6x32");
constexpr LowBitKernel kKernels[] = {wide_kernel<4>("avx512_int4_gemm_6x32"),
                                     wide_kernel<8>("avx512_int8_gemm_6x32", &kOneBlockKernel)};

}  // namespace

constexpr Family<LowBitKernel> kVnniLowBit = family_of<kKernels>();

}  // namespace trefoil::simd

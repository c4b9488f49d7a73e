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
  using Real = Avx512::SummedFloats;
  using Ints = VectorOf<std::int32_t, 64>::Type;
  using Partial = Ints;
  struct Weights {
    Ints first, second;
  };
  // Nibbles must be unpacked, and more rows share that.
  static constexpr size_t kVectors = kWeightBits / 4, kRows = 8 / kVectors;
  static constexpr int kBits = kWeightBits;
  static constexpr bool kIsSigned = false, kIsCentred = true, kHasOneBlock = kOneBlock, kOutrunsMemory = kBits == 4;
  // At this speed the first-level cache cannot wait for enough lines at once, and the second can.
  static constexpr size_t kPrefetchDistance = 8192;
  static constexpr int kPrefetchLocality = 2;

  template <class T>
  TREFOIL_INLINE static Ints load(const Byte* from) {
    return __builtin_convertvector(read<typename VectorOf<T, 16 * sizeof(T)>::Type>(from), Ints);
  }
  static void prepare(QuantizedChunk* tile, size_t chunks, size_t tile_rows) {
    for (QuantizedChunk* chunk = tile; chunk != tile + chunks * tile_rows; ++chunk) {
      // The sum of a chunk with a NaN or an infinity is NaN, and its scale spoils the result anyway.
      write(chunk->prepared, _mm_cvttss_si32(_mm_set_ss(chunk->negated_sum * (1 << (kBits - 1)))));
    }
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

constexpr LowBitKernel kOneBlockKernel = low_bit_kernel<Avx2, WideQuadProduct<8, true>>("avx512_int8_gemm_4x32");
constexpr LowBitKernel kKernels[] = {
    low_bit_kernel<Avx2, WideQuadProduct<4>>("avx512_int4_gemm_8x16"),
    low_bit_kernel<Avx2, WideQuadProduct<8>>("avx512_int8_gemm_4x32", &kOneBlockKernel),
};

}  // namespace

constexpr Family<LowBitKernel> kVnniLowBit = family_of<kKernels>();

}  // namespace trefoil::simd

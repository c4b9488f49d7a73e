#include "cpu/kernels/families.h"
#include "low_bit_products.h"
#include "split_load.h"

namespace trefoil::simd {
namespace {

/// SMMLA multiplies two rows by two columns over eight depths, so a tile's sums are 2x2 blocks until the end. Layers of
/// a row or two use the dot product.
template <int kBits>
struct MatrixProducts : DotProducts<kBits> {
  using Dots = DotProducts<kBits>;
  using Dots::kOrigin;
  using Dots::kSteps;
  static constexpr size_t kRows = 12;

  /// What `prepare` turns the chunks of two rows into. Each vector holds something of the first row and then the
  /// second.
  struct Pair {
    int8x16_t levels[kSteps];  ///< in the order in which `load_columns` gives the weights
    float32x4_t scales;
    float32x4_t negated_origins;  ///< times the scales
    float32x4_t negated_sums;
  };
  static_assert(sizeof(Pair) == 2 * sizeof(QuantizedChunk));

  static void prepare(QuantizedChunk* tile, size_t chunks, size_t tile_rows) {
    if (tile_rows < 4) return Dots::prepare(tile, chunks, tile_rows);
    for (QuantizedChunk* rows = tile; rows != tile + chunks * tile_rows; rows += 2) {
      int8x16_t levels[kSteps];
      TREFOIL_UNROLL
      for (size_t half = 0; half < 2; ++half) {
        const auto first = read<int32x4_t>(rows[0].levels + 16 * half);
        const auto second = read<int32x4_t>(rows[1].levels + 16 * half);
        levels[2 * half] = vreinterpretq_s8_s32(kBits == 4 ? vuzp1q_s32(first, second) : halves(first, second, 0));
        levels[2 * half + 1] = vreinterpretq_s8_s32(kBits == 4 ? vuzp2q_s32(first, second) : halves(first, second, 1));
      }
      const float32x4_t both = vcombine_f32(read<float32x2_t>(&rows[0].scale), read<float32x2_t>(&rows[1].scale));
      const float32x4_t scales = vtrn1q_f32(both, both);
      write(rows,
            Pair{{levels[0], levels[1], levels[2], levels[3]}, scales, scales * -kOrigin, vtrn2q_f32(both, both)});
    }
  }

  /// The first two columns, and the other two. Nibbles are brought together while they are still two to a byte, which
  /// takes half the shuffles.
  TREFOIL_INLINE static void load_columns(const Byte* from, int8x16_t (&columns)[2][kSteps]) {
    constexpr size_t kStride = Dots::kVectors * sizeof(int32x4_t);
    TREFOIL_UNROLL
    for (size_t i = 0; i < kSteps * kBits / 8; ++i) {
      const auto first = read<int32x4_t>(from + 2 * i * kStride);
      const auto second = read<int32x4_t>(from + (2 * i + 1) * kStride);
      TREFOIL_UNROLL
      for (size_t half = 0; half < 2; ++half) {
        const int8x16_t bytes = vreinterpretq_s8_s32(half == 0 ? vzip1q_s32(first, second) : vzip2q_s32(first, second));
        if constexpr (kBits == 8) {
          columns[half][i] = bytes;
        } else {
          columns[half][2 * i] = vshlq_n_s8(bytes, 4);
          columns[half][2 * i + 1] = vandq_s8(bytes, vdupq_n_s8(-16));
        }
      }
    }
  }

  template <size_t kUsedRows, size_t kVectors, class Chunk>
  TREFOIL_INLINE static void add_chunk(float32x4_t (&sums)[kUsedRows][kVectors], const Chunk& chunk) {
    if constexpr (kUsedRows == 1) {
      Dots::add_chunk(sums, chunk);
    } else {
      int8x16_t columns[2][kSteps];
      load_columns(chunk.weights, columns);
      const auto* rows = reinterpret_cast<const Byte*>(chunk.rows);
      TREFOIL_UNROLL
      for (size_t r = 0; r < kUsedRows; r += 2) {
        if (r > 0 && __builtin_expect(r >= chunk.count, 0)) break;
        const size_t at = r * sizeof(QuantizedChunk);
        int32x4_t partials[2] = {Dots::origin(), Dots::origin()};
        TREFOIL_UNROLL
        for (size_t step = 0; step < kSteps; ++step) {
          const auto levels = read<int8x16_t>(rows + at + step * sizeof(int8x16_t));
          partials[0] = vmmlaq_s32(partials[0], levels, columns[0][step]);
          partials[1] = vmmlaq_s32(partials[1], levels, columns[1][step]);
        }
        const auto row_scales = read<float32x4_t>(rows + at + offsetof(Pair, scales));
        const auto negated_sums = read<float32x4_t>(rows + at + offsetof(Pair, negated_sums));
        TREFOIL_UNROLL
        for (size_t half = 0; half < 2; ++half) {
          const float32x4_t raised = vreinterpretq_f32_s32(partials[half]);
          float32x4_t term;
          if constexpr (Chunk::kHasOffsets) {
            const float32x4_t offsets = halves(chunk.offsets[0], chunk.offsets[0], half);
            term = vfmaq_f32(raised - kOrigin, offsets, negated_sums) * row_scales;
          } else {
            // Loaded for each half, since a copy would take a turn from the multiplies.
            SplitLoad::whole(term, rows, at + offsetof(Pair, negated_origins));
            term = vfmaq_f32(term, raised, row_scales);
          }
          sums[r + half][0] = fmla(sums[r + half][0], term, halves(chunk.scales[0], chunk.scales[0], half));
        }
      }
    }
  }

  template <size_t kUsedRows, size_t kVectors>
  TREFOIL_INLINE static void put_in_rows(float32x4_t (&sums)[kUsedRows][kVectors]) {
    TREFOIL_UNROLL
    for (size_t r = 0; r + 1 < kUsedRows; r += 2) {
      const float32x4_t left = sums[r][0], right = sums[r + 1][0];
      sums[r][0] = halves(left, right, 0);
      sums[r + 1][0] = halves(left, right, 1);
    }
  }

 private:
  /// The first or the second half of each.
  template <class Vector>
  TREFOIL_INLINE static Vector halves(Vector a, Vector b, size_t which) {
    const auto first = reinterpret_cast<int64x2_t>(a), second = reinterpret_cast<int64x2_t>(b);
    return reinterpret_cast<Vector>(which == 0 ? vzip1q_s64(first, second) : vzip2q_s64(first, second));
  }
};

constexpr LowBitKernel kKernels[] = {
    neon_low_bit_kernel<MatrixProducts<4>>("neon_i8mm_int4_gemm_12x4"),
    neon_low_bit_kernel<MatrixProducts<8>>("neon_i8mm_int8_gemm_12x4"),
};

}  // namespace

constexpr Family<LowBitKernel> kMatrixLowBit = family_of<kKernels>();

}  // namespace trefoil::simd

#include "cpu/kernels/families.h"
#include "low_bit_products.h"

namespace trefoil::simd {
namespace {

/// SMMLA multiplies two rows by two columns over eight depths, so a tile's sums are 2x2 blocks until the end. Layers of
/// a row or two use the dot product.
template <int kBits>
struct MatrixProducts : DotProducts<kBits> {
  using Dots = DotProducts<kBits>;
  using Dots::kOrigin;
  using Dots::kSteps;

  /// Each pair of rows gets its levels in turns of eight. The first then holds their scales, and the second their sums.
  static void prepare(QuantizedChunk* tile, size_t chunks, size_t tile_rows) {
    if (tile_rows < 4) return Dots::prepare(tile, chunks, tile_rows);
    for (QuantizedChunk* pair = tile; pair != tile + chunks * tile_rows; pair += 2) {
      const int64x2_t levels[2][2] = {{read<int64x2_t>(pair[0].levels), read<int64x2_t>(pair[1].levels)},
                                      {read<int64x2_t>(pair[0].levels + 16), read<int64x2_t>(pair[1].levels + 16)}};
      for (size_t half = 0; half < 2; ++half) {
        write(pair[half].levels, vzip1q_s64(levels[half][0], levels[half][1]));
        write(pair[half].levels + 16, vzip2q_s64(levels[half][0], levels[half][1]));
      }
      write(pair[0].prepared, vcombine_f32(vdup_n_f32(pair[0].scale), vdup_n_f32(pair[1].scale)));
      write(pair[1].prepared, vcombine_f32(vdup_n_f32(pair[0].negated_sum), vdup_n_f32(pair[1].negated_sum)));
    }
  }

  template <size_t kUsedRows, size_t kVectors, class Chunk>
  TREFOIL_INLINE static void add_chunk(float32x4_t (&sums)[kUsedRows][kVectors], const Chunk& chunk) {
    if constexpr (kUsedRows == 1) {
      Dots::add_chunk(sums, chunk);
    } else {
      typename Dots::Weights weights[1][kSteps];
      Dots::load_weights(chunk.weights, weights);
      int8x16_t right[2][kSteps];
      TREFOIL_UNROLL
      for (size_t step = 0; step < kSteps; ++step) {
        const int32x4_t first = vreinterpretq_s32_s8(weights[0][step].first);
        const int32x4_t second = vreinterpretq_s32_s8(weights[0][step].second);
        right[0][step] = vreinterpretq_s8_s32(vzip1q_s32(first, second));
        right[1][step] = vreinterpretq_s8_s32(vzip2q_s32(first, second));
      }
      TREFOIL_UNROLL
      for (size_t r = 0; r < kUsedRows; ++r) {
        const QuantizedChunk* pair = chunk.rows + r / 2 * 2;
        const size_t half = r % 2;
        int32x4_t partial = Dots::origin();
        TREFOIL_UNROLL
        for (size_t step = 0; step < kSteps; ++step) {
          partial = vmmlaq_s32(partial, vld1q_s8(pair[step / 2].levels + step % 2 * 16), right[half][step]);
        }
        float32x4_t term = vreinterpretq_f32_s32(partial) - kOrigin;
        if constexpr (Chunk::kHasOffsets) {
          term = vfmaq_f32(term, halves(chunk.offsets[0], chunk.offsets[0], half), read<float32x4_t>(pair[1].prepared));
        }
        sums[r][0] = fmla(sums[r][0], term * read<float32x4_t>(pair[0].prepared),
                          halves(chunk.scales[0], chunk.scales[0], half));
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
  TREFOIL_INLINE static float32x4_t halves(float32x4_t a, float32x4_t b, size_t which) {
    return which == 0 ? vcombine_f32(vget_low_f32(a), vget_low_f32(b))
                      : vcombine_f32(vget_high_f32(a), vget_high_f32(b));
  }
};

constexpr LowBitKernel kKernels[] = {
    low_bit_kernel<Neon, MatrixProducts<4>>("neon_i8mm_int4_gemm_12x4"),
    low_bit_kernel<Neon, MatrixProducts<8>>("neon_i8mm_int8_gemm_12x4"),
};

}  // namespace

constexpr Family<LowBitKernel> kMatrixLowBit = family_of<kKernels>();

}  // namespace trefoil::simd

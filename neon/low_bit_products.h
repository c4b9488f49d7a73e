// What NEON's products for cpu/kernels/low_bit.h share.
#pragma once

#include "cpu/kernels/low_bit.h"
#include "multiplies.h"

namespace trefoil::simd {
namespace {

/// A row of one part needs no remainders, so its levels can go from the floats' low bits straight to bytes.
inline void quantize_to_bytes(const QuantizingTask& shared_task) {
  using General = Quantizer<Neon>;
  if (shared_task.rest != nullptr) return General::quantize(shared_task);
  const QuantizingTask task = shared_task;
  General::ForEachChunk scales = {};
  General::ForEachChunk factors;
  General::find_scales(task, scales, factors);
  for (size_t i = 0; i < task.count; ++i) {
    const auto rounded = [&](size_t v) {
      const float32x4_t x = Neon::Floats::load(task.input + i * kChunk + 4 * v);
      return vreinterpretq_s32_f32(x * factors[i] + 0x1.8p23F);
    };
    const auto levels_from = [&](size_t v) {
      return vuzpq_s8(vreinterpretq_s8_s16(Neon::narrow(rounded(v), rounded(v + 1))),
                      vreinterpretq_s8_s16(Neon::narrow(rounded(v + 2), rounded(v + 3))))
          .val[0];
    };
    const int8x16_t low = levels_from(0), high = levels_from(4);
    const int32x4_t sums = vpaddlq_s16(vpadalq_s8(vpaddlq_s8(low), high));
    const int32x2_t halves = vadd_s32(vget_low_s32(sums), vget_high_s32(sums));
    QuantizedChunk& chunk = *task.chunks[i];
    write(chunk.levels, low);
    write(chunk.levels + 16, high);
    chunk.scale = scales[i];
    chunk.negated_sum = vget_lane_f32(vcvt_f32_s32(vneg_s32(vpadd_s32(halves, halves))), 0);
  }
}

template <class Product>
constexpr LowBitKernel neon_low_bit_kernel(const char* name) {
  LowBitKernel kernel = low_bit_kernel<Neon, Product>(name);
  kernel.quantize = quantize_to_bytes;
  return kernel;
}

template <int kWeightBits>
struct SignedBytes {
  using Real = Neon::Floats;
  static constexpr size_t kVectors = 2;
  static constexpr int kBits = kWeightBits;
  static constexpr bool kIsSigned = true, kIsCentred = true;
  /// Four depths each, of four columns.
  struct Weights {
    int8x16_t first, second;
  };

  template <class T>
  TREFOIL_INLINE static int32x4_t load(const Byte* from) {
    return Neon::load<T>(from);
  }
  TREFOIL_INLINE static Weights load_whole_bytes(const Byte* from) {
    return {read<int8x16_t>(from), read<int8x16_t>(from + kVectors * sizeof(int8x16_t))};
  }
};

#ifdef __ARM_FEATURE_DOTPROD
/// What the products for cores with a dot product share. Their multiplies are so quick that turning each chunk's sum
/// into a float would take a third of the time. So a sum starts as the bits of the float 1.5, whose last place is worth
/// 2^-23. It then is the float 1.5 + sum * 2^-23 all along, and needs no conversion.
template <int kBits>
struct DotProducts : SignedBytes<kBits>, LowBitDefaults {
  using Weights = typename SignedBytes<kBits>::Weights;
  static constexpr size_t kRows = 16, kSteps = kChunk / 8;
  static constexpr bool kIsTall = true;
  /// A nibble in the top of a byte has its sign already, and is 16 times its value. That saves a shift back.
  static constexpr float kGain = (kBits == 4 ? 16 : 1) * 0x1p-23F;
  static constexpr float kOrigin = 1.5F;
  static constexpr float kOrigins[4] = {kOrigin, kOrigin, kOrigin, kOrigin};

  /// A load, since a move would take a turn from the multiplies.
  TREFOIL_INLINE static int32x4_t origin() {
    int32x4_t bits;
    asm volatile("ldr %q0, %1" : "=w"(bits) : "Q"(kOrigins));
    return bits;
  }

  /// For a whole chunk.
  template <size_t kVectors>
  TREFOIL_INLINE static void load_weights(const Byte* from, Weights (&weights)[kVectors][kSteps]) {
    constexpr size_t kStepBytes = SignedBytes<kBits>::kVectors * 4 * kBits;
    TREFOIL_UNROLL
    for (size_t i = 0; i < kSteps * kVectors; ++i) {
      const Byte* at = from + i / kVectors * kStepBytes + i % kVectors * sizeof(int8x16_t);
      Weights& own = weights[i % kVectors][i / kVectors];
      if constexpr (kBits == 8) {
        own = SignedBytes<kBits>::load_whole_bytes(at);
      } else {
        own.second = Neon::settled(read<int8x16_t>(at));
      }
    }
    TREFOIL_UNROLL
    for (size_t i = 0; i < kSteps * kVectors && kBits == 4; ++i) {
      Weights& own = weights[i % kVectors][i / kVectors];
      own = {Neon::settled(vshlq_n_s8(own.second, 4)), Neon::settled(vandq_s8(own.second, vdupq_n_s8(-16)))};
    }
  }

  /// Gives each chunk -1.5 times its scale. One multiply-add then both scales a sum and takes its origin off, exactly.
  static void prepare(QuantizedChunk* tile, size_t chunks, size_t tile_rows) {
    for (QuantizedChunk* chunk = tile; chunk != tile + chunks * tile_rows; ++chunk) {
      write(chunk->prepared, vdupq_n_f32(-kOrigin * chunk->scale));
    }
  }

  /// The two factors whose product a row adds to its sum.
  struct Term {
    float32x4_t products, scales;
  };

  template <bool kHasOffsets>
  TREFOIL_INLINE static Term term(int32x4_t partial, const QuantizedChunk& row, float32x4_t scales,
                                  float32x4_t offsets) {
    const float32x4_t raised = vreinterpretq_f32_s32(partial);
    const auto scale_and_sum = read<float32x2_t>(reinterpret_cast<const Byte*>(&row) + offsetof(QuantizedChunk, scale));
    if constexpr (!kHasOffsets) {
      return {vfmaq_lane_f32(read<float32x4_t>(row.prepared), raised, scale_and_sum, 0), scales};
    }
    const float32x4_t both_scales = Neon::settled(vmulq_lane_f32(scales, scale_and_sum, 0));
    return {vfmaq_lane_f32(raised - kOrigin, offsets, scale_and_sum, 1), both_scales};
  }

  // Rows go two at a time, or a single row takes both vectors, so that the core has several sums to work on.
  template <size_t kUsedRows, size_t kVectors, class Chunk>
  TREFOIL_INLINE static void add_chunk(float32x4_t (&sums)[kUsedRows][kVectors], const Chunk& chunk) {
    Weights weights[kVectors][kSteps];
    load_weights(chunk.weights, weights);
    if constexpr (kUsedRows == 1) {
      add_rows<1>(sums, 0, chunk, weights);
    } else {
      add_rows_from<0>(sums, chunk, weights);
    }
  }

 private:
  template <int kLane>
  TREFOIL_INLINE static void add_step(int32x4_t& partial, const Weights& weights, int8x16_t levels) {
    partial = sdot<kLane>(partial, vreinterpretq_s32_s8(weights.first), levels);
    partial = sdot<kLane + 1>(partial, vreinterpretq_s32_s8(weights.second), levels);
  }

  template <size_t kFirst, size_t kUsedRows, class Chunk>
  TREFOIL_INLINE static void add_rows_from(float32x4_t (&sums)[kUsedRows][1], const Chunk& chunk,
                                           const Weights (&weights)[1][kSteps]) {
    if (__builtin_expect(chunk.count < kFirst + 2, 0)) {
      if (chunk.count > kFirst) add_rows<1>(sums, kFirst, chunk, weights);
      return;
    }
    add_rows<2>(sums, kFirst, chunk, weights);
    if constexpr (kFirst + 2 < kUsedRows) add_rows_from<kFirst + 2>(sums, chunk, weights);
  }

  template <size_t kGroup, size_t kUsedRows, size_t kVectors, class Chunk>
  TREFOIL_INLINE static void add_rows(float32x4_t (&sums)[kUsedRows][kVectors], size_t first, const Chunk& chunk,
                                      const Weights (&weights)[kVectors][kSteps]) {
    constexpr size_t kSums = kGroup * kVectors;
    const QuantizedChunk* rows = chunk.rows + first;
    int32x4_t partials[kSums];
    TREFOIL_UNROLL
    for (int32x4_t& partial : partials) partial = origin();
    TREFOIL_UNROLL
    for (size_t step = 0; step < kSteps; step += 2) {
      int8x16_t left[kGroup];
      TREFOIL_UNROLL
      for (size_t r = 0; r < kGroup; ++r) left[r] = vld1q_s8(rows[r].levels + 8 * step);
      TREFOIL_UNROLL
      for (size_t i = 0; i < kSums; ++i) add_step<0>(partials[i], weights[i % kVectors][step], left[i / kVectors]);
      TREFOIL_UNROLL
      for (size_t i = 0; i < kSums; ++i) add_step<2>(partials[i], weights[i % kVectors][step + 1], left[i / kVectors]);
    }
    Term terms[kSums];
    TREFOIL_UNROLL
    for (size_t i = 0; i < kSums; ++i) {
      terms[i] = term<Chunk::kHasOffsets>(partials[i], rows[i / kVectors], chunk.scales[i % kVectors],
                                          chunk.offsets[i % kVectors]);
    }
    TREFOIL_UNROLL
    for (size_t i = 0; i < kSums; ++i) {
      float32x4_t& sum = sums[first + i / kVectors][i % kVectors];
      sum = fmla(sum, terms[i].products, terms[i].scales);
    }
  }
};
#endif

}  // namespace
}  // namespace trefoil::simd

// The low-bit dot products in the order that Cortex-A55 needs; in_order.h says what that core can issue together.
//
// Rows go one after another. Beside a row's multiplies go the loads for the next ones, and between them the steps that
// scale the row before, so that nothing waits for a result. The first row also loads and unpacks the weights. A sum
// starts from zero and is converted, because DotProducts' way takes 128-bit loads, which would hold up the multiplies.
#pragma once

#include "low_bit_products.h"
#include "split_load.h"

namespace trefoil::simd {
namespace {

template <int kBits>
struct InOrderDotProducts : DotProducts<kBits> {
  using Dots = DotProducts<kBits>;
  using Dots::kSteps;
  static constexpr size_t kRows = 12;
  static constexpr decltype(LowBitKernel::prepare) prepare = nullptr;

  template <size_t kUsedRows, size_t kVectors, class Chunk>
  TREFOIL_INLINE static void add_chunk(float32x4_t (&sums)[kUsedRows][kVectors], const Chunk& chunk) {
    WeightQueue<kVectors> weights(chunk.weights);
    int8x8_t levels[kUsedRows * kSteps];
    load_levels(levels, 0, chunk);
    load_levels(levels, 1, chunk);
    Row<kVectors> rows[kUsedRows];
    rows[0].clear();
    add_rows_from<0>(sums, chunk, weights, levels, rows);
  }

 private:
  template <size_t kCount, class Chunk>
  TREFOIL_INLINE static void load_levels(int8x8_t (&levels)[kCount], size_t i, const Chunk& chunk) {
    const size_t offset = i / kSteps * sizeof(QuantizedChunk) + i % kSteps * sizeof(int8x8_t);
    if (i < kCount) SplitLoad::low(levels[i], reinterpret_cast<const Byte*>(chunk.rows), offset);
  }

  // The last row too loads the first levels of the next, for which the inputs have a chunk to spare.
  template <size_t kRow, size_t kUsedRows, size_t kVectors, class Chunk, class Weights, class Rows>
  TREFOIL_INLINE static void add_rows_from(float32x4_t (&sums)[kUsedRows][kVectors], const Chunk& chunk,
                                           Weights& weights, int8x8_t (&levels)[kUsedRows * kSteps], Rows& rows) {
    constexpr size_t kCount = kSteps * kVectors;
    auto& row = rows[kRow];
    TREFOIL_UNROLL
    for (size_t i = 0; i < kCount; ++i) {
      const size_t step = i / kVectors;
      int32x4_t& partial = row.partials[i % kVectors];
      if (kRow == 0) weights.unpack(i);
      partial = sdot<0>(partial, vreinterpretq_s32_s8(weights[i].first), levels[kRow * kSteps + step]);
      if (kRow == 0) weights.finish_loading(i + 1);
      if (i == kCount - 2) {
        SplitLoad::low(row.scale_and_sum, reinterpret_cast<const Byte*>(chunk.rows),
                       kRow * sizeof(QuantizedChunk) + offsetof(QuantizedChunk, scale));
      }
      if constexpr (kRow + 1 < kUsedRows) {
        if (i == kCount - 1) rows[kRow + 1].clear();
      }
      partial = sdot<1>(partial, vreinterpretq_s32_s8(weights[i].second), levels[kRow * kSteps + step]);
      if (i % kVectors + 1 < kVectors) continue;
      load_levels(levels, kRow * kSteps + step + 2, chunk);
      if constexpr (kRow > 0) rows[kRow - 1].scale(step, sums[kRow - 1], chunk);
    }
    if constexpr (kRow + 1 < kUsedRows) {
      if (__builtin_expect(chunk.count > kRow + 1, 1))
        return add_rows_from<kRow + 1>(sums, chunk, weights, levels, rows);
    }
    TREFOIL_UNROLL
    for (size_t step = 0; step < kSteps; ++step) row.scale(step, sums[kRow], chunk);
  }

  /// Four columns by eight depths at a time. Each arrives in halves while the two before it are being used.
  template <size_t kVectors>
  class WeightQueue {
   public:
    TREFOIL_INLINE explicit WeightQueue(const Byte* from) : from_(from) {
      TREFOIL_UNROLL
      for (size_t i = 0; i < kAhead; ++i) {
        if constexpr (kBits == 8) SplitLoad::whole(weights_[i].first, from_, offset_of(i));
        SplitLoad::whole(weights_[i].second, from_, offset_of(i) + (kBits == 8 ? kStride : 0));
      }
    }

    TREFOIL_INLINE const typename Dots::Weights& operator[](size_t i) const { return weights_[i]; }

    TREFOIL_INLINE void unpack(size_t i) {
      if constexpr (kBits == 4) {
        const size_t next = i + kAhead;
        int8x16_t both = Neon::settled(weights_[i].second);
        weights_[i].first = Neon::settled(vshlq_n_s8(both, 4));
        if (next < kCount) SplitLoad::low(weights_[next].second, from_, offset_of(next));
        both = Neon::settled(both);
        weights_[i].second = Neon::settled(vandq_s8(both, vdupq_n_s8(-16)));
        if (next < kCount) loads_[next].fetch_high(from_, offset_of(next) + 8);
      }
    }

    TREFOIL_INLINE void finish_loading(size_t i) {
      if (i < kAhead || i == kCount) return;
      loads_[i].insert_high(weights_[i].second);
    }

   private:
    static constexpr size_t kCount = kSteps * kVectors, kStride = Dots::kVectors * sizeof(int8x16_t);
    /// Whole bytes need no unpacking that their loads could go beside.
    static constexpr size_t kAhead = kBits == 4 ? 2 : kCount;

    static constexpr size_t offset_of(size_t i) {
      return i / kVectors * kStride * kBits / 4 + i % kVectors * sizeof(int8x16_t);
    }

    const Byte* from_;
    typename Dots::Weights weights_[kCount];
    SplitLoad loads_[kCount];
  };

  template <size_t kVectors>
  struct Row {
    /// Loading half a register clears the other half, and unlike a move it is free beside a multiply.
    TREFOIL_INLINE void clear() {
      static constexpr std::uint64_t kZero = 0;
      TREFOIL_UNROLL
      for (int32x4_t& partial : partials) asm volatile("ldr %d0, %1" : "=w"(partial) : "Q"(kZero));
    }

    /// One of the kSteps steps that add the partial sums to `sums`.
    template <class Chunk>
    TREFOIL_INLINE void scale(size_t step, float32x4_t (&sums)[kVectors], const Chunk& chunk) {
      TREFOIL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        if (step == 0) {
          scale_and_sum = Neon::settled(scale_and_sum);
          scales[v] = Neon::settled(vmulq_lane_f32(chunk.scales[v], scale_and_sum, 0));
        } else if (step == 1) {
          products[v] = Neon::settled(vcvtq_n_f32_s32(Neon::settled(partials[v]), 23));
        } else if (step == 2) {
          if constexpr (Chunk::kHasOffsets) products[v] = fmla<1>(products[v], chunk.offsets[v], scale_and_sum);
        } else {
          sums[v] = fmla(sums[v], products[v], scales[v]);
        }
      }
    }

    int32x4_t partials[kVectors];
    float32x2_t scale_and_sum;
    float32x4_t scales[kVectors];
    float32x4_t products[kVectors];
  };
};

}  // namespace
}  // namespace trefoil::simd

// GEMM loops in the order that Cortex-A53 and A55 need, since they will not find it themselves.
//
// On those cores a 128-bit load stalls NEON for two cycles. A load into a general register is free beside arithmetic,
// and a 64-bit vector load and a lane insert are free on the A55 and share one cycle on the A53. So every register
// arrives in two halves, well before it is needed. Each instruction is its own volatile asm: that fixes the order, and
// still leaves the choice of registers to the compiler.
#pragma once

#include "products.h"
#include "split_load.h"

namespace trefoil::simd {
namespace {

/// Gives a product a loop for tiles of 8 rows by two registers. Rows share a register in pairs. The product supplies
/// `issue<kLane, kHalf>(sums of a row, pair of rows, weights)`, one instruction for one of the two registers.
template <class Product, class Ordinary>
struct Paced : Ordinary {
  using Ordinary::kPhases;
  static constexpr bool kLoadsEachBias = false;

  template <size_t kRows, size_t kVectors, class Sum>
  TREFOIL_INLINE static void accumulate(Sum (&sums)[kRows][kVectors], const Byte* const* inputs, size_t first_step,
                                        size_t last_step, const Byte*& weights) {
    if constexpr (kRows < 8) {
      Ordinary::accumulate(sums, inputs, first_step, last_step, weights);
    } else {
      static_assert(sizeof sums == 8 * 32 && kPhases % 2 == 0);
      Operands operands(inputs, first_step, last_step, weights);
      do {
        run_beats(sums, operands, std::make_integer_sequence<int, kBeats>());
      } while (operands.countdown != 0);
      weights = operands.weights;
    }
  }

 private:
  // A beat is four multiplies. It frees a register, whose load spreads over the next two.
  static constexpr int kBeats = 4 * kPhases;
  static constexpr int kLastPhaseBeat = kBeats - 4;

  // The last step loads its own rows again rather than reading past them. Panels have slack for the weights that it
  // loads ahead.
  struct Operands {
    TREFOIL_INLINE Operands(const Byte* const* inputs, size_t first_step, size_t last_step, const Byte* first_weights)
        : weights(first_weights), offset(8 * first_step), countdown(first_step - last_step) {
      TREFOIL_UNROLL
      for (size_t r = 0; r < 8; ++r) rows[r] = inputs[r];
      right[0][0] = read<int32x4_t>(weights);
      right[0][1] = read<int32x4_t>(weights + 16);
      // The first beats finish loading the third pair, and load the fourth.
      SplitLoad loads[2];
      TREFOIL_UNROLL
      for (size_t pair = 0; pair < 3; ++pair) {
        SplitLoad::low(left[pair], rows[2 * pair], offset);
        (pair < 2 ? loads[pair] : load).fetch_high(rows[2 * pair + 1], offset);
      }
      loads[0].insert_high(left[0]);
      loads[1].insert_high(left[1]);
    }

    /// Each phase loads the next one's weights. The last loads rows instead, so the one before it does both.
    static constexpr bool loads_after(int beat) { return beat % 4 < 2 || beat >= kLastPhaseBeat - 4; }
    static constexpr int weights_after(int beat) { return beat / 4 * 2 + beat % 4 + 2; }

    template <int kBeat>
    TREFOIL_INLINE int32x4_t& target() {
      if constexpr (kBeat >= kLastPhaseBeat) return left[kBeat % 4];
      return right[weights_after(kBeat) / 2 % 2][kBeat % 2];
    }

    template <int kBeat>
    TREFOIL_INLINE void begin_load() {
      if constexpr (kBeat >= kLastPhaseBeat) {
        SplitLoad::low(target<kBeat>(), rows[kBeat % 4 * 2], offset);
      } else if constexpr (loads_after(kBeat)) {
        SplitLoad::low(target<kBeat>(), weights, 16 * weights_after(kBeat));
      }
      constexpr int kPrevious = (kBeat + kBeats - 1) % kBeats;
      if constexpr (loads_after(kPrevious)) load.insert_high(target<kPrevious>());
    }

    template <int kBeat>
    TREFOIL_INLINE void continue_load() {
      if constexpr (kBeat >= kLastPhaseBeat) {
        load.fetch_high(rows[kBeat % 4 * 2 + 1], offset);
      } else if constexpr (loads_after(kBeat)) {
        load.fetch_high(weights, 16 * weights_after(kBeat) + 8);
      }
    }

    template <int kBeat>
    TREFOIL_INLINE void advance() {
      if constexpr (kBeat == 1) asm volatile("add %0, %0, 1" : "+r"(countdown));
      if constexpr (kBeat == 2) asm volatile("lsr %0, %1, 63" : "=r"(more) : "r"(countdown));
      if constexpr (kBeat == 3) asm volatile("add %0, %0, %1, lsl 3" : "+r"(offset) : "r"(more));
      if constexpr (kBeat == kLastPhaseBeat + 1) asm volatile("add %0, %0, %1" : "+r"(weights) : "i"(32 * kPhases));
    }

    int32x4_t left[4];
    int32x4_t right[2][2];
    SplitLoad load;
    const Byte* rows[8];
    const Byte* weights;
    size_t more = 0;  ///< whether a step follows
    size_t offset;
    size_t countdown;  ///< negative until the last step
  };

  // The last phase finishes with one pair of rows after another, and the others with one register of weights.
  // The first gives the fourth pair a little longer to arrive.
  static constexpr int kFirstPhaseOrder[16] = {0, 1, 2, 3, 4, 5, 8, 9, 6, 7, 10, 11, 12, 13, 14, 15};

  template <int kBeat, int kIndex, class Sums>
  TREFOIL_INLINE static void multiply(Sums& sums, Operands& operands) {
    constexpr int kPhase = kBeat / 4;
    constexpr int kPlace = kBeat >= 4 ? kBeat % 4 * 4 + kIndex : kFirstPhaseOrder[kBeat * 4 + kIndex];
    constexpr int kRow = kBeat >= kLastPhaseBeat ? kPlace / 2 : kPlace % 8;
    constexpr int kHalf = kBeat >= kLastPhaseBeat ? kPlace % 2 : kPlace / 8;
    Product::template issue<kRow % 2 * kPhases + kPhase, kHalf>(sums[kRow], operands.left[kRow / 2],
                                                                operands.right[kPhase % 2][kHalf]);
  }

  template <int kBeat, class Sums>
  TREFOIL_INLINE static void run_beat(Sums& sums, Operands& operands) {
    constexpr int kPrevious = (kBeat + kBeats - 1) % kBeats;
    multiply<kBeat, 0>(sums, operands);
    operands.template begin_load<kPrevious>();
    multiply<kBeat, 1>(sums, operands);
    operands.template continue_load<kPrevious>();
    multiply<kBeat, 2>(sums, operands);
    operands.template advance<kBeat>();
    multiply<kBeat, 3>(sums, operands);
  }

  template <class Sums, int... kEach>
  TREFOIL_INLINE static void run_beats(Sums& sums, Operands& operands, std::integer_sequence<int, kEach...> /*beats*/) {
    (run_beat<kEach>(sums, operands), ...);
  }
};

/// Gives a product a loop for one row by eight registers. Each weight is used once, so the loads set the pace, and the
/// multiplies go beside them. The product supplies `issue<kPhase>(sums of the row, register, row, weights)`.
template <class Product, class Ordinary>
struct Streamed : Ordinary {
  template <size_t kVectors, class Sum>
  TREFOIL_INLINE static void accumulate(Sum (&sums)[1][kVectors], const Byte* const* inputs, size_t first_step,
                                        size_t last_step, const Byte*& weights) {
    static_assert(sizeof sums == 8 * sizeof(int32x4_t) && Ordinary::kPhases == 2);
    const Byte* row = inputs[0] + 8 * first_step;
    const Byte* const end = inputs[0] + 8 * last_step;
    do {
      decltype(Ordinary::load_row(row)) left;
      SplitLoad::low(left, row, 0);
      int32x4_t right[kLoads];
      SplitLoad loads[kLoads];
      TREFOIL_UNROLL
      for (size_t i = 0; i < kLoads + 3; ++i) {
        if (i < kLoads) SplitLoad::low(right[i], weights, 16 * i);
        if (i >= 2 && i - 2 < kLoads) loads[i - 2].insert_high(right[i - 2]);
        if (i < kLoads) loads[i].fetch_high(weights, 16 * i + 8);
        if (i >= 3 && i - 3 < 8) Product::template issue<0>(sums[0], i - 3, left, right[i - 3]);
        if (i >= 3 + 8) Product::template issue<1>(sums[0], i - 3 - 8, left, right[i - 3]);
      }
      weights += sizeof right;
      row += 8;
    } while (row != end);
  }

 private:
  static constexpr size_t kLoads = 16;
};

}  // namespace
}  // namespace trefoil::simd

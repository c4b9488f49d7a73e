// GEMM loops in the order that Cortex-A53 and A55 need, since they will not find it themselves.
//
// On those cores a 128-bit load stalls NEON for two cycles. A load into a general register is free beside arithmetic,
// and a 64-bit vector load and a lane insert are free on the A55 and share one cycle on the A53. So weights arrive in
// two halves, a phase ahead, and each row is loaded again just after its last use. Every instruction is its own
// volatile asm: that fixes the order, and still leaves registers to the compiler.
#pragma once

#include "microkernels/gemm.h"
#include "vector.h"

namespace trefoil::simd {
namespace {

/// A 128-bit load in three instructions, to be spread between others.
class SplitLoad {
 public:
  template <int kOffset, class Vector>
  TREFOIL_INLINE static void low(Vector& vector, const Byte* from) {
    asm volatile("ldr %d0, [%1, %2]" : "=w"(vector) : "r"(from), "i"(kOffset));
  }
  template <int kOffset>
  TREFOIL_INLINE void fetch_high(const Byte* from) {
    asm volatile("ldr %0, [%1, %2]" : "=r"(high_) : "r"(from), "i"(kOffset + 8));
  }
  template <class Vector>
  TREFOIL_INLINE void insert_high(Vector& vector) const {
    asm volatile("mov %0.d[1], %1" : "+w"(vector) : "r"(high_));
  }

 private:
  std::uint64_t high_;
};

/// Gives a product a loop for tiles of 8 rows by two registers. The product supplies
/// `issue<kPhase, kHalf>(sums of a row, row, weights)`, one instruction for one of the registers.
template <class Product, class Ordinary>
struct Paced : Ordinary {
  template <size_t kRows, size_t kVectors, class Sum>
  TREFOIL_INLINE static void accumulate(Sum (&sums)[kRows][kVectors], const Byte* const* inputs, size_t first_step,
                                        size_t last_step, const Byte*& weights) {
    if constexpr (kRows < 8) {
      Ordinary::accumulate(sums, inputs, first_step, last_step, weights);
    } else {
      accumulate_paced(sums, inputs, first_step, last_step, weights);
    }
  }

 private:
  template <size_t kRows, size_t kVectors, class Sum>
  TREFOIL_INLINE static void accumulate_paced(Sum (&sums)[kRows][kVectors], const Byte* const* inputs,
                                              size_t first_step, size_t last_step, const Byte*& weights) {
    static_assert(sizeof sums[0] == 32 && Ordinary::kPhases % 2 == 0);
    State<kRows> state;
    state.offset = first_step * 8;
    state.last_offset = last_step * 8 - 8;
    state.weights = weights;
    TREFOIL_UNROLL
    for (size_t r = 0; r < kRows; ++r) state.rows[r] = inputs[r];
    state.right[0][0] = read<int32x4_t>(weights);
    state.right[0][1] = read<int32x4_t>(weights + 16);
    TREFOIL_UNROLL
    for (size_t r = 0; r < kRows; ++r) state.load_row(r);
    size_t steps = last_step - first_step;
    do {
      run_phase<0>(sums, state);
    } while (--steps != 0);
    weights = state.weights;
  }

  template <size_t kRows>
  struct State {
    TREFOIL_INLINE void load_row(size_t r) {
      asm volatile("ldr %d0, [%1, %2]" : "=w"(left[r]) : "r"(rows[r]), "r"(offset));
    }

    int32x4_t left[kRows];
    int32x4_t right[2][2];
    const Byte* rows[kRows];
    const Byte* weights;
    size_t offset;
    size_t last_offset;
  };

  // The last step loads its own rows again rather than reading past them. Panels have slack for the weights that it
  // loads ahead.
  template <int kPhase, size_t kRows, size_t kVectors, class Sum>
  TREFOIL_INLINE static void run_phase(Sum (&sums)[kRows][kVectors], State<kRows>& state) {
    constexpr bool kIsLast = kPhase + 1 == Ordinary::kPhases;
    constexpr int kNext = 32 * (kPhase + 1);
    int32x4_t(&now)[2] = state.right[kPhase % 2];
    int32x4_t(&next)[2] = state.right[1 - kPhase % 2];
    SplitLoad loads[2];
    TREFOIL_UNROLL
    for (size_t r = 0; r < kRows; ++r) {
      Product::template issue<kPhase, 0>(sums[r], state.left[r], now[0]);
      if (r == 0) loads[0].template fetch_high<kNext>(state.weights);
      if (r == 1) loads[1].template fetch_high<kNext + 16>(state.weights);
      if (r == 2) SplitLoad::low<kNext>(next[0], state.weights);
      if (r == 3) SplitLoad::low<kNext + 16>(next[1], state.weights);
      if (r == 3 && !kIsLast) loads[0].insert_high(next[0]);
      if (r == 4 && kIsLast) asm volatile("add %0, %0, %1" : "+r"(state.weights) : "i"(kNext));
      Product::template issue<kPhase, 1>(sums[r], state.left[r], now[1]);
      if (kIsLast) state.load_row(r);
      if (r == 4 && kIsLast) loads[0].insert_high(next[0]);
      if (r == 5) loads[1].insert_high(next[1]);
      if (r == 4 && kPhase == 0) asm volatile("add %0, %0, 8" : "+r"(state.offset));
      if (r == 6 && kPhase == 0) state.offset = lesser(state.offset, state.last_offset);
    }
    if constexpr (!kIsLast) run_phase<kPhase + 1>(sums, state);
  }
};

}  // namespace
}  // namespace trefoil::simd

// Linear attention on a strip of one head's state. The columns of a state do not affect each other, so a strip goes
// through all the tokens while it lies in the first-level cache, with its columns along the lanes.
#pragma once

#include "cpu/kernels/basics.h"
#include "cpu/kernels/transformer_signatures.h"

namespace trefoil::simd {
namespace {

template <class Real, size_t kVectors>
struct StateStrip {
  using Vector = typename Real::Vector;
  using Row = Vector[kVectors];
  static constexpr size_t kLanes = Real::kLanes, kColumns = kVectors * kLanes;

  /// Adds up the strip's rows, each times its `weight_of`.
  template <class WeightOf>
  TREFOIL_INLINE static void add_rows(const float* strip, size_t rows, const WeightOf& weight_of, Row& sums) {
    for (size_t y = 0; y < rows; ++y, strip += kColumns) {
      const Vector weight = Real::splat(weight_of(y));
      TREFOIL_UNROLL
      for (size_t v = 0; v < kVectors; ++v)
        sums[v] = Real::multiply_add(sums[v], Real::load(strip + v * kLanes), weight);
    }
  }

  TREFOIL_INLINE static void store_scaled(const Row& sums, float scale, float* to) {
    TREFOIL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) Real::store(to + v * kLanes, sums[v] * scale);
  }

  static void update(const StateUpdateTask& shared_task) {
    const StateUpdateTask task = shared_task;
    Row change = {};
    if (task.rate != nullptr) {
      add_rows(
          task.strip, task.rows, [&](size_t y) { return task.key[y] * task.decay[y * task.decay_step]; }, change);
    }
    const float rate = task.rate != nullptr ? *task.rate : 1;
    TREFOIL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) change[v] = (Real::load(task.value + v * kLanes) - change[v]) * rate;

    Row sums = {};
    float* row = task.strip;
    for (size_t y = 0; y < task.rows; ++y, row += kColumns) {
      const Vector decay = Real::splat(task.decay[y * task.decay_step]);
      const Vector key = Real::splat(task.key[y]), query = Real::splat(task.query[y]);
      TREFOIL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        const Vector next = Real::multiply_add(Real::load(row + v * kLanes) * decay, change[v], key);
        Real::store(row + v * kLanes, next);
        sums[v] = Real::multiply_add(sums[v], next, query);
      }
    }
    store_scaled(sums, task.scale, task.output);
  }

  static void read(const StateUpdateTask& task) {
    Row sums = {};
    add_rows(
        task.strip, task.rows, [&](size_t y) { return task.query[y]; }, sums);
    store_scaled(sums, task.scale, task.output);
  }
};

template <class Real, size_t kVectors>
constexpr LinearAttentionKernel linear_attention_kernel(const char* name) {
  using Strip = StateStrip<Real, kVectors>;
  static_assert(Strip::kColumns <= kMostStripColumns);
  return {name, Strip::kColumns, Strip::update, Strip::read};
}

}  // namespace
}  // namespace trefoil::simd

// Layer norm and RMS norm of a few rows, in the three passes that reference/normalize.h explains. Each pass ends in a
// long chain of steps on one number, so it goes over all the rows before the next begins, and the chains overlap.
#pragma once

#include "cpu/kernels/widened.h"

namespace trefoil::simd {
namespace {

/// The mean of term(x) over a row. Four sums hide the latency of an addition.
template <class V, class Lanes, class Term>
TREFOIL_INLINE float mean_of_terms(const Byte* input, size_t length, Term term) {
  typename Lanes::Vector sums[4] = {};
  size_t left = length;
  for (; left >= 4 * Lanes::kLanes; left -= 4 * Lanes::kLanes, input += 4 * Lanes::kBytes) {
    TREFOIL_UNROLL
    for (size_t v = 0; v < 4; ++v) sums[v] += term(Lanes::load(input + v * Lanes::kBytes));
  }
  auto sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  for (; left >= Lanes::kLanes; left -= Lanes::kLanes, input += Lanes::kBytes) sum += term(Lanes::load(input));

  if (left > 0) {
    // The last vector overlaps the one before. The lanes that are not new are left out.
    const auto is_new = lane_numbers<V>() >= static_cast<std::int32_t>(Lanes::kLanes - left);
    const auto last = Lanes::load(input - (Lanes::kLanes - left) * sizeof(typename Lanes::Element));
    sum += is_new ? term(last) : decltype(sum){};
  }
  const float total = across_lanes<V>(sum, [](auto a, auto b) { return a + b; })[0];
  return total / static_cast<float>(length);
}

struct RowStatistics {
  template <class Vector>
  TREFOIL_INLINE Vector deviation(Vector x) const {
    return x - origin - mean;
  }

  float origin;
  float mean;
  float factor;
};

template <class Lanes>
TREFOIL_INLINE auto normalized(const NormalizeTask& task, RowStatistics row, size_t offset) {
  auto result = row.deviation(Lanes::load(task.input + offset)) * row.factor;
  if (task.scale != nullptr) result *= Lanes::load(task.scale + offset);
  if (task.shift != nullptr) result += Lanes::load(task.shift + offset);
  return result;
}

/// For rows of at least one vector.
template <class V, class Lanes>
[[gnu::flatten]] void normalize_rows(NormalizeTask shared_task) {
  NormalizeTask task = shared_task;  // No store can alias a copy, so its fields stay in registers.
  using Vector = typename Lanes::Vector;
  const size_t row_bytes = task.length * sizeof(typename Lanes::Element);
  RowStatistics rows[NormalizeTask::kMostRows];
  for (size_t i = 0; i < task.rows; ++i) {
    rows[i] = {};
    if (!task.centres) continue;
    const Byte* input = task.input + i * row_bytes;
    const float origin = Lanes::load(input)[0];
    rows[i] = {origin, mean_of_terms<V, Lanes>(input, task.length, [&](Vector x) { return x - origin; }), 0};
  }
  for (size_t i = 0; i < task.rows; ++i) {
    const auto square = [row = rows[i]](Vector x) { return row.deviation(x) * row.deviation(x); };
    const float variance = mean_of_terms<V, Lanes>(task.input + i * row_bytes, task.length, square);
    rows[i].factor = 1 / __builtin_sqrtf(variance + task.epsilon);
  }
  const size_t last_offset = row_bytes - Lanes::kBytes;
  for (size_t i = 0; i < task.rows; ++i, task.input += row_bytes, task.output += row_bytes) {
    const RowStatistics row = rows[i];
    const Vector last = normalized<Lanes>(task, row, last_offset);
    // Four vectors share the tests for a scale and a shift.
    size_t offset = 0;
    for (; offset + 3 * Lanes::kBytes < last_offset; offset += 4 * Lanes::kBytes) {
      Vector results[4];
      const auto update = [&](const Byte* operand, auto combine) {
        TREFOIL_UNROLL
        for (size_t v = 0; v < 4; ++v) combine(results[v], Lanes::load(operand + offset + v * Lanes::kBytes));
      };
      update(task.input, [&](Vector& result, Vector x) { result = row.deviation(x) * row.factor; });
      if (task.scale != nullptr) update(task.scale, [](Vector& result, Vector scale) { result *= scale; });
      if (task.shift != nullptr) update(task.shift, [](Vector& result, Vector shift) { result += shift; });
      TREFOIL_UNROLL
      for (size_t v = 0; v < 4; ++v) Lanes::store(task.output + offset + v * Lanes::kBytes, results[v]);
    }
    for (; offset < last_offset; offset += Lanes::kBytes)
      Lanes::store(task.output + offset, normalized<Lanes>(task, row, offset));
    Lanes::store(task.output + last_offset, last);
  }
}

}  // namespace
}  // namespace trefoil::simd

// Layer norm and RMS norm of one row, in the three passes that reference/normalize.h explains. A row is small enough to
// stay in the cache between them.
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
    // The last vector overlaps the one before, or else ends in zeros. The lanes that are not new are left out.
    const auto numbers = lane_numbers<V>();
    const auto count = static_cast<std::int32_t>(left);
    const bool overlaps = length > Lanes::kLanes;
    const auto is_new = overlaps ? numbers >= std::int32_t{Lanes::kLanes} - count : numbers < count;
    const auto last = overlaps ? Lanes::load(input - (Lanes::kLanes - left) * sizeof(typename Lanes::Element))
                               : load_some<Lanes>(input, left);
    sum += is_new ? term(last) : decltype(sum){};
  }
  const float total = across_lanes<V>(sum, [](auto a, auto b) { return a + b; })[0];
  return total / static_cast<float>(length);
}

template <class V, class Lanes>
[[gnu::flatten]] void normalize_row(NormalizeTask shared_task) {
  const NormalizeTask task = shared_task;
  using Vector = typename Lanes::Vector;
  float origin = 0;
  float mean = 0;
  if (task.centres) {
    origin = (task.length >= Lanes::kLanes ? Lanes::load(task.input) : load_some<Lanes>(task.input, 1))[0];
    mean = mean_of_terms<V, Lanes>(task.input, task.length, [&](Vector x) { return x - origin; });
  }
  const auto deviation = [&](Vector x) { return x - origin - mean; };
  const float variance =
      mean_of_terms<V, Lanes>(task.input, task.length, [&](Vector x) { return deviation(x) * deviation(x); });
  const float factor = 1 / __builtin_sqrtf(variance + task.epsilon);

  const auto result_at = [&](size_t offset, auto load) {
    Vector result = deviation(load(task.input + offset)) * factor;
    if (task.scale != nullptr) result *= load(task.scale + offset);
    if (task.shift != nullptr) result += load(task.shift + offset);
    return result;
  };
  if (task.length < Lanes::kLanes) {
    const Vector only = result_at(0, [&](const Byte* from) { return load_some<Lanes>(from, task.length); });
    return store_some<Lanes>(task.output, only, task.length);
  }
  const auto load = [](const Byte* from) { return Lanes::load(from); };
  const size_t last_offset = (task.length - Lanes::kLanes) * sizeof(typename Lanes::Element);
  const Vector last = result_at(last_offset, load);
  // Four vectors share the tests for a scale and a shift.
  size_t offset = 0;
  for (; offset + 3 * Lanes::kBytes < last_offset; offset += 4 * Lanes::kBytes) {
    Vector results[4];
    const auto update = [&](const Byte* operand, auto combine) {
      TREFOIL_UNROLL
      for (size_t v = 0; v < 4; ++v) combine(results[v], load(operand + offset + v * Lanes::kBytes));
    };
    update(task.input, [&](Vector& result, Vector x) { result = deviation(x) * factor; });
    if (task.scale != nullptr) update(task.scale, [](Vector& result, Vector scale) { result *= scale; });
    if (task.shift != nullptr) update(task.shift, [](Vector& result, Vector shift) { result += shift; });
    TREFOIL_UNROLL
    for (size_t v = 0; v < 4; ++v) Lanes::store(task.output + offset + v * Lanes::kBytes, results[v]);
  }
  for (; offset < last_offset; offset += Lanes::kBytes) Lanes::store(task.output + offset, result_at(offset, load));
  Lanes::store(task.output + last_offset, last);
}

}  // namespace
}  // namespace trefoil::simd

// Layer norm and RMS norm of one row, in the three passes that reference/normalize.h explains. A row is small enough to
// stay in the cache between them.
#pragma once

#include "cpu/kernels/widened.h"

namespace trefoil::simd {
namespace {

/// The mean of term(x) over a row. Four sums hide the latency of an addition.
template <class Lanes, class Term>
TREFOIL_INLINE float mean_of_terms(const Byte* input, size_t length, Term term) {
  typename Lanes::Vector sums[4] = {};
  size_t left = length;
  for (; left >= 4 * Lanes::kLanes; left -= 4 * Lanes::kLanes, input += 4 * Lanes::kBytes) {
    TREFOIL_UNROLL
    for (size_t v = 0; v < 4; ++v) sums[v] += term(Lanes::load(input + v * Lanes::kBytes));
  }
  auto sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  for (; left >= Lanes::kLanes; left -= Lanes::kLanes, input += Lanes::kBytes) sum += term(Lanes::load(input));

  float total = 0;
  TREFOIL_UNROLL
  for (size_t lane = 0; lane < Lanes::kLanes; ++lane) total += sum[lane];
  if (left > 0) {
    // The spare lanes are loaded as zeros, but their terms need not be zero.
    const auto last = term(load_some<Lanes>(input, left));
    for (size_t lane = 0; lane < left; ++lane) total += last[lane];
  }
  return total / static_cast<float>(length);
}

template <class Lanes>
[[gnu::flatten]] void normalize_row(NormalizeTask task) {
  using Vector = typename Lanes::Vector;
  float origin = 0;
  float mean = 0;
  if (task.centres) {
    origin = load_some<Lanes>(task.input, 1)[0];
    mean = mean_of_terms<Lanes>(task.input, task.length, [&](Vector x) { return x - origin; });
  }
  const auto deviation = [&](Vector x) { return x - origin - mean; };
  const float variance =
      mean_of_terms<Lanes>(task.input, task.length, [&](Vector x) { return deviation(x) * deviation(x); });
  const float factor = 1 / __builtin_sqrtf(variance + task.epsilon);

  const auto result_at = [&](size_t offset, auto load) {
    Vector result = deviation(load(task.input + offset)) * factor;
    if (task.scale != nullptr) result *= load(task.scale + offset);
    if (task.shift != nullptr) result += load(task.shift + offset);
    return result;
  };
  const size_t body = task.length / Lanes::kLanes * Lanes::kBytes;
  for (size_t offset = 0; offset < body; offset += Lanes::kBytes) {
    Lanes::store(task.output + offset, result_at(offset, [](const Byte* from) { return Lanes::load(from); }));
  }
  if (const size_t left = task.length % Lanes::kLanes; left > 0) {
    const Vector last = result_at(body, [&](const Byte* from) { return load_some<Lanes>(from, left); });
    store_some<Lanes>(task.output + body, last, left);
  }
}

}  // namespace
}  // namespace trefoil::simd

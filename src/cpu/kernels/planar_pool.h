// Pooling of one plane of floats, with pixels along the lanes. A few rows are first reduced down their windows into
// lines, and then the lines along theirs. Taking several at a time gives the stores of the first step time to reach the
// cache, from where the second can load them at any offset.
#pragma once

#include "cpu/kernels/planar_signatures.h"
#include "cpu/kernels/pool.h"
#include "cpu/kernels/squares.h"

namespace trefoil::simd {
namespace {

/// Calls `finish(x, result)` for vectors that cover `count` pixels, each the reduction of `load(x, tap)` over the taps.
template <class Real, class Reduction, class Load, class Finish>
TREFOIL_INLINE void reduce_taps(size_t count, size_t taps, Load load, Finish finish) {
  constexpr size_t kLanes = Real::kLanes;
  size_t next = 0;
  for (; next + kLanes < count; next += 2 * kLanes) {
    const size_t x[] = {next, block_start(next + kLanes, kLanes, count)};
    typename Real::Vector results[] = {load(x[0], 0), load(x[1], 0)};
#pragma GCC unroll 1
    for (size_t tap = 1; tap < taps; ++tap) {
      results[0] = Reduction::combine(results[0], load(x[0], tap));
      results[1] = Reduction::combine(results[1], load(x[1], tap));
    }
    finish(x[0], results[0]);
    finish(x[1], results[1]);
  }
  if (next >= count) return;
  typename Real::Vector result = load(count - kLanes, 0);
#pragma GCC unroll 1
  for (size_t tap = 1; tap < taps; ++tap) result = Reduction::combine(result, load(count - kLanes, tap));
  finish(count - kLanes, result);
}

template <class Real, class Reduction>
[[gnu::flatten]] void pool_planar_rows(const PlanarPoolTask& shared_task) {
  using Vector = typename Real::Vector;
  const PlanarPoolTask task = shared_task;
  for (size_t row = 0; row < task.rows; ++row) {
    const float* top = task.tops[row];
    float* line = task.lines + row * task.line_stride + task.padding;
    reduce_taps<Real, Reduction>(
        task.input_width, task.heights[row],
        [&](size_t x, size_t tap) { return Real::load(top + tap * task.input_width + x); },
        [&](size_t x, Vector result) { Real::store(line + x, result); });
  }
  const Vector lower = Real::splat(task.lower);
  const Vector upper = Real::splat(task.upper);
  for (size_t row = 0; row < task.rows; ++row) {
    const float* line = task.lines + row * task.line_stride;
    float* output = task.output + row * task.output_width;
    const float factor = 1 / static_cast<float>(static_cast<std::int32_t>(task.heights[row]));
    const auto finish = [&](size_t x, Vector result) {
      if constexpr (std::is_same_v<Reduction, Addition>) result *= Real::load(task.factors + x) * factor;
      Real::store(output + x, Real::clamp(result, lower, upper));
    };
    const auto load = [&](size_t x, size_t tap) { return Real::load(line + x + tap); };
    if (task.every_window != nullptr) {
      reduce_taps<Real, Reduction>(greater((task.output_width - 1) * task.stride + 1, Real::kLanes), task.window, load,
                                   [&](size_t x, Vector result) { Real::store(task.every_window + x, result); });
      for (size_t x = 0; x < task.output_width; ++x) {
        float result = *optimization_barrier(task.every_window + x * task.stride);
        if constexpr (std::is_same_v<Reduction, Addition>) result *= task.factors[x] * factor;
        output[x] = Real::clamp(Real::splat(result), lower, upper)[0];
      }
    } else if (task.stride == 1) {
      reduce_taps<Real, Reduction>(task.output_width, task.window, load, finish);
    } else {
      reduce_taps<Real, Reduction>(
          task.output_width, task.window,
          [&](size_t x, size_t tap) { return load_alternate<Real>(line + 2 * x + tap); }, finish);
    }
  }
}

}  // namespace
}  // namespace trefoil::simd

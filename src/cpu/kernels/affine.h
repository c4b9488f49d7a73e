// What batch, instance and group norm are made of: the sums behind a mean and a variance, and the pass that rescales.
#pragma once

#include "cpu/kernels/basics.h"

namespace trefoil::simd {
namespace {

/// Writes result(x, at) for each vector of a row. The last vector may overlap the one before. It is computed first, so
/// that the output may be the input.
template <class Real, class Result>
TREFOIL_INLINE void transform_row(const float* input, float* output, size_t length, Result result) {
  const size_t last_at = length - Real::kLanes;
  const auto last = result(Real::load(input + last_at), last_at);
  size_t at = 0;
  for (; at + Real::kLanes < last_at; at += 2 * Real::kLanes) {
    const auto first = result(Real::load(input + at), at);
    const auto second = result(Real::load(input + at + Real::kLanes), at + Real::kLanes);
    Real::store(output + at, first);
    Real::store(output + at + Real::kLanes, second);
  }
  if (at < last_at) Real::store(output + at, result(Real::load(input + at), at));
  Real::store(output + last_at, last);
}

template <class Real>
[[gnu::flatten]] void affine_rows(AffineTask shared_task) {
  using Vector = typename Real::Vector;
  AffineTask task = shared_task;  // No store can alias a copy, so its fields stay in registers.
  const Vector lower = Real::splat(task.lower);
  const Vector upper = Real::splat(task.upper);
  const bool is_bounded = task.lower != -__builtin_inff() || task.upper != __builtin_inff();
  // The product is rounded, as it is when it has a node of its own, so fusing the nodes changes no result.
  const auto affine = [&](Vector x, Vector offset, Vector scale, Vector shift) {
    return Real::clamp((x + offset) * scale + shift, lower, upper);
  };
  for (size_t row = 0; row < task.rows; ++row, task.input += task.length, task.output += task.length) {
    if (task.length < Real::kLanes) {
      for (size_t i = 0; i < task.length; ++i) {
        const size_t at = task.is_by_row ? row : i;
        const float result = (*optimization_barrier(task.input + i) + task.offsets[at]) * task.scales[at];
        task.output[i] = lesser(greater(result + task.shifts[at], task.lower), task.upper);
      }
    } else if (task.is_by_row) {
      const Vector offset = Real::splat(task.offsets[row]);
      const Vector scale = Real::splat(task.scales[row]);
      const Vector shift = Real::splat(task.shifts[row]);
      if (is_bounded) {
        transform_row<Real>(task.input, task.output, task.length,
                            [&](Vector x, size_t /*at*/) { return affine(x, offset, scale, shift); });
      } else {
        transform_row<Real>(task.input, task.output, task.length,
                            [&](Vector x, size_t /*at*/) { return (x + offset) * scale + shift; });
      }
    } else {
      transform_row<Real>(task.input, task.output, task.length, [&](Vector x, size_t at) {
        return affine(x, Real::load(task.offsets + at), Real::load(task.scales + at), Real::load(task.shifts + at));
      });
    }
  }
}

template <class V>
Moments row_moments(const float* input, size_t count, float offset) {
  using Real = typename V::Floats;
  using Vector = typename Real::Vector;
  constexpr size_t kVectors = 4;
  Vector sums[kVectors] = {};
  Vector squares[kVectors] = {};
  const auto add = [&](size_t v) {
    const Vector term = Real::load(input + v * V::kLanes) + offset;
    sums[v] += term;
    squares[v] = Real::multiply_add(squares[v], term, term);
  };
  for (; count >= kVectors * V::kLanes; count -= kVectors * V::kLanes, input += kVectors * V::kLanes) {
    TREFOIL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) add(v);
  }
  for (; count >= V::kLanes; count -= V::kLanes, input += V::kLanes) add(0);
  const auto total = [](const Vector(&x)[kVectors]) {
    return across_lanes<V>((x[0] + x[1]) + (x[2] + x[3]), [](Vector a, Vector b) { return a + b; })[0];
  };
  Moments moments{total(sums), total(squares)};
  for (size_t i = 0; i < count; ++i) {
    const float term = *optimization_barrier(input + i) + offset;
    moments = {moments.sum + term, moments.squares + term * term};
  }
  return moments;
}

template <class Real>
void column_moments(const float* input, size_t rows, size_t length, const float* offsets, float* sums, float* squares) {
  using Vector = typename Real::Vector;
  size_t at = 0;
  for (; at + 2 * Real::kLanes <= length; at += 2 * Real::kLanes) {
    const Vector offset[] = {Real::load(offsets + at), Real::load(offsets + at + Real::kLanes)};
    Vector sum[2] = {};
    Vector square[2] = {};
    for (size_t row = 0; row < rows; ++row) {
      TREFOIL_UNROLL
      for (size_t v = 0; v < 2; ++v) {
        const Vector term = Real::load(input + row * length + at + v * Real::kLanes) + offset[v];
        sum[v] += term;
        square[v] = Real::multiply_add(square[v], term, term);
      }
    }
    TREFOIL_UNROLL
    for (size_t v = 0; v < 2; ++v) {
      const size_t place = at + v * Real::kLanes;
      Real::store(sums + place, Real::load(sums + place) + sum[v]);
      Real::store(squares + place, Real::load(squares + place) + square[v]);
    }
  }
  for (; at < length; ++at) {
    Moments moments{};
    for (size_t row = 0; row < rows; ++row) {
      const float term = *optimization_barrier(input + row * length + at) + offsets[at];
      moments = {moments.sum + term, moments.squares + term * term};
    }
    sums[at] += moments.sum;
    squares[at] += moments.squares;
  }
}

}  // namespace
}  // namespace trefoil::simd

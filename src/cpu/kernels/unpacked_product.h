// A few rows times a matrix that is read where it lies. Packing a matrix for gemm.h costs about as much as multiplying
// a dozen rows by it, which is not repaid if it changes on every run.
#pragma once

#include "cpu/kernels/basics.h"

namespace trefoil::simd {
namespace {

/// One row does so little with each element that memory sets the pace. So the matrix is read in order, a few lines at a
/// time, and the sums wait in the output. The last vector may overlap the one before, and so stays in a register.
template <class Real>
void unpacked_row_product(const UnpackedTask& task) {
  using Vector = typename Real::Vector;
  const size_t last = task.end_column - Real::kLanes;
  Vector last_sum{};
  const auto add_lines = [&](size_t first, auto count) {
    constexpr size_t kCount = decltype(count)::value;
    const float* lines = task.right + first * task.columns;
    Vector scalars[kCount];
    TREFOIL_UNROLL
    for (size_t i = 0; i < kCount; ++i) scalars[i] = Real::splat(task.left[first + i]);
    const auto add = [&](Vector sum, size_t column) {
      TREFOIL_UNROLL
      for (size_t i = 0; i < kCount; ++i)
        sum = Real::multiply_add(sum, scalars[i], Real::load(lines + i * task.columns + column));
      return sum;
    };
    for (size_t at = task.first_column; at < last; at += Real::kLanes) {
      Real::store(task.output + at, add(Real::load(task.output + at), at));
    }
    last_sum = add(last_sum, last);
  };
  for (size_t at = task.first_column; at < last; at += Real::kLanes) Real::store(task.output + at, Vector{});
  constexpr size_t kLines = 4;
  size_t line = 0;
  for (; line + kLines <= task.depth; line += kLines) add_lines(line, std::integral_constant<size_t, kLines>());
  for (; line < task.depth; ++line) add_lines(line, std::integral_constant<size_t, 1>());
  const auto finish = [&](size_t column, Vector sum) {
    Real::store(task.output + column, Real::clamp(sum, Real::splat(task.lower), Real::splat(task.upper)));
  };
  for (size_t at = task.first_column; at < last; at += Real::kLanes) finish(at, Real::load(task.output + at));
  finish(last, last_sum);
}

/// Where the rows run out, the last one is repeated. Where the columns do, vectors overlap.
template <class Real>
void unpacked_product(const UnpackedTask& shared_task) {
  using Vector = typename Real::Vector;
  constexpr size_t kVectors = 4;
  const UnpackedTask task = shared_task;
  if (task.rows == 1) return unpacked_row_product<Real>(task);
  const float* rows[kUnpackedRows];
  TREFOIL_UNROLL
  for (size_t r = 0; r < kUnpackedRows; ++r) rows[r] = task.left + lesser(r, task.rows - 1) * task.depth;
  for (size_t next = task.first_column; next < task.end_column; next += kVectors * Real::kLanes) {
    size_t columns[kVectors];
    TREFOIL_UNROLL
    for (size_t v = 0; v < kVectors; ++v)
      columns[v] = block_start(next + v * Real::kLanes, Real::kLanes, task.end_column);
    Vector sums[kUnpackedRows][kVectors] = {};
    const float* line = task.right;
    for (size_t i = 0; i < task.depth; ++i, line += task.columns) {
      Vector scalars[kUnpackedRows];
      TREFOIL_UNROLL
      for (size_t r = 0; r < kUnpackedRows; ++r) scalars[r] = Real::splat(rows[r][i]);
      TREFOIL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        const Vector right = Real::load(line + columns[v]);
        TREFOIL_UNROLL
        for (size_t r = 0; r < kUnpackedRows; ++r) sums[r][v] = Real::multiply_add(sums[r][v], scalars[r], right);
      }
    }
    TREFOIL_UNROLL
    for (size_t i = 0; i < kUnpackedRows * kVectors; ++i) {
      Real::store(task.output + lesser(i / kVectors, task.rows - 1) * task.columns + columns[i % kVectors],
                  Real::clamp(sums[i / kVectors][i % kVectors], Real::splat(task.lower), Real::splat(task.upper)));
    }
  }
}

}  // namespace
}  // namespace trefoil::simd

// A few rows times a matrix that is read where it lies. Packing a matrix for gemm.h costs about as much as multiplying
// a dozen rows by it, which is not repaid if it changes on every run.
#pragma once

#include "cpu/kernels/basics.h"

namespace trefoil::simd {
namespace {

/// Where the rows run out, the last one is repeated. Where the columns do, vectors overlap.
template <class Real>
void unpacked_product(const UnpackedTask& shared_task) {
  using Vector = typename Real::Vector;
  constexpr size_t kVectors = 4;
  const UnpackedTask task = shared_task;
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

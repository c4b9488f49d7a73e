#pragma once

#include "cpu/kernels/widened.h"

namespace trefoil::simd {
namespace {

template <class Lanes>
void sum_row(const Byte* input, size_t count, void* wide) {
  using Vector = typename Lanes::Vector;
  Vector sums[4] = {};
  for (; count >= 4 * Lanes::kLanes; count -= 4 * Lanes::kLanes, input += 4 * Lanes::kBytes) {
    TREFOIL_UNROLL
    for (size_t v = 0; v < 4; ++v) sums[v] += Lanes::load(input + v * Lanes::kBytes);
  }
  Vector sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  for (; count >= Lanes::kLanes; count -= Lanes::kLanes, input += Lanes::kBytes) sum += Lanes::load(input);
  if (count > 0) sum += load_some<Lanes>(input, count);
  typename Lanes::Wide total = 0;
  TREFOIL_UNROLL
  for (size_t lane = 0; lane < Lanes::kLanes; ++lane) total += sum[lane];
  write(wide, total);
}

template <class Lanes, size_t kVectors>
TREFOIL_INLINE void sum_some_columns(const Byte* input, size_t rows, size_t stride, size_t column, void* wide) {
  typename Lanes::Vector sums[kVectors] = {};
  input += column * sizeof(typename Lanes::Element);
  for (size_t row = 0; row < rows; ++row) {
    TREFOIL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) sums[v] += Lanes::load(input + row * stride + v * Lanes::kBytes);
  }
  auto* to = static_cast<typename Lanes::Wide*>(wide) + column;
  TREFOIL_UNROLL
  for (size_t v = 0; v < kVectors; ++v) write(to + v * Lanes::kLanes, sums[v]);
}

template <class Lanes>
void sum_columns(const Byte* input, size_t rows, size_t stride, size_t count, void* wide) {
  constexpr size_t kLanes = Lanes::kLanes;
  if (count < kLanes) {
    typename Lanes::Vector sum{};
    for (size_t row = 0; row < rows; ++row) sum += load_some<Lanes>(input + row * stride, count);
    std::memcpy(wide, &sum, count * sizeof(typename Lanes::Wide));
    return;
  }
  size_t column = 0;
  for (; column + 4 * kLanes <= count; column += 4 * kLanes) {
    sum_some_columns<Lanes, 4>(input, rows, stride, column, wide);
  }
  for (; column < count; column += kLanes) {
    sum_some_columns<Lanes, 1>(input, rows, stride, block_start(column, kLanes, count), wide);
  }
}

}  // namespace
}  // namespace trefoil::simd

#pragma once

#include "cpu/kernels/exponential.h"
#include "cpu/kernels/general_signatures.h"

namespace trefoil::simd {
namespace {

/// A row's last vector reaches into the next row. What it reads there is masked, and what it writes is overwritten.
template <class V>
void short_softmax(const float* input, float* output, size_t rows, size_t length, float beta, float* spare) {
  using Real = typename V::Floats;
  using Vector = typename Real::Vector;
  const size_t count = rows * length;
  const size_t body = (length - 1) / V::kLanes * V::kLanes;
  const auto is_tail = lane_numbers<V>() < static_cast<std::int32_t>(length - body);
  alignas(64) float values[ShortSoftmaxKernel::kBatch + kWideSlack];
  std::memcpy(values, input, count * sizeof(float));
  // Whatever the slack held might be slow to compute with.
  Real::store(values + count, Vector{});
  Real::store(spare + count, Vector{});
  Real::store(spare + count + V::kLanes, Vector{});

  for (size_t row = 0; row < count; row += length) {
    const float* from = values + row;
    Vector top = is_tail ? Real::load(from + body) : Real::splat(-__builtin_inff());
    for (size_t at = 0; at < body; at += V::kLanes) top = Real::max(top, Real::load(from + at));
    top = across_lanes<V>(top, [](Vector a, Vector b) { return Real::max(a, b); });
    for (size_t at = 0; at <= body; at += V::kLanes) Real::store(spare + row + at, Real::load(from + at) - top);
  }
  for (size_t at = 0; at < count; at += 2 * V::kLanes) {
    const Vector first = Exponential<V>(Real::load(spare + at) * beta).value();
    const Vector second = Exponential<V>(Real::load(spare + at + V::kLanes) * beta).value();
    Real::store(spare + at, first);
    Real::store(spare + at + V::kLanes, second);
  }
  for (size_t row = 0; row < count; row += length) {
    const float* from = spare + row;
    Vector sum = is_tail ? Real::load(from + body) : Vector{};
    for (size_t at = 0; at < body; at += V::kLanes) sum += Real::load(from + at);
    const float scale = 1 / across_lanes<V>(sum, [](Vector a, Vector b) { return a + b; })[0];
    for (size_t at = 0; at <= body; at += V::kLanes) Real::store(values + row + at, Real::load(from + at) * scale);
  }
  std::memcpy(output, values, count * sizeof(float));
}

}  // namespace
}  // namespace trefoil::simd

#pragma once

#include "cpu/kernels/exponential.h"
#include "cpu/kernels/lanes.h"
#include "cpu/kernels/widened.h"

namespace trefoil::simd {
namespace {

/// `Comparable` is a Real or a Packed.
template <class V, class Comparable>
TREFOIL_INLINE auto largest(const Byte* input, size_t count) {
  using Element = typename Comparable::Element;
  constexpr size_t kLanes = Comparable::kLanes;
  const auto load = [&](size_t at) { return Comparable::load(input + lesser(at, count - kLanes) * sizeof(Element)); };
  typename Comparable::Vector best{};
  if (count < kLanes) {
    best = load_some<Comparable>(input, count);
  } else {
    typename Comparable::Vector bests[4];
    TREFOIL_UNROLL
    for (size_t v = 0; v < 4; ++v) bests[v] = load(count / (4 * kLanes) * (4 * kLanes) + v * kLanes);
    for (size_t at = 0; at + 4 * kLanes <= count; at += 4 * kLanes) {
      TREFOIL_UNROLL
      for (size_t v = 0; v < 4; ++v) {
        bests[v] = Comparable::max(bests[v], Comparable::load(input + (at + v * kLanes) * sizeof(Element)));
      }
    }
    best = Comparable::max(Comparable::max(bests[0], bests[1]), Comparable::max(bests[2], bests[3]));
    // This leaves the candidates in the first 32 bits.
    best = across_lanes<V>(best, [](auto a, auto b) { return Comparable::max(a, b); });
    count = kLanes / V::kLanes;
  }
  auto result = best[0];
  for (size_t lane = 1; lane < count; ++lane) result = result < best[lane] ? best[lane] : result;
  return result;
}

template <class V, class T, bool kHasBeta>
[[gnu::flatten]] ExponentialSum sum_exponentials(const Byte* input, size_t count, float beta, void* wide) {
  using Lanes = Widened<V, T>;
  using Vector = typename Lanes::Vector;
  const float top = largest<V, typename Lanes::Real>(input, count);
  const auto exponential = [&](Vector x) { return Exponential<V>(kHasBeta ? (x - top) * beta : x - top).value(); };
  auto* output = static_cast<float*>(wide);
  Vector sums[4] = {};
  size_t at = 0;
  for (; at + 4 * V::kLanes <= count; at += 4 * V::kLanes) {
    Vector values[4];
    TREFOIL_UNROLL
    for (size_t v = 0; v < 4; ++v) {
      sums[v] += values[v] = exponential(Lanes::load(input + at * sizeof(T) + v * Lanes::kBytes));
    }
    TREFOIL_UNROLL
    for (size_t v = 0; v < 4; ++v) write(output + at + v * V::kLanes, values[v]);
  }
  Vector sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  for (; at + V::kLanes <= count; at += V::kLanes) {
    const Vector value = exponential(Lanes::load(input + at * sizeof(T)));
    sum += value;
    write(output + at, value);
  }
  if (at < count) {
    // The last vector overlaps the one before, if there is one. Only its new lanes are summed.
    const size_t start = at > 0 ? count - V::kLanes : 0;
    const Vector value = exponential(at > 0 ? Lanes::load(input + start * sizeof(T)) : load_some<Lanes>(input, count));
    write(output + start, value);
    const auto from_first_new = lane_numbers<V>() - static_cast<std::int32_t>(at - start);
    const auto is_new = (from_first_new >= 0) & (from_first_new < static_cast<std::int32_t>(count - at));
    sum += is_new ? value : Vector{};
  }
  return {across_lanes<V>(sum, [](Vector a, Vector b) { return a + b; })[0], 0, top};
}

template <class V, class T>
ExponentialSum real_exponentials(const Byte* input, size_t count, float beta, const std::int32_t* /*table*/,
                                 void* wide) {
  return (beta == 1 ? sum_exponentials<V, T, false> : sum_exponentials<V, T, true>)(input, count, beta, wide);
}

// Neither instruction set gathers faster than scalar loads do. The table for bytes ends with the largest one's entry.
template <class V, class T>
ExponentialSum quantized_exponentials(const Byte* input, size_t count, float /*beta*/, const std::int32_t* table,
                                      void* wide) {
  const std::ptrdiff_t top = largest<V, Packed<V, T>>(input, count);
  const std::int32_t* by_level = sizeof(T) == 1 ? optimization_barrier(table + (UINT8_MAX - top)) : nullptr;
  const auto exponential = [&](std::ptrdiff_t level) -> std::uint32_t {
    // Clang would fold the index's scaling into its extraction, which takes two instructions and not one.
    asm("" : "+r"(level));
    if constexpr (sizeof(T) == 1) return by_level[level];
    const std::ptrdiff_t below = top - level;
    return 2 * ((std::int64_t{table[below & 0xFF]} * table[256 + (below >> 8)] + (1 << 30)) >> 31);
  };
  auto* output = static_cast<std::uint32_t*>(wide);
  std::uint64_t sum = 0;
  size_t at = 0;
  for (const size_t end = count - count % 8; at != end; at += 8) {
    std::uint32_t values[8];
    // The lookups keep the load units busy, so bytes are taken out of one word.
    const auto bytes = read<std::uint64_t>(input + at);
    TREFOIL_UNROLL
    for (size_t i = 0; i < 8; ++i) {
      sum += values[i] =
          exponential(sizeof(T) == 1 ? static_cast<T>(bytes >> 8 * i) : read<T>(input + (at + i) * sizeof(T)));
    }
    TREFOIL_UNROLL
    for (size_t i = 0; i < 8; ++i) output[at + i] = values[i];
  }
  for (; at < count; ++at) sum += output[at] = exponential(read<T>(input + at * sizeof(T)));
  return {0, sum};
}

template <class V>
class Normalize {
 public:
  static constexpr size_t kInputs = 1;

  explicit Normalize(const ElementParameters& p) : factor_(p.factor), scale_(p.scale) {}
  TREFOIL_INLINE auto operator()(typename V::Floats::Vector x) const { return x * scale_; }
  TREFOIL_INLINE auto operator()(typename V::Ints x) const { return factor_(x); }

 private:
  typename V::template Factor<Rounding::Rectified> factor_;
  float scale_;
};

}  // namespace
}  // namespace trefoil::simd

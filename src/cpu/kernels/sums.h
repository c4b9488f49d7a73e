#pragma once

#include "cpu/kernels/widened.h"

namespace trefoil::simd {
namespace {

/// One at a time, which for a few is quicker than to fill part of a vector. The barrier keeps the loop that simple.
template <class Lanes>
TREFOIL_INLINE auto sum_elements(const Byte* input, size_t count, size_t stride) {
  using Element = typename Lanes::Element;
  typename Lanes::Wide total = 0;
  for (size_t i = 0; i < count; ++i) {
    const auto element = read<Element>(optimization_barrier(input + i * stride));
    if constexpr (std::is_arithmetic_v<Element>) {
      total += element;
    } else {
      using Halves = typename VectorOf<std::uint16_t, Lanes::kBytes>::Type;
      const Halves copies = Halves{} + read<std::uint16_t>(&element);
      total += Lanes::load(reinterpret_cast<const Byte*>(&copies))[0];
    }
  }
  return total;
}

template <class V, class Lanes>
void sum_row(const Byte* input, size_t count, void* wide) {
  using Vector = typename Lanes::Vector;
  constexpr size_t kSize = sizeof(typename Lanes::Element);
  if (count < Lanes::kLanes) return write(wide, sum_elements<Lanes>(input, count, kSize));
  Vector sums[4] = {};
  for (; count >= 4 * Lanes::kLanes; count -= 4 * Lanes::kLanes, input += 4 * Lanes::kBytes) {
    TREFOIL_UNROLL
    for (size_t v = 0; v < 4; ++v) sums[v] += Lanes::load(input + v * Lanes::kBytes);
  }
  Vector sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  for (; count >= Lanes::kLanes; count -= Lanes::kLanes, input += Lanes::kBytes) sum += Lanes::load(input);
  // The last vector overlaps the one before, and only its new lanes count.
  const Vector last = Lanes::load(input - (Lanes::kLanes - count) * kSize);
  sum += lane_numbers<V>() >= static_cast<std::int32_t>(Lanes::kLanes - count) ? last : Vector{};
  write(wide, across_lanes<V>(sum, [](Vector a, Vector b) { return a + b; })[0]);
}

template <auto kSumRow>
[[gnu::flatten]] void for_each_row(const Byte* input, size_t rows, size_t stride, size_t count, void* wide) {
  for (size_t row = 0; row < rows; ++row) kSumRow(input + row * stride, count, static_cast<std::int32_t*>(wide) + row);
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
    for (size_t column = 0; column < count; ++column) {
      write(static_cast<typename Lanes::Wide*>(wide) + column,
            sum_elements<Lanes>(input + column * sizeof(typename Lanes::Element), rows, stride));
    }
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

/// Bytes are summed in int16 lanes, which are twice as many, for as long as those cannot overflow.
template <class V, class T>
class ByteSums {
 public:
  static void row(const Byte* input, size_t count, void* wide) {
    using Bytes = typename V::Bytes;
    constexpr size_t kBytes = sizeof(Bytes);
    if (count < kBytes) return sum_row<V, Widened<V, T>>(input, count, wide);
    const auto add = [](Shorts sums, Bytes bytes) { return V::template add_byte_pairs<T>(sums, bytes); };
    // The first vector gives only the bytes that leave a whole number of vectors.
    const auto numbers = reinterpret_cast<Bytes>(lane_numbers<V>() * 0x04040404 + 0x03020100);
    const auto odd = static_cast<std::uint8_t>(count % kBytes);
    Shorts first = add(Shorts{}, numbers < odd ? read<Bytes>(input) : Bytes{});
    input += odd;
    Ints total{};
    for (size_t vectors = count / kBytes; vectors > 0; first = Shorts{}) {
      Shorts second{};
      size_t left = lesser(vectors, kMostTerms / 2 - 4);
      vectors -= left;
      // Each addition takes up to four cycles, so a long row keeps four under way.
      if (__builtin_expect(left >= 8, 0)) {
        Shorts sums[4] = {first};
        for (; left >= 4; left -= 4, input += 4 * kBytes) {
          TREFOIL_UNROLL
          for (size_t v = 0; v < 4; ++v) sums[v] = add(sums[v], read<Bytes>(input + v * kBytes));
        }
        first = sums[0] + sums[1];
        second = sums[2] + sums[3];
      }
      for (; left >= 2; left -= 2, input += 2 * kBytes) {
        first = add(first, read<Bytes>(input));
        second = add(second, read<Bytes>(input + kBytes));
      }
      if (left > 0) first = add(first, read<Bytes>(input));
      const auto pairs = reinterpret_cast<Ints>(first + second);
      total += (V::shift_left(pairs, 16) >> 16) + (pairs >> 16);
    }
    write(wide, across_lanes<V>(total, [](Ints a, Ints b) { return a + b; })[0]);
  }

  static void columns(const Byte* input, size_t rows, size_t stride, size_t count, void* wide) {
    if (count < kShorts) return sum_columns<Widened<V, T>>(input, rows, stride, count, wide);
    // The last vectors end with the row, and so may overlap.
    for (size_t column = 0; column < count; column += kStep) {
      size_t starts[kVectors];
      TREFOIL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) starts[v] = block_start(column + v * kShorts, kShorts, count);
      Ints totals[kVectors][2] = {};
      for (size_t row = 0; row < rows;) {
        Shorts sums[kVectors] = {};
        for (const size_t end = lesser(rows, row + kMostTerms); row < end; ++row) {
          TREFOIL_UNROLL
          for (size_t v = 0; v < kVectors; ++v) sums[v] += V::template load_shorts<T>(input + row * stride + starts[v]);
        }
        TREFOIL_UNROLL
        for (size_t v = 0; v < kVectors; ++v) {
          std::int16_t shorts[kShorts];
          write(shorts, sums[v]);
          totals[v][0] += V::template load<std::int16_t>(shorts);
          totals[v][1] += V::template load<std::int16_t>(shorts + V::kLanes);
        }
      }
      TREFOIL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) write(static_cast<std::int32_t*>(wide) + starts[v], totals[v]);
    }
  }

 private:
  using Ints = typename V::Ints;
  using Shorts = typename V::Shorts;
  static constexpr size_t kShorts = 2 * V::kLanes;
  static constexpr size_t kVectors = 4;
  static constexpr size_t kStep = kVectors * kShorts;
  static constexpr size_t kMostTerms = 128;
};

template <class V>
class RescaleSums {
 public:
  static constexpr size_t kInputs = 1;

  explicit RescaleSums(const ElementParameters& p) : factor_(p.factor) {}
  TREFOIL_INLINE auto operator()(typename V::Ints x) const { return factor_(x); }

 private:
  typename V::template Factor<Rounding::General> factor_;
};

}  // namespace
}  // namespace trefoil::simd

// Products of float rows with 4-bit or 8-bit weights, in integers.
//
// Each chunk of 32 inputs is quantised to int8 with a scale of its own, so that an outlier spoils only its neighbours.
// A chunk's products are summed exactly, and only that sum is scaled and added in float. The columns of a panel lie
// along the lanes, and four inputs at a time are broadcast against them, so no horizontal sum is ever needed. A panel
// is one stream in memory, which suits the prefetcher when there is a single row and the weights are read only once.
//
// A Product supplies the integer part for one instruction set:
//   Real, kVectors, kRows         the vectors, and the tile
//   load<T>(from)                 a vector of narrow integers, widened
//   kBits, kIsSigned, kGain       as in LowBitKernel
//   load_weights(from)            the Weights of one vector of columns, for eight depths
//   load_row(from)                eight inputs
//   multiply_add(partial, row, weights), finish(partial)
#pragma once

#include "cpu/kernels/basics.h"
#include "cpu/kernels/transformer_signatures.h"

namespace trefoil::simd {
namespace {

template <class V>
void quantize_chunk(const float* input, QuantizedChunk& chunk, float* rest) {
  using Real = typename V::Floats;
  using Bits = typename VectorOf<std::uint32_t, sizeof(typename V::Ints)>::Type;
  constexpr size_t kVectors = kChunk / V::kLanes;
  // Magnitudes are ordered like their bits, with NaN last. So a NaN becomes the scale, and reaches the results.
  typename Real::Vector x[kVectors];
  Bits largest{};
  TREFOIL_UNROLL
  for (size_t v = 0; v < kVectors; ++v) {
    x[v] = Real::load(input + v * V::kLanes);
    largest = greater(largest, reinterpret_cast<Bits>(x[v]) & 0x7FFFFFFFU);
  }
  std::uint32_t top = 0;
  TREFOIL_UNROLL
  for (size_t lane = 0; lane < V::kLanes; ++lane) top = greater<std::uint32_t>(top, largest[lane]);
  const auto magnitude = read<float>(&top);
  chunk.scale = magnitude / 127;
  const auto inverse = Real::splat(magnitude > 0x1p-120F ? 127 / magnitude : 0);

  // Adding this rounds to an integer, and leaves it in the low bits.
  const auto rounder = Real::splat(0x1.8p23F);
  typename Real::Vector sums{};
  TREFOIL_UNROLL
  for (size_t v = 0; v < kVectors; ++v) {
    const auto shifted = Real::multiply_add(rounder, x[v], inverse);
    const Bits levels = reinterpret_cast<Bits>(shifted) - reinterpret_cast<Bits>(rounder);
    V::template store<std::int8_t>(chunk.levels + v * V::kLanes, reinterpret_cast<typename V::Ints>(levels));
    const auto negated = rounder - shifted;
    sums += negated;
    if (rest != nullptr) Real::store(rest + v * V::kLanes, Real::multiply_add(x[v], negated, Real::splat(chunk.scale)));
  }
  float sum = 0;
  TREFOIL_UNROLL
  for (size_t lane = 0; lane < V::kLanes; ++lane) sum += sums[lane];
  chunk.negated_sum = sum;
}

template <class Product>
struct LowBitTile {
  using Real = typename Product::Real;
  using Vector = typename Real::Vector;
  static constexpr size_t kVectors = Product::kVectors;
  static constexpr size_t kColumns = kVectors * Real::kLanes;
  static constexpr size_t kStepBytes = kColumns * Product::kBits;  ///< for eight depths
  static constexpr float kHalfRange = 1 << (Product::kBits - 1);

  TREFOIL_INLINE static Vector short_scales_at(const Byte* from) {
    using Bits = typename VectorOf<std::uint32_t, sizeof(Vector)>::Type;
    return reinterpret_cast<Vector>(reinterpret_cast<Bits>(Product::template load<std::int16_t>(from)) << 16);
  }

  // What is still to come off each weight, in the units of the integer sums.
  TREFOIL_INLINE static Vector offsets_at(const Byte* zero_points) {
    const Vector stored = __builtin_convertvector(Product::template load<std::uint8_t>(zero_points), Vector);
    return Product::kIsSigned ? (stored - kHalfRange) * Product::kGain : stored;
  }

  template <size_t kRows, bool kHasOffsets>
  TREFOIL_INLINE static void add_chunk(Vector (&sums)[kRows][kVectors], const QuantizedChunk* chunk, size_t row_stride,
                                       const Byte* weights, const Vector (&scales)[kVectors],
                                       const Vector (&offsets)[kVectors]) {
    typename Product::Partial partials[kRows][kVectors] = {};
    TREFOIL_UNROLL
    for (size_t step = 0; step < kChunk / 8; ++step) {
      typename Product::Weights right[kVectors];
      TREFOIL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        right[v] = Product::load_weights(weights + step * kStepBytes + v * Real::kLanes * 4);
      }
      TREFOIL_UNROLL
      for (size_t r = 0; r < kRows; ++r) {
        const auto left = Product::load_row(chunk[r * row_stride].levels + 8 * step);
        TREFOIL_UNROLL
        for (size_t v = 0; v < kVectors; ++v) Product::multiply_add(partials[r][v], left, right[v]);
      }
    }
    TREFOIL_UNROLL
    for (size_t r = 0; r < kRows; ++r) {
      const QuantizedChunk& own = chunk[r * row_stride];
      TREFOIL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        Vector sum = __builtin_convertvector(Product::finish(partials[r][v]), Vector);
        // Both terms are integers below 2^24, so nothing is lost where they cancel.
        if constexpr (kHasOffsets) sum = Real::multiply_add(sum, offsets[v], Real::splat(own.negated_sum));
        sums[r][v] = Real::multiply_add(sums[r][v], sum, scales[v] * own.scale);
      }
    }
  }

  template <size_t kRows, bool kHasOffsets>
  [[gnu::noinline]] static void multiply_rows(const LowBitTask& task, size_t first_row) {
    constexpr size_t kChunkBytes = kChunk / 8 * kStepBytes;
    constexpr size_t kCacheLine = 64, kPrefetchDistance = 2048;
    Vector sums[kRows][kVectors];
    Vector offsets[kVectors];
    TREFOIL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) {
      offsets[v] = Real::splat(kHalfRange);
      TREFOIL_UNROLL
      for (size_t r = 0; r < kRows; ++r) {
        sums[r][v] = task.bias != nullptr ? Real::load(task.bias + v * Real::kLanes) : Vector{};
      }
    }
    const size_t chunks = task.blocks * task.chunks_per_block;
    const QuantizedChunk* chunk = task.inputs + first_row * chunks;
    const Byte* panel = task.panel;
    for (size_t block = 0; block < task.blocks; ++block) {
      Vector scales[kVectors];
      TREFOIL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        scales[v] = task.has_short_scales ? short_scales_at(panel) : Real::load(panel);
        panel += task.has_short_scales ? sizeof(Vector) / 2 : sizeof(Vector);
      }
      if (kHasOffsets && task.has_zero_points) {
        TREFOIL_UNROLL
        for (size_t v = 0; v < kVectors; ++v) offsets[v] = offsets_at(panel + v * Real::kLanes);
        panel += kColumns;
      }
      for (size_t left = task.chunks_per_block; left > 0; --left, panel += kChunkBytes) {
        // The hardware's prefetcher stops at the end of each page.
        TREFOIL_UNROLL
        for (size_t line = 0; kRows == 1 && line <= kChunkBytes; line += kCacheLine) {
          __builtin_prefetch(panel + kPrefetchDistance + line);
        }
        add_chunk<kRows, kHasOffsets>(sums, chunk++, chunks, panel, scales, offsets);
      }
    }
    TREFOIL_UNROLL
    for (size_t r = 0; r < kRows; ++r) {
      TREFOIL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        Real::store(task.output + (first_row + r) * task.output_stride + v * Real::kLanes, sums[r][v]);
      }
    }
  }

  template <bool kHasOffsets>
  static void multiply_all(const LowBitTask& task) {
    size_t row = 0;
    for (; row + Product::kRows <= task.rows; row += Product::kRows) {
      multiply_rows<Product::kRows, kHasOffsets>(task, row);
    }
    for (; row < task.rows; ++row) multiply_rows<1, kHasOffsets>(task, row);
  }

  static void multiply(const LowBitTask& task) {
    if constexpr (Product::kIsSigned) {
      if (!task.has_zero_points) return multiply_all<false>(task);
    }
    multiply_all<true>(task);
  }
};

/// `V` quantises the inputs, and may be narrower than the product's vectors.
template <class V, class Product>
constexpr LowBitKernel low_bit_kernel(const char* name) {
  using Tile = LowBitTile<Product>;
  return {name, Product::kBits, Tile::kColumns, Product::kIsSigned, Product::kGain, quantize_chunk<V>, Tile::multiply};
}

}  // namespace
}  // namespace trefoil::simd

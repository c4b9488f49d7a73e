// Products of float rows with 4-bit or 8-bit weights, in integers.
//
// Each chunk of 32 inputs is quantised to int8 with a scale of its own, so that an outlier spoils only its neighbours.
// A chunk's products are summed exactly, and only that sum is scaled and added in float. The columns of a panel lie
// along the lanes, and four inputs at a time are broadcast against them, so no horizontal sum is ever needed. A panel
// is one stream in memory, which suits the prefetcher when there is a single row and the weights are read only once.
//
// A Product supplies the integer part for one instruction set:
//   Real, kVectors, kRows         the vectors, and how many a panel has; the rows of a tile
//   load<T>(from)                 a vector of narrow integers, widened
//   kBits, kIsSigned, kGain       as in LowBitKernel
//   kIsCentred                    whether its sums are those of the weights less half their range
//   add_chunk(sums, chunk)        adds the products of one chunk of a tile; StepByStep has the usual way
#pragma once

#include "cpu/kernels/basics.h"
#include "cpu/kernels/transformer_signatures.h"

namespace trefoil::simd {
namespace {

/// The steps of quantising. Each is a loop over all the chunks, because the whole chain for one chunk is too long for
/// a processor to overlap with the next one's.
template <class V>
struct Quantizer {
  using Real = typename V::Floats;
  using Vector = typename Real::Vector;
  using Bits = typename VectorOf<std::uint32_t, sizeof(Vector)>::Type;
  using ForEachChunk = float[kMostChunksAtOnce];
  static constexpr size_t kVectors = kChunk / V::kLanes;

  // Magnitudes are ordered like their bits, with NaN last. So a NaN becomes the scale, and reaches the results.
  TREFOIL_INLINE static void find_largest(const QuantizingTask& task, ForEachChunk& largest) {
    for (size_t i = 0; i < task.count; ++i) {
      Bits top{};
      TREFOIL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        top = greater(top, read<Bits>(task.input + i * kChunk + v * V::kLanes) & 0x7FFFFFFFU);
      }
      largest[i] = reinterpret_cast<Vector>(across_lanes<V>(top, [](Bits a, Bits b) { return greater(a, b); }))[0];
    }
  }

  /// 0 where that would overflow, so that such a chunk becomes zeros.
  TREFOIL_INLINE static Vector inverse(Vector x) { return x > 0x1p-125F ? Real::divide(Real::splat(1), x) : Vector{}; }

  /// Stores the levels of chunk `i`. Returns a vector whose lanes add up to their negated sum.
  TREFOIL_INLINE static Vector round(const QuantizingTask& task, size_t i, float scale, float factor) {
    // Adding this rounds to an integer, and leaves it in the low bits.
    const Vector rounder = Real::splat(0x1.8p23F);
    typename V::Ints levels[kVectors / 4][4];
    Vector sums{};
    TREFOIL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) {
      const size_t at = i * kChunk + v * V::kLanes;
      const Vector x = Real::load(task.input + at);
      const Vector shifted = Real::multiply_add(rounder, x, Real::splat(factor));
      levels[v / 4][v % 4] =
          reinterpret_cast<typename V::Ints>(reinterpret_cast<Bits>(shifted) - reinterpret_cast<Bits>(rounder));
      const Vector negated = rounder - shifted;
      sums += negated;
      if (task.rest != nullptr) Real::store(task.rest + at, Real::multiply_add(x, negated, Real::splat(scale)));
    }
    QuantizedChunk& chunk = *task.chunks[i];
    OutputStage bytes;
    bytes.min = INT8_MIN;
    bytes.max = INT8_MAX;
    TREFOIL_UNROLL
    for (size_t b = 0; b < kVectors / 4; ++b) {
      V::template store_block<std::int8_t>(reinterpret_cast<Byte*>(chunk.levels) + b * 4 * V::kLanes, levels[b], bytes);
    }
    chunk.scale = scale;
    return sums;
  }

  /// For chunks whose largest magnitudes these are.
  TREFOIL_INLINE static Vector scales_for(Vector largest) {
    // Two spare bits make 1.5 times a scale exact, which NEON's products count on.
    return reinterpret_cast<Vector>(reinterpret_cast<Bits>(Real::divide(largest, Real::splat(127))) & ~3U);
  }

  /// `scales` must start as zeros. The factors are their inverses.
  TREFOIL_INLINE static void find_scales(const QuantizingTask& task, ForEachChunk& scales, ForEachChunk& factors) {
    find_largest(task, scales);
    for (size_t i = 0; i < task.count; i += V::kLanes) {
      const Vector scale = scales_for(Real::load(scales + i));
      Real::store(scales + i, scale);
      Real::store(factors + i, inverse(scale));
    }
  }

  static void quantize(const QuantizingTask& shared_task) {
    const QuantizingTask task = shared_task;
    ForEachChunk scales = {};
    ForEachChunk factors;
    find_scales(task, scales, factors);
    for (size_t i = 0; i < task.count; ++i) {
      const Vector sums = round(task, i, scales[i], factors[i]);
      task.chunks[i]->negated_sum = across_lanes<V>(sums, [](Vector a, Vector b) { return a + b; })[0];
    }
  }
};

/// One chunk of a tile, and of some of a panel's vectors.
template <class Vector, size_t kVectors, bool kOffsets>
struct TileChunk {
  static constexpr bool kHasOffsets = kOffsets;

  const QuantizedChunk* rows;
  size_t count;  ///< of the rows that exist, which matters only to a tall product
  const Byte* weights;
  Vector scales[kVectors];
  Vector offsets[kVectors];  ///< what is still to come off each weight, in the units of the integer sums
};

struct LowBitDefaults {
  /// Whether a tile of many rows takes the vectors of a panel one at a time. It then stops after its last row, so one
  /// copy of the code serves any number of them.
  static constexpr bool kIsTall = false;
  /// Whether it is only for weights with a scale for each column, which can then be applied at the end.
  static constexpr bool kHasOneBlock = false;
  static constexpr bool kOutrunsMemory = false;
  static constexpr float kGain = 1;
  /// How many bytes ahead a row or two ask for their weights, and into which cache, as __builtin_prefetch counts them.
  static constexpr size_t kPrefetchDistance = 2048;
  static constexpr int kPrefetchLocality = 3;
  /// Whether the tiles of many rows ask for the next panel, a little with each chunk. Otherwise the first tile waits
  /// for it all.
  static constexpr bool kPrefetchesPanels = false;
  static constexpr decltype(LowBitKernel::prepare) prepare = nullptr;

  /// Brings sums that the product keeps in a layout of its own into rows.
  template <class Sums>
  TREFOIL_INLINE static void put_in_rows(Sums& /*sums*/) {}
};

/// Goes through a chunk eight depths at a time. The Product has
///   load_weights(from)      the Weights of one vector of columns
///   load_row(from)          eight inputs
///   start(row), multiply_add(partial, row, weights), finish(partial)
template <class Product>
struct StepByStep : LowBitDefaults {
  template <class Vector, size_t kRows, size_t kVectors, class Chunk>
  TREFOIL_INLINE static void add_chunk(Vector (&sums)[kRows][kVectors], const Chunk& chunk) {
    using Real = typename Product::Real;
    constexpr size_t kStepBytes = kVectors * Real::kLanes * Product::kBits;
    typename Product::Partial partials[kRows][kVectors];
    TREFOIL_UNROLL
    for (size_t i = 0; i < kRows * kVectors; ++i) {
      partials[i / kVectors][i % kVectors] = Product::start(chunk.rows[i / kVectors]);
    }
    TREFOIL_UNROLL
    for (size_t step = 0; step < kChunk / 8; ++step) {
      typename Product::Weights right[kVectors];
      TREFOIL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        right[v] = Product::load_weights(chunk.weights + step * kStepBytes + v * Real::kLanes * 4);
      }
      TREFOIL_UNROLL
      for (size_t r = 0; r < kRows; ++r) {
        const auto left = Product::load_row(chunk.rows[r].levels + 8 * step);
        TREFOIL_UNROLL
        for (size_t v = 0; v < kVectors; ++v) Product::multiply_add(partials[r][v], left, right[v]);
      }
    }
    TREFOIL_UNROLL
    for (size_t r = 0; r < kRows; ++r) {
      const QuantizedChunk& row = chunk.rows[r];
      TREFOIL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) {
        Vector sum = __builtin_convertvector(Product::finish(partials[r][v]), Vector);
        // Both terms are integers below 2^24, so nothing is lost where they cancel.
        if constexpr (Chunk::kHasOffsets) sum = Real::multiply_add(sum, chunk.offsets[v], Real::splat(row.negated_sum));
        const Vector scale = Product::kHasOneBlock ? Real::splat(row.scale) : chunk.scales[v] * row.scale;
        sums[r][v] = Real::multiply_add(sums[r][v], sum, scale);
      }
    }
  }
};

template <class Product>
struct LowBitTile {
  using Real = typename Product::Real;
  using Vector = typename Real::Vector;
  static constexpr size_t kLanes = Real::kLanes;
  static constexpr size_t kColumns = Product::kVectors * kLanes;
  static constexpr size_t kChunkBytes = kChunk * kColumns * Product::kBits / 8;
  static constexpr size_t kCacheLine = 64;
  static constexpr float kHalfRange = 1 << (Product::kBits - 1);

  TREFOIL_INLINE static Vector short_scales_at(const Byte* from) {
    using Bits = typename VectorOf<std::uint32_t, sizeof(Vector)>::Type;
    return reinterpret_cast<Vector>(reinterpret_cast<Bits>(Product::template load<std::int16_t>(from)) << 16);
  }

  TREFOIL_INLINE static Vector offsets_at(const Byte* zero_points) {
    const Vector stored = __builtin_convertvector(Product::template load<std::uint8_t>(zero_points), Vector);
    return Product::kIsCentred ? (stored - kHalfRange) * Product::kGain : stored;
  }

  template <bool kHasShortScales, size_t kVectors>
  TREFOIL_INLINE static void load_scales(const Byte* block, size_t column, Vector (&scales)[kVectors]) {
    TREFOIL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) {
      const size_t at = column + v * kLanes;
      scales[v] = kHasShortScales ? short_scales_at(block + 2 * at) : Real::load(block + 4 * at);
    }
  }

  /// Also moves the chunk's rows on to the next chunk.
  template <size_t kRows, size_t kVectors, class Chunk>
  TREFOIL_INLINE static void add_chunk(Vector (&sums)[kRows][kVectors], Chunk& chunk, const Byte* panel, size_t column,
                                       size_t tile_bytes) {
    // The hardware's prefetcher stops at the end of each page.
    const Byte* ahead = kRows <= 2 ? optimization_barrier(panel) + Product::kPrefetchDistance : nullptr;
    TREFOIL_UNROLL
    for (size_t line = 0; kRows <= 2 && line <= kChunkBytes; line += kCacheLine) {
      __builtin_prefetch(ahead + line, 0, Product::kPrefetchLocality);
    }
    chunk.weights = panel + 4 * column;
    // Clang would otherwise point at the last row, from where the others are too far back for a load's offset.
    if (Product::kIsTall) chunk.rows = optimization_barrier(chunk.rows);
    Product::add_chunk(sums, chunk);
    chunk.rows = reinterpret_cast<const QuantizedChunk*>(reinterpret_cast<const Byte*>(chunk.rows) + tile_bytes);
  }

  template <size_t kRows, size_t kVectors>
  TREFOIL_INLINE static void clamp_all(Vector (&sums)[kRows][kVectors], const OutputStage& bounds) {
    const Vector lower = Real::splat(bounds.lower), upper = Real::splat(bounds.upper);
    TREFOIL_UNROLL
    for (size_t i = 0; i < kRows * kVectors; ++i) {
      sums[i / kVectors][i % kVectors] = Real::clamp(sums[i / kVectors][i % kVectors], lower, upper);
    }
  }

  /// kRows rows from `first_row`, or as many as are left if the product is tall, by kVectors vectors from `column`.
  template <size_t kRows, size_t kVectors, bool kHasOffsets, bool kHasShortScales>
  [[gnu::noinline]] static void multiply_tile(const LowBitTask& shared_task, const QuantizedChunk* rows,
                                              size_t first_row, size_t column) {
    constexpr size_t kScaleBytes = kColumns * (kHasShortScales ? 2 : 4);
    const LowBitTask task = shared_task;
    Vector sums[kRows][kVectors] = {};
    TileChunk<Vector, kVectors, kHasOffsets> chunk{rows, task.rows - first_row, nullptr, {}, {}};
    for (Vector& offset : chunk.offsets) offset = Real::splat(kHalfRange);
    const Byte* panel = task.panel;
    const size_t tile_bytes = task.tile_rows * sizeof(QuantizedChunk);
    if constexpr (Product::kIsTall && !kHasOffsets) {
      // Most blocks have one chunk, so this is one loop, in which a longer block loads its scales again.
      const QuantizedChunk* end = rows + task.blocks * task.chunks_per_block * task.tile_rows;
      const size_t block_bytes = kScaleBytes + task.chunks_per_block * kChunkBytes;
      const Byte* block = panel;
      panel += kScaleBytes;
      do {
        load_scales<kHasShortScales>(block, column, chunk.scales);
        const Byte* weights = panel;
        panel += kChunkBytes;
        // Behind barriers, so that the compiler selects and does not branch.
        const bool ends_block = panel == block + block_bytes;
        block = optimization_barrier(ends_block ? panel : block);
        panel = optimization_barrier(panel + (ends_block ? kScaleBytes : 0));
        add_chunk(sums, chunk, weights, column, tile_bytes);
      } while (chunk.rows != end);
    } else {
      const Byte* ahead = task.ahead;
      size_t blocks = task.blocks;
      do {
        load_scales<kHasShortScales>(panel, column, chunk.scales);
        panel += kScaleBytes;
        if (kHasOffsets && (Product::kIsCentred || task.has_zero_points)) {
          TREFOIL_UNROLL
          for (size_t v = 0; v < kVectors; ++v) chunk.offsets[v] = offsets_at(panel + column + v * kLanes);
          panel += kColumns;
        }
        size_t chunks = task.chunks_per_block;
        do {
          for (size_t line = 0; Product::kPrefetchesPanels && kRows > 2 && line < task.ahead_lines; ++line) {
            __builtin_prefetch(ahead += task.ahead_stride, 0, 2);
          }
          add_chunk(sums, chunk, panel, column, tile_bytes);
          panel += kChunkBytes;
        } while (--chunks != 0);
      } while (!Product::kHasOneBlock && --blocks != 0);
    }

    Product::put_in_rows(sums);
    const bool adds_rows = kRows == 2 && task.adds_rows;
    TREFOIL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) {
      const Vector bias = task.bias != nullptr ? Real::load(task.bias + column + v * kLanes) : Vector{};
      if (adds_rows) sums[0][v] += sums[kRows - 1][v];
      TREFOIL_UNROLL
      for (size_t r = 0; r < kRows; ++r) {
        sums[r][v] = Product::kHasOneBlock ? Real::multiply_add(bias, sums[r][v], chunk.scales[v]) : sums[r][v] + bias;
      }
    }
    if (__builtin_expect(task.bounds != nullptr, 0)) clamp_all(sums, *task.bounds);
    float* to = task.output + first_row * task.output_stride + column;
    TREFOIL_UNROLL
    for (size_t r = 0; r < kRows; ++r, to = optimization_barrier(to + task.output_stride)) {
      if (r > 0 && (adds_rows || (Product::kIsTall && r >= chunk.count))) break;
      TREFOIL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) Real::store(to + v * kLanes, sums[r][v]);
    }
  }

  template <size_t kRows, bool... kLayout>
  TREFOIL_INLINE static void multiply_rows(const LowBitTask& task, const QuantizedChunk* tile, size_t first,
                                           size_t count) {
    constexpr size_t kVectors = Product::kIsTall ? 1 : Product::kVectors;
    if (Product::kIsTall ? task.tile_rows >= 4 : count == kRows) {
      for (size_t column = 0; column < kColumns; column += kVectors * kLanes) {
        multiply_tile<kRows, kVectors, kLayout...>(task, tile, first, column);
      }
    } else {
      size_t r = 0;
      if constexpr (kRows > 4 && !Product::kIsTall) {
        for (; r + 4 <= count; r += 4) multiply_tile<4, kVectors, kLayout...>(task, tile + r, first + r, 0);
      }
      if constexpr (Product::kOutrunsMemory) {
        for (; r + 2 <= count; r += 2) multiply_tile<2, kVectors, kLayout...>(task, tile + r, first + r, 0);
      }
      for (; r < count; ++r) multiply_tile<1, Product::kVectors, kLayout...>(task, tile + r, first + r, 0);
    }
  }

  template <bool... kLayout>
  static void multiply_all(const LowBitTask& whole) {
    LowBitTask task = whole;
    const size_t chunks = whole.blocks * whole.chunks_per_block;
    if constexpr (Product::kPrefetchesPanels) {
      const size_t share = whole.panel_bytes / (chunks * greater<size_t>((whole.rows + 2) / Product::kRows, 1)) + 1;
      task.ahead_lines = (share + kCacheLine - 1) / kCacheLine;
      task.ahead_stride = (share + task.ahead_lines - 1) / task.ahead_lines;
    }
    for (size_t left = task.panels; left > 0; --left) {
      const QuantizedChunk* tile = task.inputs;
      const Byte* ahead = task.panel + task.panel_bytes;
      for (size_t first = 0; first < whole.rows; first += Product::kRows) {
        task.ahead = ahead;
        ahead += chunks * task.ahead_lines * task.ahead_stride;
        multiply_rows<Product::kRows, kLayout...>(task, tile, first, lesser(Product::kRows, whole.rows - first));
        tile += Product::kRows * chunks;
      }
      task.panel += task.panel_bytes;
      task.output += kColumns;
      if (task.bias != nullptr) task.bias += kColumns;
    }
  }

  template <bool kHasOffsets>
  static void multiply_by_scales(const LowBitTask& task) {
    if constexpr (Product::kBits == 4) {
      if (task.has_short_scales) return multiply_all<kHasOffsets, true>(task);
    }
    multiply_all<kHasOffsets, false>(task);
  }

  static void multiply(const LowBitTask& task) {
    if constexpr (Product::kIsCentred) {
      if (!task.has_zero_points) return multiply_by_scales<false>(task);
    }
    multiply_by_scales<true>(task);
  }
};

template <class V, size_t kBits>
void expand_panel(const ExpandingTask& shared_task) {
  using Real = typename V::Floats;
  using Vector = typename Real::Vector;
  using Ints = typename V::Ints;
  using Words = typename VectorOf<std::uint32_t, sizeof(Vector)>::Type;
  const ExpandingTask task = shared_task;
  const std::uint32_t flip = !task.is_signed ? 0 : kBits == 8 ? 0x80808080 : 0x88888888;
  const Byte* block = task.panel;
  for (size_t b = 0; b < task.blocks; ++b) {
    const Byte* zero_points = block + task.columns * (task.has_short_scales ? 2 : 4);
    const Byte* weights = zero_points + (task.has_zero_points ? task.columns : 0);
    const Byte* end = weights + task.chunks_per_block * kChunk * task.columns * kBits / 8;
    for (size_t column = 0; column < task.columns; column += V::kLanes) {
      const auto short_scale = reinterpret_cast<Words>(V::template load<std::int16_t>(block + 2 * column)) << 16;
      const Vector scale =
          (task.has_short_scales ? reinterpret_cast<Vector>(short_scale) : Real::load(block + 4 * column)) * task.gain;
      const Ints zero_point =
          task.has_zero_points ? V::template load<std::uint8_t>(zero_points + column) : Ints{} + (1 << (kBits - 1));
      // What fills up a block's last chunk is overwritten by the next block.
      float* to = task.output + b * task.block_size * task.output_stride + column;
      for (const Byte* from = weights; from < end; from += 4 * task.columns) {
        __builtin_prefetch(from + LowBitDefaults::kPrefetchDistance);
        const Words word = read<Words>(from + 4 * column) ^ flip;
        TREFOIL_UNROLL
        for (size_t i = 0; i < 32 / kBits; ++i, to += task.output_stride) {
          const Words level = word >> (i % 4 * 8 + i / 4 * 4) & ((1U << kBits) - 1);
          Real::store(to, __builtin_convertvector(reinterpret_cast<Ints>(level) - zero_point, Vector) * scale);
        }
      }
    }
    block = end;
  }
}

/// `V` expands the weights, and may be narrower than the product's vectors.
template <class V, class Product, class Quantizing = Quantizer<V>>
constexpr LowBitKernel low_bit_kernel(const char* name, const LowBitKernel* for_one_block = nullptr) {
  using Tile = LowBitTile<Product>;
  return {name,           Product::kBits,         Product::kRows,   Tile::kColumns, Product::kIsSigned,
          Product::kGain, Quantizing::quantize,   Product::prepare, Tile::multiply, expand_panel<V, Product::kBits>,
          for_one_block,  Product::kOutrunsMemory};
}

}  // namespace
}  // namespace trefoil::simd

// The GEMM micro-kernel, from three parts:
//
//   a product  multiplies a few depths of one row by one vector of channels, with one instruction or two;
//   a tile     starts a register block of sums, runs the product over the depth, and finishes the block;
//   gemm()     walks the tiles.
//
// A product has Sum, kWidth channels in it, Operand and Weight element types, and kPhases multiplies of kGroup depths
// for each load of a row. Instruction sets supply only products and their vector type.
#pragma once

#include "microkernels/basics.h"

namespace trefoil::simd {
namespace {

/// Gives a product its loop over the depth. A product that schedules the loop itself hides `accumulate`. One that sums
/// in a layout of its own sets kHasOwnSums, and has `accumulate_taps` convert once for the whole depth.
template <class Product>
struct Stepwise {
  static constexpr bool kHasOwnSums = false;

  template <size_t kRows, size_t kVectors, class Sum>
  TREFOIL_INLINE static void accumulate(Sum (&sums)[kRows][kVectors], const Byte* const* inputs, size_t first_step,
                                        size_t last_step, const Byte*& weights) {
    constexpr size_t kStepBytes = Product::kPhases * Product::kGroup * sizeof(typename Product::Operand);
    const Byte* rows[kRows];
    TREFOIL_UNROLL
    for (size_t r = 0; r < kRows; ++r) rows[r] = inputs[r];
    size_t offset = first_step * kStepBytes;
    do {
      decltype(Product::load_row(nullptr)) left[kRows];
      multiply<0>(sums, left, rows, offset, weights);
      offset += kStepBytes;
    } while (offset != last_step * kStepBytes);
  }

 private:
  template <int kPhase, size_t kRows, size_t kVectors, class Sum, class Left>
  TREFOIL_INLINE static void multiply(Sum (&sums)[kRows][kVectors], Left (&left)[kRows], const Byte* (&rows)[kRows],
                                      size_t offset, const Byte*& weights) {
    constexpr size_t kVectorBytes = Product::kWidth * Product::kGroup * sizeof(typename Product::Weight);
    decltype(Product::load_weights(nullptr)) right[kVectors];
    TREFOIL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) right[v] = Product::load_weights(weights + v * kVectorBytes);
    weights += kVectors * kVectorBytes;
    TREFOIL_UNROLL
    for (size_t r = 0; r < kRows; ++r) {
      if constexpr (kPhase == 0) left[r] = Product::load_row(rows[r] + offset);
      TREFOIL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) Product::template multiply_add<kPhase>(sums[r][v], left[r], right[v]);
    }
    if constexpr (kPhase + 1 < Product::kPhases) multiply<kPhase + 1>(sums, left, rows, offset, weights);
  }
};

/// One tile's share of the task's tables. Column offsets are in bytes.
struct TilePlace {
  const Byte* const* inputs;
  Byte* const* outputs;
  size_t output_offset;
  const Byte* const* addends;  ///< null for none
  size_t addend_offset;
  const std::int32_t* row_offsets;
};

template <class ProductType, size_t kTileRows, size_t kTileVectors>
struct TileShape {
  using Product = ProductType;
  using Sum = typename Product::Sum;
  static constexpr size_t kRows = kTileRows;
  static constexpr size_t kVectors = kTileVectors;
  static constexpr size_t kColumns = kVectors * Product::kWidth;
  static constexpr size_t kStep = Product::kPhases * Product::kGroup;

  template <size_t kUsedRows>
  TREFOIL_INLINE static void accumulate(Sum (&sums)[kUsedRows][kVectors], const GemmTask& task,
                                        const Byte* const* inputs, const Byte* weights) {
    const auto for_each_tap = [&](auto add_tap) __attribute__((always_inline)) {
      const Byte* const* const end = inputs + task.taps * kRows;
      do {
        add_tap(inputs);
        inputs += kRows;
      } while (inputs != end);
    };
    if constexpr (Product::kHasOwnSums) {
      Product::accumulate_taps(sums, task.steps, weights, for_each_tap);
    } else {
      for_each_tap([&](const Byte* const* rows)
                       __attribute__((always_inline)) { Product::accumulate(sums, rows, 0, task.steps, weights); });
    }
  }

  /// For sums that are too narrow for a whole depth: calls flush() whenever kDepth more would not fit.
  template <size_t kDepth, size_t kUsedRows, class Flush>
  TREFOIL_INLINE static void accumulate_in_parts(Sum (&sums)[kUsedRows][kVectors], const GemmTask& task,
                                                 const Byte* const* inputs, const Byte* weights, Flush flush) {
    size_t room = kDepth / kStep;
    for (size_t tap = 0; tap < task.taps; ++tap) {
      for (size_t step = 0; step < task.steps;) {
        if (room == 0) {
          flush();
          room = kDepth / kStep;
        }
        const size_t steps = lesser(room, task.steps - step);
        Product::accumulate(sums, inputs + tap * kRows, step, step + steps, weights);
        step += steps;
        room -= steps;
      }
    }
  }
};

template <class Sum, size_t kRows, size_t kVectors, class Update>
TREFOIL_INLINE void update_each(Sum (&sums)[kRows][kVectors], Update update) {
  TREFOIL_UNROLL
  for (size_t r = 0; r < kRows; ++r) {
    TREFOIL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) update(sums[r][v], r, v);
  }
}

/// F32 or F16, with an addend, PReLU and a clamp on the way out. The product names its arithmetic as Real.
template <class Product, size_t kRows, size_t kVectors>
struct RealTile : TileShape<Product, kRows, kVectors> {
  using Shape = TileShape<Product, kRows, kVectors>;
  using Real = typename Product::Real;
  using Sum = typename Product::Sum;
  using Output = typename Real::Element;
  static constexpr RequantizerFormat kRequantizer{};
  static constexpr size_t kVectorBytes = sizeof(Sum);

  template <size_t kUsedRows>
  TREFOIL_INLINE static void run(const GemmTask& task, const Byte* panel, const TilePlace& place) {
    const Byte* slopes = panel + kVectors * kVectorBytes;
    Sum sums[kUsedRows][kVectors];
    update_each(sums, [&](Sum& sum, size_t /*r*/, size_t v) { sum = Real::load(panel + v * kVectorBytes); });
    if constexpr (sizeof(Output) == 2) {
      accumulate_halves(sums, task, place.inputs, slopes + kVectors * kVectorBytes);
    } else {
      Shape::accumulate(sums, task, place.inputs, slopes + kVectors * kVectorBytes);
    }

    if (place.addends != nullptr) {
      update_each(sums, [&](Sum& sum, size_t r, size_t v) {
        sum += Real::load(place.addends[r] + place.addend_offset + v * kVectorBytes);
      });
    }
    if (task.epilogue.has_slopes) {
      update_each(sums, [&](Sum& sum, size_t /*r*/, size_t v) {
        sum = Real::prelu(sum, Real::load(slopes + v * kVectorBytes));
      });
    }
    if (task.epilogue.has_bounds) {
      const Sum lower = Real::splat(task.epilogue.stage.lower);
      const Sum upper = Real::splat(task.epilogue.stage.upper);
      update_each(sums, [&](Sum& sum, size_t /*r*/, size_t /*v*/) { sum = Real::clamp(sum, lower, upper); });
    }
    TREFOIL_UNROLL
    for (size_t r = 0; r < kUsedRows; ++r) {
      Byte* output = place.outputs[r] + place.output_offset;
      TREFOIL_UNROLL
      for (size_t v = 0; v < kVectors; ++v) Real::store(output + v * kVectorBytes, sums[r][v]);
    }
  }

 private:
  // A half has 11 bits, and stops growing once its terms are 2^-11 of it. Long sums are therefore made in parts.
  template <size_t kUsedRows>
  TREFOIL_INLINE static void accumulate_halves(Sum (&sums)[kUsedRows][kVectors], const GemmTask& task,
                                               const Byte* const* inputs, const Byte* weights) {
    constexpr size_t kDepth = 256;
    if (task.taps * task.steps * Shape::kStep <= kDepth) return Shape::accumulate(sums, task, inputs, weights);
    Sum totals[kUsedRows][kVectors] = {};
    Shape::template accumulate_in_parts<kDepth>(
        sums, task, inputs, weights, [&]() __attribute__((always_inline)) {
          update_each(sums, [&](Sum& sum, size_t r, size_t v) {
            totals[r][v] += sum;
            sum = Sum{};
          });
          // In memory, or the totals would compete with the sums for registers.
          asm("" : "+m"(totals));
        });
    update_each(sums, [&](Sum& sum, size_t r, size_t v) { sum += totals[r][v]; });
  }
};

/// 8 bits in and out. The product sums into the Octet of its vector type V.
template <class Product, size_t kRows, size_t kVectors>
struct QuantizedTile : TileShape<Product, kRows, kVectors> {
  using Shape = TileShape<Product, kRows, kVectors>;
  using V = typename Product::V;
  using Sum = typename V::Octet;
  using Requantizer = typename V::Requantizer;
  using Output = std::int8_t;
  static constexpr RequantizerFormat kRequantizer = Requantizer::format();

  template <size_t kUsedRows>
  TREFOIL_INLINE static void run(const GemmTask& task, const Byte* panel, const TilePlace& place) {
    const auto* requantizers = reinterpret_cast<const Requantizer*>(panel + kVectors * sizeof(Sum));
    const auto* rounding = reinterpret_cast<const Byte*>(requantizers + kVectors);
    Sum sums[kUsedRows][kVectors];
    update_each(sums, [&](Sum& sum, size_t /*r*/, size_t v) { sum = V::load_octet(panel + v * sizeof(Sum)); });
    Shape::accumulate(sums, task, place.inputs, rounding + kRoundingBytes);
    if (place.row_offsets != nullptr) {
      update_each(sums, [&](Sum& sum, size_t r, size_t /*v*/) { sum = V::add(sum, place.row_offsets[r]); });
    }

    with_rounding(
        read<Rounding>(rounding), [&](auto constant) __attribute__((always_inline)) {
          constexpr Rounding kRounding = decltype(constant)::kValue;
          constexpr size_t kOctets = kUsedRows * kVectors;
          const typename V::Narrower narrower(task.epilogue);
          // Copies, since the stores could otherwise be changing them.
          Requantizer factors[kVectors];
          Byte* outputs[kUsedRows];
          TREFOIL_UNROLL
          for (size_t v = 0; v < kVectors; ++v) factors[v] = requantizers[v];
          TREFOIL_UNROLL
          for (size_t r = 0; r < kUsedRows; ++r) outputs[r] = place.outputs[r];
          TREFOIL_UNROLL
          for (size_t i = 0; i < kOctets; i += 2) {
            const size_t j = lesser(i + 1, kOctets - 1);
            narrower.template store<kRounding>(
                factors[i % kVectors].template apply<kRounding>(sums[i / kVectors][i % kVectors]),
                factors[j % kVectors].template apply<kRounding>(sums[j / kVectors][j % kVectors]),
                outputs[i / kVectors] + place.output_offset + i % kVectors * 8,
                outputs[j / kVectors] + place.output_offset + j % kVectors * 8);
          }
        });
  }
};

/// int16 x int8, on a product whose operands are int16.
template <class Product, size_t kRows, size_t kVectors>
struct WideTile : TileShape<Product, kRows, kVectors> {
  using Shape = TileShape<Product, kRows, kVectors>;
  using Sum = typename Product::Sum;
  using Output = std::int16_t;
  static constexpr RequantizerFormat kRequantizer{};

  template <size_t kUsedRows>
  static void run(const GemmTask& task, const Byte* panel, const TilePlace& place) {
    constexpr size_t kDepth = 256;  // of products up to 2^22
    const auto* channels = reinterpret_cast<const WideChannel*>(panel);
    Sum sums[kUsedRows][kVectors] = {};
    std::int64_t totals[kUsedRows][Shape::kColumns] = {};
    const auto flush = [&]() __attribute__((always_inline)) {
      std::int32_t parts[kUsedRows][Shape::kColumns];
      update_each(sums, [&](Sum& sum, size_t r, size_t v) {
        Product::V::store_octet(&parts[r][v * 8], sum);
        sum = Sum{};
      });
      for (size_t r = 0; r < kUsedRows; ++r) {
        for (size_t c = 0; c < Shape::kColumns; ++c) totals[r][c] += parts[r][c];
      }
    };
    Shape::template accumulate_in_parts<kDepth>(sums, task, place.inputs, panel + Shape::kColumns * sizeof(WideChannel),
                                                flush);
    flush();
    for (size_t r = 0; r < kUsedRows; ++r) {
      finish_wide(totals[r], channels, Shape::kColumns, task.epilogue.stage, place.outputs[r] + place.output_offset);
    }
  }
};

/// Whole tiles of one panel, and a half tile at the end if that is enough.
template <class Tile>
[[gnu::noinline, gnu::flatten]] void run_tiles(const GemmTask& shared_task, const Byte* panel, const TilePlace& first,
                                               size_t rows) {
  constexpr size_t kHalf = Tile::kRows / 2;
  const GemmTask task = shared_task;
  TilePlace place = first;
  for (; rows > kHalf; rows -= lesser(rows, Tile::kRows)) {
    Tile::template run<Tile::kRows>(task, panel, place);
    place.inputs += task.taps * Tile::kRows;
    place.outputs += Tile::kRows;
    if (place.addends != nullptr) place.addends += Tile::kRows;
    if (place.row_offsets != nullptr) place.row_offsets += Tile::kRows;
  }
  if constexpr (kHalf > 0) {
    if (rows > 0) Tile::template run<kHalf>(task, panel, place);
  }
}

/// A panel that the output or the addend ends inside goes through buffers, a tile at a time.
template <class Tile>
void run_partial_panel(const GemmTask& task, const Byte* panel, size_t column) {
  constexpr size_t kSize = sizeof(typename Tile::Output);
  const size_t columns = lesser(task.columns - column, Tile::kColumns);
  const size_t addend_columns = lesser(greater(task.addend_columns, column) - column, Tile::kColumns);
  alignas(32) Byte results[Tile::kRows][Tile::kColumns * kSize];
  alignas(32) Byte addends[Tile::kRows][Tile::kColumns * kSize] = {};
  Byte* result_rows[Tile::kRows];
  const Byte* addend_rows[Tile::kRows];
  for (size_t r = 0; r < Tile::kRows; ++r) {
    result_rows[r] = results[r];
    addend_rows[r] = addends[r];
  }
  for (size_t row = 0; row < task.rows; row += Tile::kRows) {
    const size_t rows = lesser(task.rows - row, Tile::kRows);
    for (size_t r = 0; r < rows && addend_columns > 0; ++r) {
      std::memcpy(addends[r], task.addends[row + r] + column * kSize, addend_columns * kSize);
    }
    run_tiles<Tile>(task, panel,
                    {task.inputs + row * task.taps, result_rows, 0, addend_columns > 0 ? addend_rows : nullptr, 0,
                     task.row_offsets != nullptr ? task.row_offsets + row : nullptr},
                    rows);
    for (size_t r = 0; r < rows; ++r) copy_few(task.outputs[row + r] + column * kSize, results[r], columns * kSize);
  }
}

template <class Tile>
void gemm(const GemmTask& task) {
  const Byte* panel = task.weights;
  for (size_t column = 0; column < task.columns; column += Tile::kColumns, panel += task.panel_bytes) {
    const size_t end = column + Tile::kColumns;
    const bool has_addend = column < task.addend_columns;
    if (end > task.columns || (has_addend && end > task.addend_columns)) {
      run_partial_panel<Tile>(task, panel, column);
    } else {
      const size_t offset = column * sizeof(typename Tile::Output);
      run_tiles<Tile>(
          task, panel,
          {task.inputs, task.outputs, offset, has_addend ? task.addends : nullptr, offset, task.row_offsets},
          task.rows);
    }
  }
}

template <class Tile>
constexpr GemmKernel gemm_kernel(const char* name, float macs_per_cycle, Cores cores = Cores::Any,
                                 void (*inspect)(Byte*, size_t) = nullptr) {
  using Product = typename Tile::Product;
  static_assert(Tile::kColumns * sizeof(typename Tile::Output) <= 256, "copy_few");
  return {name,
          kTypeOf<typename Tile::Output>,
          Tile::kRows,
          Tile::kColumns,
          Product::kGroup,
          Tile::kStep,
          sizeof(typename Product::Operand),
          macs_per_cycle,
          Tile::kRequantizer,
          gemm<Tile>,
          cores,
          inspect};
}

}  // namespace
}  // namespace trefoil::simd

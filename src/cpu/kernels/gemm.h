// The GEMM micro-kernel, from three parts:
//
//   a product  multiplies a few depths of one row by one vector of channels, with one instruction or two;
//   a tile     starts a register block of sums, runs the product over the depth, and finishes the block;
//   gemm()     walks the tiles, or for a row or two sweeps several panels at once.
//
// A product has Sum, kWidth channels in it, Operand and Weight element types, and kPhases multiplies of kGroup depths
// for each step of its `accumulate`. Instruction sets supply only products and their vector type.
#pragma once

#include "cpu/kernels/gemm_tiles.h"

namespace trefoil::simd {
namespace {

/// The tiles of so many rows cover a panel between them, unless that would skip cache lines.
template <class Tile>
size_t lookahead_stride(size_t rows) {
  constexpr size_t kStepBytes = Tile::kStep * Tile::kColumns * sizeof(typename Tile::Product::Weight);
  const size_t tiles = (rows + Tile::kRows - 1) / Tile::kRows;
  return lesser<size_t>((kStepBytes + tiles - 1) / tiles, 64);
}

/// In one function with the whole tile, GCC keeps some of either's sums on the stack, though x86 has registers to
/// spare.
template <class Tile>
[[gnu::noinline, gnu::flatten]] void run_half_tile(const GemmTask& task, const Byte* panel, const TilePlace place) {
  Tile::template run<Tile::kRows / 2>(task, panel, place);
}

/// Whole panels: of each, whole tiles, and a half tile at the end if that is enough.
template <class Tile>
[[gnu::noinline, gnu::flatten]] void run_tiles(const GemmTask& shared_task, const Byte* panel, size_t panels,
                                               const TilePlace& first, size_t all_rows) {
  constexpr size_t kHalf = Tile::kRows / 2;
  const GemmTask task = shared_task;
  const size_t steps = task.taps * task.steps;
  const size_t share = Tile::Product::kLooksAhead && task.fetch_until != nullptr ? lookahead_stride<Tile>(all_rows) : 0;
  for (size_t i = 0; i < panels; ++i, panel += task.panel_bytes) {
    TilePlace place = first;
    const bool has_next = share != 0 && panel + task.panel_bytes < task.fetch_until;
    place.ahead = has_next ? Lookahead{panel + task.panel_bytes, share} : Lookahead{panel, 0};
    place.offset += i * Tile::kColumns * sizeof(typename Tile::Output);
    auto rows = static_cast<std::ptrdiff_t>(all_rows);
    for (; rows > std::ptrdiff_t{kHalf}; rows -= Tile::kRows) {
      Tile::template run<Tile::kRows>(task, panel, place);
      place.inputs += task.taps * Tile::kRows;
      place.row += Tile::kRows;
      place.ahead.next += steps * place.ahead.stride;
    }
    if constexpr (kHalf > 0) {
      if (rows <= 0) continue;
      if constexpr (Tile::Product::kCallsHalfTile) {
        run_half_tile<Tile>(shared_task, panel, place);
      } else {
        Tile::template run<kHalf>(task, panel, place);
      }
    }
  }
}

/// A panel that the output or the addend ends inside goes through buffers.
template <class Tile>
void run_partial_panel(const GemmTask& task, const Byte* panel, size_t column) {
  constexpr size_t kSize = sizeof(typename Tile::Output);
  const size_t columns = lesser(task.columns - column, Tile::kColumns);
  const size_t addend_columns = lesser(greater(task.addend_columns, column) - column, Tile::kColumns);
  // Several tiles, so that the stores of the last have landed before they are read back in other pieces.
  constexpr size_t kRows = 4 * Tile::kRows;
  alignas(32) Byte results[kRows][Tile::kColumns * kSize];
  alignas(32) Byte addends[kRows][Tile::kColumns * kSize];
  if (addend_columns > 0) std::memset(addends, 0, sizeof addends);
  Byte* result_rows[kRows];
  const Byte* addend_rows[kRows];
  for (size_t r = 0; r < kRows; ++r) {
    result_rows[r] = results[r];
    addend_rows[r] = addends[r];
  }
  for (size_t row = 0; row < task.rows; row += kRows) {
    const size_t rows = lesser(task.rows - row, kRows);
    for (size_t r = 0; r < rows && addend_columns > 0; ++r) {
      std::memcpy(addends[r], task.addends[row + r] + column * kSize, addend_columns * kSize);
    }
    run_tiles<Tile>(task, panel, 1,
                    {task.inputs + row * task.taps, result_rows, addend_columns > 0 ? addend_rows : nullptr,
                     task.row_offsets != nullptr ? task.row_offsets + row : nullptr, 0, 0, row},
                    rows);
    // One piece of all the rows at a time, which takes the branches out of the loop.
    size_t at = 0;
    TREFOIL_UNROLL
    for (int power = 8; power >= 0; --power) {
      const size_t piece = size_t{1} << power;
      if (piece > sizeof results[0] || (columns * kSize & piece) == 0) continue;
      for (size_t r = 0; r < rows; ++r)
        std::memcpy(task.outputs[row + r] + column * kSize + at, results[r] + at, piece);
      at += piece;
    }
  }
}

/// How many rows are few enough for `run_few_rows`. A product with its own layout of sums has enough of them in a half
/// tile.
template <class Tile>
constexpr size_t kFewRows = Tile::kRows == 1 || Tile::Product::kHasOwnSums ? 0 : greater<size_t>(Tile::kRows / 4, 1);
template <class Tile>
constexpr size_t kPanelsAtOnce = lesser<size_t>(8 / Tile::kVectors, 4);

/// A single row, as when a language model makes a token, has too few sums in one panel to keep the multipliers busy,
/// since each sum must wait some cycles for its last product. So the row sweeps several panels at once, and weights
/// that were packed for many rows serve it as well as any. Every sum still takes its terms in the same order, so a
/// row's results do not depend on how many others there are.
template <class Tile>
[[gnu::noinline, gnu::flatten]] void run_few_rows(const GemmTask& shared_task) {
  constexpr size_t kPanels = kPanelsAtOnce<Tile>;
  constexpr size_t kSize = sizeof(typename Tile::Output);
  constexpr size_t kColumns = kPanels * Tile::kColumns;
  const GemmTask task = shared_task;
  // The tile takes each panel's piece of these buffers for a row of its own.
  alignas(64) Byte results[kColumns * kSize];
  alignas(64) Byte addends[kColumns * kSize];
  Byte* result_rows[kPanels];
  const Byte* addend_rows[kPanels];
  for (size_t p = 0; p < kPanels; ++p) {
    result_rows[p] = results + p * Tile::kColumns * kSize;
    addend_rows[p] = addends + p * Tile::kColumns * kSize;
  }
  for (size_t column = 0; column < task.columns; column += kColumns) {
    // Where the panels run out, the last one is repeated.
    SeveralPanels<kPanels> panels;
    TREFOIL_UNROLL
    for (size_t p = 0; p < kPanels; ++p) {
      const size_t index = lesser(column + p * Tile::kColumns, task.columns - 1) / Tile::kColumns;
      panels.at[p] = task.weights + index * task.panel_bytes;
    }
    const bool has_addend = column < task.addend_columns;
    for (size_t row = 0; row < task.rows; ++row) {
      if (has_addend) {
        std::memset(addends, 0, sizeof addends);
        std::memcpy(addends, task.addends[row] + column * kSize,
                    lesser(task.addend_columns - column, kColumns) * kSize);
      }
      std::int32_t offsets[kPanels];
      for (std::int32_t& offset : offsets) offset = task.row_offsets != nullptr ? task.row_offsets[row] : 0;
      Tile::template run<kPanels>(
          task, panels, {task.inputs + row, result_rows, has_addend ? addend_rows : nullptr, offsets, 0, 0, row});
      std::memcpy(task.outputs[row] + column * kSize, results, lesser(task.columns - column, kColumns) * kSize);
    }
  }
}

template <class Tile>
void gemm(const GemmTask& task) {
  if constexpr (kFewRows<Tile> != 0) {
    if (task.rows <= kFewRows<Tile>) return run_few_rows<Tile>(task);
  }
  for (size_t column = 0; column < task.columns;) {
    const Byte* panel = task.weights + column / Tile::kColumns * task.panel_bytes;
    const bool has_addend = column < task.addend_columns;
    constexpr bool kMasks = Tile::Product::kMasksColumns;
    const size_t columns = (has_addend ? task.addend_columns : task.columns) - column;
    const size_t panels = (kMasks ? columns + Tile::kColumns - 1 : columns) / Tile::kColumns;
    if (!kMasks && panels == 0) {
      run_partial_panel<Tile>(task, panel, column);
    } else {
      run_tiles<Tile>(task, panel, panels,
                      {task.inputs, task.outputs, has_addend ? task.addends : nullptr, task.row_offsets, 0,
                       column * sizeof(typename Tile::Output)},
                      task.rows);
    }
    column += greater<size_t>(panels, 1) * Tile::kColumns;
  }
}

template <class Tile>
constexpr GemmKernel gemm_kernel(const char* name, float macs_per_cycle, Cores cores = Cores::Any,
                                 void (*inspect)(Byte*, size_t) = nullptr) {
  using Product = typename Tile::Product;
  static_assert(Tile::kColumns * sizeof(typename Tile::Output) <= 256, "run_partial_panel");
  static_assert(sizeof(typename Product::Weight) > 1 || Tile::kColumns * Tile::kStep % 16 == 0, "PanelWriter");
  // The deeper a group, the more partial sums there are to add up at the end.
  constexpr float kFinishingCycles = Product::kGroup > 8 ? 1.5F : Product::kGroup > 4 ? 0.4F : 0.25F;
  return {name,
          kTypeOf<typename Tile::Output>,
          kTypeOf<typename Product::Weight>,
          Tile::kRows,
          Tile::kColumns,
          kFewRows<Tile>,
          kPanelsAtOnce<Tile>,
          Product::kGroup,
          Tile::kStep,
          sizeof(typename Product::Operand),
          macs_per_cycle,
          Tile::kRequantizer,
          gemm<Tile>,
          cores,
          inspect,
          /*input_offset=*/0,
          /*most_columns=*/SIZE_MAX,
          Product::kMasksColumns,
          /*narrow=*/nullptr,
          Product::kNeedsAddendsFetched,
          kFinishingCycles,
          Tile::kSkipsTaps};
}

}  // namespace
}  // namespace trefoil::simd

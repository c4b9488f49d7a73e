// The matrix product of the layers with state. Unlike gemm.h it finishes nothing, as a gate has two sums to combine.
//
// A product has Sum, kWidth columns in it, Operand and Weight element types, and kGroup depths in each multiply. It
// also says what fits the registers: kVectors sums across a panel, kRows rows of one panel, and kPanels for one row.
#pragma once

#include "cpu/kernels/basics.h"
#include "cpu/kernels/recurrent_signatures.h"

namespace trefoil::simd {
namespace {

template <class Real, size_t kPanelVectors, size_t kTileRows>
struct RealPanelProduct {
  using Sum = typename Real::Vector;
  using Operand = float;
  using Weight = float;
  static constexpr size_t kWidth = Real::kLanes, kGroup = 1;
  static constexpr size_t kVectors = kPanelVectors, kRows = kTileRows, kPanels = 8 / kVectors;

  TREFOIL_INLINE static Sum load_row(const Byte* from) { return Real::splat(read<float>(from)); }
  TREFOIL_INLINE static Sum load_weights(const Byte* from) { return Real::load(from); }
  TREFOIL_INLINE static void multiply_add(Sum& sum, Sum row, Sum weights) {
    sum = Real::multiply_add(sum, weights, row);
  }
};

/// Where the rows or the panels run out, the last one is repeated.
template <class Product, size_t kRows, size_t kPanels>
[[gnu::noinline]] void multiply_tile(const PanelTask& task, size_t first_row, size_t first_panel) {
  using Sum = typename Product::Sum;
  constexpr size_t kVectors = Product::kVectors;
  constexpr size_t kAcross = kPanels * kVectors;
  constexpr size_t kStepBytes = Product::kGroup * sizeof(typename Product::Operand);
  constexpr size_t kVectorBytes = Product::kWidth * Product::kGroup * sizeof(typename Product::Weight);
  const auto row_at = [&](size_t r) { return lesser(first_row + r, task.rows - 1); };
  const auto panel_at = [&](size_t p) { return lesser(first_panel + p, task.panels - 1); };

  const Byte* rows[kRows];
  const Byte* panels[kPanels];
  Sum sums[kRows][kAcross];
  TREFOIL_UNROLL
  for (size_t p = 0; p < kPanels; ++p) panels[p] = task.weights + panel_at(p) * task.panel_bytes;
  TREFOIL_UNROLL
  for (size_t r = 0; r < kRows; ++r) {
    rows[r] = task.operands + row_at(r) * task.operand_stride;
    TREFOIL_UNROLL
    for (size_t i = 0; i < kAcross; ++i) sums[r][i] = read<Sum>(panels[i / kVectors] + i % kVectors * sizeof(Sum));
  }

  const size_t end = task.steps * kStepBytes;
  size_t depth = 0;
  size_t offset = kVectors * sizeof(Sum);
  do {
    decltype(Product::load_weights(nullptr)) weights[kAcross];
    TREFOIL_UNROLL
    for (size_t r = 0; r < kRows; ++r) {
      const auto row = Product::load_row(rows[r] + depth);
      TREFOIL_UNROLL
      for (size_t i = 0; i < kAcross; ++i) {
        if (r == 0) weights[i] = Product::load_weights(panels[i / kVectors] + offset + i % kVectors * kVectorBytes);
        Product::multiply_add(sums[r][i], row, weights[i]);
      }
    }
    offset += kVectors * kVectorBytes;
    depth += kStepBytes;
  } while (depth != end);

  size_t columns[kPanels];
  Byte* results[kRows];
  TREFOIL_UNROLL
  for (size_t p = 0; p < kPanels; ++p) columns[p] = panel_at(p) * kVectors * sizeof(Sum);
  TREFOIL_UNROLL
  for (size_t r = 0; r < kRows; ++r) results[r] = task.sums + row_at(r) * task.sum_stride;
  TREFOIL_UNROLL
  for (size_t r = 0; r < kRows; ++r) {
    TREFOIL_UNROLL
    for (size_t i = 0; i < kAcross; ++i) {
      const Sum sum = sums[r][i];
      write(results[r] + columns[i / kVectors] + i % kVectors * sizeof(Sum), sum);
    }
  }
}

/// A row or two have too few sums in one panel to keep the multipliers busy, so they take several panels at once.
template <class Product>
void multiply_panels(const PanelTask& task) {
  constexpr size_t kRows = Product::kRows;
  constexpr size_t kPanels = Product::kPanels;
  const size_t rest = task.rows % kRows <= 4 ? task.rows % kRows : 0;
  const size_t body = task.rows - rest;
  const size_t sweeps = (task.panels + kPanels - 1) / kPanels;
  for (size_t sweep = 0; sweep < sweeps; ++sweep) {
    const size_t first = (task.runs_backwards ? sweeps - 1 - sweep : sweep) * kPanels;
    for (size_t panel = first; task.rows > 1 && panel < lesser(first + kPanels, task.panels); ++panel) {
      for (size_t row = 0; row < body; row += kRows) multiply_tile<Product, kRows, 1>(task, row, panel);
      if (rest > 2) multiply_tile<Product, 4, 1>(task, body, panel);
      if (rest == 2 && panel % (kPanels / 2) == 0) multiply_tile<Product, 2, kPanels / 2>(task, body, panel);
    }
    if (rest == 1) multiply_tile<Product, 1, kPanels>(task, body, first);
  }
}

template <class Product>
constexpr PanelKernel panel_kernel(const char* name, float macs_per_cycle) {
  static_assert(Product::kVectors * Product::kWidth % 8 == 0, "PackedMatrix packs up to 8 columns at a time");
  static_assert(kWidestPanel % (Product::kVectors * Product::kWidth) == 0);
  return {name,
          kTypeOf<typename Product::Weight>,
          Product::kVectors * Product::kWidth,
          Product::kGroup,
          sizeof(typename Product::Operand),
          macs_per_cycle,
          multiply_panels<Product>};
}

}  // namespace
}  // namespace trefoil::simd

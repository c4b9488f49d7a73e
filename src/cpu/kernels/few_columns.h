// A float product for layers with very few output channels, such as the last of a segmentation model. Channels along
// the lanes would leave most of them empty, so here the depth lies along them, and they are added up at the end.
#pragma once

#include "cpu/kernels/gemm.h"

namespace trefoil::simd {
namespace {

template <class V, size_t kUsedColumns>
struct FewColumns : ProductDefaults {
  using Real = typename V::Floats;
  using Sum = typename Real::Vector;
  using Operand = float;
  using Weight = float;
  static constexpr size_t kWidth = Real::kLanes, kGroup = Real::kLanes, kMostColumns = kUsedColumns;
  static constexpr int kPhases = 1;
  static constexpr bool kHasOwnSums = true;

  template <size_t kRows, class ForEachTap>
  TREFOIL_INLINE static void accumulate_taps(Sum (&sums)[kRows][1], size_t steps, const Byte* weights,
                                             ForEachTap for_each_tap) {
    Sum partials[kRows][kUsedColumns] = {};
    for_each_tap([&](const Byte* const* rows) {
      for (size_t at = 0; at < steps * sizeof(Sum); at += sizeof(Sum), weights += kWidth * sizeof(Sum)) {
        update_each(partials, [&](Sum& partial, size_t r, size_t c) {
          partial = Real::multiply_add(partial, Real::load(rows[r] + at), Real::load(weights + c * sizeof(Sum)));
        });
      }
    });
    const auto lanes = lane_numbers<V>();
    update_each(partials, [&](Sum& partial, size_t r, size_t c) {
      const Sum total = across_lanes<V>(partial, [](Sum a, Sum b) { return a + b; });
      sums[r][0] = lanes == static_cast<std::int32_t>(c) ? sums[r][0] + total : sums[r][0];
    });
  }
};

/// `macs_per_cycle` are the useful ones.
template <class Tile>
constexpr GemmKernel few_columns_kernel(const char* name, float macs_per_cycle) {
  using Product = typename Tile::Product;
  GemmKernel kernel = gemm_kernel<Tile>(name, macs_per_cycle * Product::kWidth / Product::kMostColumns);
  kernel.most_columns = Product::kMostColumns;
  return kernel;
}

}  // namespace
}  // namespace trefoil::simd

// Floats in and out, with 8-bit weights and 8-bit products between. cpu/dynamic_convolution.cpp says how they fit in.
#pragma once

#include "cpu/kernels/gemm.h"

namespace trefoil::simd {
namespace {

/// A panel's header has an int32 sum of weights for each column, and then a float scale, bias and slope for each.
template <class Product, size_t kRows, size_t kVectors>
struct DynamicTile : TileShape<Product, kRows, kVectors> {
  using Shape = TileShape<Product, kRows, kVectors>;
  using V = typename Product::V;
  using Sum = typename V::Octet;
  using Real = typename V::Floats;
  using Vector = typename Real::Vector;
  using Output = float;
  static constexpr RequantizerFormat kRequantizer{3 * sizeof(Sum), nullptr, false, Product::kWidth};

  template <size_t kUsedRows, class Panel>
  TREFOIL_INLINE static void run(const GemmTask& task, Panel panel, const TilePlace& place) {
    constexpr size_t kListBytes = kVectors * sizeof(Sum);
    Sum sums[kUsedRows][kVectors];
    // An offset that all the rows share is cheaper to put in at the start.
    const std::int32_t offset = task.has_scale_per_row ? 0 : static_cast<std::int32_t>(task.input_scales->offset);
    if constexpr (Product::kLoadsEachBias && kIsOnePanel<Panel>) {
      Sum starts[kVectors];
      for (size_t v = 0; v < kVectors; ++v) starts[v] = times(panel + v * sizeof(Sum), offset);
      asm volatile("" : "+m"(starts));
      Shape::start(sums, reinterpret_cast<const Byte*>(starts), [](const Byte* from) { return V::load_octet(from); });
    } else {
      Shape::start(sums, panel, [&](const Byte* from) { return times(from, offset); });
    }
    Shape::accumulate(sums, task, place, panel + (4 * kListBytes + sizeof(Sum)));
    Shape::template add_row_offsets<V>(sums, place);
    Vector results[kUsedRows][kVectors * kParts];
    const auto floats = [](typename V::Ints integers) { return __builtin_convertvector(integers, Vector); };
    const auto list = [&](size_t which, size_t r, size_t v) {
      return for_row(panel, r) + which * kListBytes + v * sizeof(Vector);
    };
    if (task.has_scale_per_row) {
      const DynamicScale* rows = task.input_scales + place.first_row + place.row;
      update_each(results, [&](Vector& result, size_t r, size_t v) {
        const DynamicScale& row = rows[kIsOnePanel<Panel> ? r : 0];
        const Vector sum = Real::multiply_add(floats(part(sums[r][v / kParts], v % kParts)),
                                              floats(read<typename V::Ints>(list(0, r, v))), Real::splat(row.offset));
        result = Real::multiply_add(Real::load(list(2, r, v)), sum, Real::load(list(1, r, v)) * row.scale);
      });
    } else {
      update_each(results, [&](Vector& result, size_t r, size_t v) {
        result = Real::multiply_add(Real::load(list(2, r, v)), floats(part(sums[r][v / kParts], v % kParts)),
                                    Real::load(list(1, r, v)) * task.input_scales->scale);
      });
    }
    finish_reals<Real, Product::kMasksColumns && kIsOnePanel<Panel>>(results, task, place, panel + 3 * kListBytes);
  }

 private:
  static constexpr size_t kParts = sizeof(Sum) / sizeof(Vector);

  TREFOIL_INLINE static typename V::Ints part(const Sum& sum, [[maybe_unused]] size_t which) {
    if constexpr (kParts == 1) {
      return sum;
    } else {
      return which == 0 ? sum.low : sum.high;
    }
  }

  /// It wraps, as the sums do on their way to a result that fits.
  TREFOIL_INLINE static Sum times(const Byte* from, std::int32_t factor) {
    using Words = typename VectorOf<std::uint32_t, sizeof(Vector)>::Type;
    const auto product = [&](size_t i) {
      return reinterpret_cast<typename V::Ints>(read<Words>(from + i * sizeof(Words)) *
                                                static_cast<std::uint32_t>(factor));
    };
    if constexpr (kParts == 1) {
      return product(0);
    } else {
      return {product(0), product(1)};
    }
  }
};

/// Calls visit(at) for blocks of four vectors. The last overlaps the one before, and there must be at least one.
template <class V, class Visit>
TREFOIL_INLINE void for_each_block(size_t count, const Visit& visit) {
  constexpr size_t kBlock = 4 * V::kLanes;
  for (size_t next = 0; next < count; next += kBlock) visit(block_start(next, kBlock, count));
}

template <class V>
FloatRange find_range(const float* input, size_t count) {
  using Ints = typename V::Ints;
  using Words = typename VectorOf<std::uint32_t, sizeof(Ints)>::Type;
  FloatRange range;
  if (count < 4 * V::kLanes) {
#pragma GCC unroll 1
    for (; count > 0; --count, input = optimization_barrier(input + 1)) {
      range = {greater(range.highest, read<std::int32_t>(input)), greater(range.lowest, read<std::uint32_t>(input))};
    }
    return range;
  }
  Ints highest[2] = {};
  Words lowest[2] = {};
  for_each_block<V>(count, [&](size_t at) {
    TREFOIL_UNROLL
    for (size_t v = 0; v < 4; ++v) {
      const auto bits = read<Ints>(input + at + v * V::kLanes);
      highest[v % 2] = greater(highest[v % 2], bits);
      lowest[v % 2] = greater(lowest[v % 2], reinterpret_cast<Words>(bits));
    }
  });
  const auto greatest = [](auto lanes) {
    return across_lanes<V>(lanes, [](auto a, auto b) { return greater(a, b); })[0];
  };
  return {greatest(greater(highest[0], highest[1])), greatest(greater(lowest[0], lowest[1]))};
}

template <class V>
void quantize_in_range(const float* input, size_t count, float factor, std::int32_t zero_point, Byte* output) {
  using Real = typename V::Floats;
  constexpr size_t kBlock = 4 * V::kLanes;
  if (count < kBlock) {
    float floats[kBlock] = {};
    Byte bytes[kBlock];
    std::memcpy(floats, input, count * sizeof(float));
    quantize_in_range<V>(floats, kBlock, factor, zero_point, bytes);
    std::memcpy(output, bytes, count);
    return;
  }
  // Adding this rounds to an integer, and leaves it in the low bits.
  const auto rounder = Real::splat(0x1.8p23F + static_cast<float>(zero_point));
  for_each_block<V>(count, [&](size_t at) {
    typename V::Ints levels[4];
    TREFOIL_UNROLL
    for (size_t v = 0; v < 4; ++v) {
      const auto x = Real::load(input + at + v * V::kLanes);
      levels[v] = reinterpret_cast<typename V::Ints>(Real::multiply_add(rounder, x, Real::splat(factor)));
    }
    V::store_low_bytes(output + at, levels);
  });
}

template <class Product, size_t kRows, size_t kVectors>
constexpr DynamicKernel dynamic_kernel(const char* name, float macs_per_cycle, Cores cores = Cores::Any,
                                       void (*inspect)(Byte*, size_t) = nullptr) {
  using V = typename Product::V;
  return {gemm_kernel<DynamicTile<Product, kRows, kVectors>>(name, macs_per_cycle, cores, inspect), find_range<V>,
          quantize_in_range<V>};
}

}  // namespace
}  // namespace trefoil::simd

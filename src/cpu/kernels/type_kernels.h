#pragma once

#include "cpu/kernels/affine.h"
#include "cpu/kernels/normalize.h"
#include "cpu/kernels/pool.h"
#include "cpu/kernels/resize.h"
#include "cpu/kernels/round_trip.h"
#include "cpu/kernels/softmax.h"
#include "cpu/kernels/sums.h"
#include "cpu/kernels/unpacked_product.h"

namespace trefoil::simd {
namespace {

template <class V, class T>
constexpr TypeKernels type_kernels(const char* name) {
  using Lanes = Widened<V, T>;
  TypeKernels kernels{};
  kernels.name = name;
  kernels.type = kTypeOf<T>;
  kernels.lanes = V::kLanes;
  kernels.average_pool = pool<Average<V, T>>;
  kernels.divide_wide = divide_wide<V, T>;
  if constexpr (sizeof(T) == 1) {
    kernels.sum_rows = for_each_row<ByteSums<V, T>::row>;
    kernels.sum_columns = ByteSums<V, T>::columns;
  } else {
    kernels.sum_rows = for_each_row<sum_row<V, Lanes>>;
    kernels.sum_columns = sum_columns<Lanes>;
  }
  if constexpr (std::is_same_v<T, float>) {
    kernels.unpacked_product = unpacked_product<typename V::Floats>;
    kernels.affine_rows = affine_rows<typename V::Floats>;
    kernels.round_trip = {name, Function::Formula, DataType::F32, DataType::F32, round_trip<typename V::Floats>};
    kernels.row_moments = row_moments<V>;
    kernels.column_moments = column_moments<typename V::Floats>;
  }
  kernels.blend_columns = blend_columns<V, Lanes>;
  kernels.blend_rows = blend_rows<V, Lanes>;
  if constexpr (kIsReal<T>) {
    kernels.max_pool = pool<Maximum<typename Lanes::Real>>;
    kernels.max_wide = combine_wide<typename Lanes::Vector, Maximum<typename V::Floats>>;
    kernels.add_wide = combine_wide<typename Lanes::Vector, Addition>;
    kernels.exponentials = real_exponentials<V, T>;
    kernels.normalize = apply<RealLanes<typename V::Floats>, RealLanes<typename Lanes::Real>, Normalize<V>>;
    kernels.normalize_rows = normalize_rows<V, Lanes>;
  } else {
    kernels.max_pool = pool<Maximum<Packed<V, T>>>;
    kernels.max_wide = combine_wide<typename Packed<V, std::int32_t>::Vector, Maximum<Packed<V, std::int32_t>>>;
    // Unsigned, as the slack may hold anything.
    kernels.add_wide = combine_wide<typename Packed<V, std::uint32_t>::Vector, Addition>;
    kernels.rescale_sums = apply<IntegerLanes<V, std::int32_t>, IntegerLanes<V, T>, RescaleSums<V>>;
    kernels.exponentials = quantized_exponentials<V, T>;
    kernels.normalize = apply<IntegerLanes<V, std::int32_t>, IntegerLanes<V, T>, Normalize<V>>;
  }
  return kernels;
}

template <class V>
constexpr auto all_type_kernels(const char* name) {
  return kernels_of(type_kernels<V, float>(name), type_kernels<V, Half>(name), type_kernels<V, std::int8_t>(name),
                    type_kernels<V, std::uint8_t>(name), type_kernels<V, std::int16_t>(name));
}

}  // namespace
}  // namespace trefoil::simd

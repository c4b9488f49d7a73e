// Shuffles in registers. Small squares are transposed with vectors of 16 bytes, which every base instruction set has.
#pragma once

#include <utility>

#include "cpu/kernels/basics.h"

namespace trefoil::simd {
namespace {

/// Interleaves the elements of the first halves of two vectors, or of their second halves.
template <size_t kHalf, class Vector, size_t... kLanes>
TREFOIL_INLINE Vector zip(Vector a, Vector b, std::index_sequence<kLanes...> /*lanes*/) {
  constexpr size_t kCount = sizeof...(kLanes);
#ifdef __clang__
  return __builtin_shufflevector(a, b, (kHalf * kCount / 2 + kLanes / 2 + kLanes % 2 * kCount)...);
#else
  return __builtin_shuffle(a, b, decltype(a < b){(kHalf * kCount / 2 + kLanes / 2 + kLanes % 2 * kCount)...});
#endif
}

/// Every second element. The two loads overlap by one, so as not to reach past the last element that is taken.
template <class Real, size_t... kIndices>
TREFOIL_INLINE typename Real::Vector load_alternate(const float* from, std::index_sequence<kIndices...> /*lanes*/) {
  constexpr size_t kHalf = Real::kLanes / 2;
  const typename Real::Vector a = Real::load(from), b = Real::load(from + Real::kLanes - 1);
#ifdef __clang__
  return __builtin_shufflevector(a, b, (2 * kIndices + kIndices / kHalf)...);
#else
  return __builtin_shuffle(a, b, decltype(a < b){(2 * kIndices + kIndices / kHalf)...});
#endif
}

template <class Real>
TREFOIL_INLINE typename Real::Vector load_alternate(const float* from) {
  return load_alternate<Real>(from, std::make_index_sequence<Real::kLanes>());
}

/// Interleaves kRows rows, so that the vectors then hold their first elements, then their second elements, and so on.
/// With as many rows as lanes, that transposes a square.
///
/// Zipping the first rows with the last ones rotates the bits of each element's index by one place. After as many
/// rounds as a row's number has bits, row and column have changed places.
template <class Vector, size_t kRows>
TREFOIL_INLINE void interleave(Vector (&rows)[kRows]) {
  constexpr auto kLanes = std::make_index_sequence<sizeof(Vector) / sizeof rows[0][0]>();
  TREFOIL_UNROLL
  for (int round = 0; round < __builtin_ctz(kRows); ++round) {
    Vector zipped[kRows];
    TREFOIL_UNROLL
    for (size_t i = 0; i < kRows / 2; ++i) {
      zipped[2 * i] = zip<0>(rows[i], rows[i + kRows / 2], kLanes);
      zipped[2 * i + 1] = zip<1>(rows[i], rows[i + kRows / 2], kLanes);
    }
    TREFOIL_UNROLL
    for (size_t i = 0; i < kRows; ++i) rows[i] = zipped[i];
  }
}

/// Transposes a square of elements of type T. Strides count bytes.
template <class T>
TREFOIL_INLINE void transpose_square(const Byte* from, std::ptrdiff_t from_stride, Byte* to, std::ptrdiff_t to_stride) {
  using Vector = typename VectorOf<T, 16>::Type;
  constexpr std::ptrdiff_t kSide = 16 / sizeof(T);
  Vector rows[kSide];
  TREFOIL_UNROLL
  for (std::ptrdiff_t i = 0; i < kSide; ++i) rows[i] = read<Vector>(from + i * from_stride);
  interleave(rows);
  TREFOIL_UNROLL
  for (std::ptrdiff_t i = 0; i < kSide; ++i) write(to + i * to_stride, rows[i]);
}

}  // namespace
}  // namespace trefoil::simd

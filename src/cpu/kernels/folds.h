// Maxima, minima, sums and products of rows and columns. src/reference/reduce.h specifies them.
#pragma once

#include <limits>

#include "cpu/kernels/general_signatures.h"
#include "cpu/kernels/lanes.h"

namespace trefoil::simd {
namespace {

/// Sums of integers are instantiated for unsigned types, which wrap.
template <class V, class T, Formula kFormula>
struct Fold {
  using Element = T;
  using Vector = typename VectorOf<T, sizeof(typename V::Bytes)>::Type;
  static constexpr size_t kLanes = sizeof(Vector) / sizeof(T);
  static constexpr bool kIsExtremum = kFormula == Formula::Maximum || kFormula == Formula::Minimum;
  static constexpr bool kIsFloat = std::is_same_v<T, float>;
  static constexpr bool kKeepsOrder = kIsFloat && !kIsExtremum;

  using Limits = std::numeric_limits<T>;
  static constexpr T kIdentity = kFormula == Formula::Maximum   ? (kIsFloat ? T(-Limits::infinity()) : Limits::min())
                                 : kFormula == Formula::Minimum ? (kIsFloat ? Limits::infinity() : Limits::max())
                                 : kFormula == Formula::Add     ? T(-T{})
                                                                : T{1};

  /// Of two elements or two vectors.
  template <class X>
  TREFOIL_INLINE static X of(X a, X b) {
    if constexpr (!kIsExtremum) {
      return kFormula == Formula::Add ? a + b : a * b;
    } else if constexpr (!kIsFloat) {
      return kFormula == Formula::Maximum ? greater(a, b) : lesser(a, b);
    } else if constexpr (std::is_same_v<X, float>) {
      return of(splat(a), splat(b))[0];
    } else {
      return kFormula == Formula::Maximum ? V::Floats::maximum(a, b) : V::Floats::minimum(a, b);
    }
  }

  TREFOIL_INLINE static Vector splat(T value) { return value - Vector{}; }

  TREFOIL_INLINE static T across(Vector x) {
    using Words = typename VectorOf<std::uint32_t, sizeof(Vector)>::Type;
    if constexpr (V::kLanes == 8) x = of(x, V::template swapped<4>(x));
    x = of(x, V::template swapped<2>(x));
    if constexpr (sizeof(T) <= 4) x = of(x, V::template swapped<1>(x));
    if constexpr (sizeof(T) == 1) x = of(x, reinterpret_cast<Vector>(reinterpret_cast<Words>(x) >> 16));
    if constexpr (sizeof(T) == 1) x = of(x, reinterpret_cast<Vector>(reinterpret_cast<Words>(x) >> 8));
    return x[0];
  }
};

/// Folds `count` elements that lie `stride` apart onto `total`, one at a time.
template <class F, class T>
TREFOIL_INLINE T fold_elements(T total, const Byte* from, size_t count, size_t stride) {
  // The barrier keeps the compiler from vectorising a loop that is always short.
  for (size_t i = 0; i < count; ++i) total = F::of(total, read<T>(optimization_barrier(from + i * stride)));
  return total;
}

/// A row's tail is the vector that ends with the row, less the lanes that are not the tail's. So a row that is shorter
/// than a vector reaches back into the rows before it.
template <class F>
void fold_rows(FoldTask task) {
  using T = typename F::Element;
  using Vector = typename F::Vector;
  constexpr size_t kBytes = sizeof(Vector);
  const Vector identity = F::splat(F::kIdentity);
  const size_t body = (task.stride - 1) / kBytes * kBytes;
  Vector lanes{};
  TREFOIL_UNROLL
  for (size_t lane = 0; lane < F::kLanes; ++lane) lanes[lane] = static_cast<T>(lane);
  const size_t first_of_tail = (body + kBytes - task.stride) / sizeof(T);
  const auto is_tail = lanes >= F::splat(static_cast<T>(first_of_tail));

  const Byte* from = task.input;
  for (size_t row = 0; row < task.rows; ++row, from += task.stride) {
    T result;
    if (from + task.stride - task.input < static_cast<std::ptrdiff_t>(kBytes)) {
      result = fold_elements<F>(F::kIdentity, from, task.length, sizeof(T));
    } else {
      Vector total = is_tail ? read<Vector>(from + task.stride - kBytes) : identity;
      const auto pair = [&](size_t at) { return F::of(read<Vector>(from + at), read<Vector>(from + at + kBytes)); };
      size_t at = 0;
      for (; at + 4 * kBytes <= body; at += 4 * kBytes) total = F::of(total, F::of(pair(at), pair(at + 2 * kBytes)));
      for (; at < body; at += kBytes) total = F::of(total, read<Vector>(optimization_barrier(from + at)));
      result = F::across(total);
    }
    Byte* to = task.output + row * sizeof(T);
    write(to, task.resumes ? F::of(read<T>(to), result) : result);
  }
}

/// Each step waits for the one before, so several rows go side by side. The last row stands in for missing ones.
template <class F>
void fold_rows_in_order(FoldTask task) {
  using T = typename F::Element;
  constexpr size_t kRows = 4;
  for (size_t first = 0; first < task.rows; first += kRows) {
    size_t rows[kRows];
    T totals[kRows];
    TREFOIL_UNROLL
    for (size_t r = 0; r < kRows; ++r) {
      rows[r] = lesser(first + r, task.rows - 1);
      totals[r] = task.resumes ? read<T>(task.output + rows[r] * sizeof(T)) : F::kIdentity;
    }
    for (size_t at = 0; at < task.stride; at += sizeof(T)) {
      TREFOIL_UNROLL
      for (size_t r = 0; r < kRows; ++r) totals[r] = F::of(totals[r], read<T>(task.input + rows[r] * task.stride + at));
    }
    TREFOIL_UNROLL
    for (size_t r = 0; r < kRows; ++r) write(task.output + rows[r] * sizeof(T), totals[r]);
  }
}

template <class F, size_t kVectors, class Vector>
TREFOIL_INLINE void fold_some_columns(const FoldTask& task, size_t at, Vector (&totals)[kVectors]) {
  const Byte* start = task.resumes ? task.output : task.input;
  TREFOIL_UNROLL
  for (size_t v = 0; v < kVectors; ++v) totals[v] = read<Vector>(start + at + v * sizeof(Vector));
  for (size_t row = task.resumes ? 0 : 1; row < task.rows; ++row) {
    const Byte* from = optimization_barrier(task.input + row * task.stride + at);
    TREFOIL_UNROLL
    for (size_t v = 0; v < kVectors; ++v) totals[v] = F::of(totals[v], read<Vector>(from + v * sizeof(Vector)));
  }
}

template <class F>
void fold_columns(FoldTask task) {
  using T = typename F::Element;
  using Vector = typename F::Vector;
  const size_t bytes = task.length * sizeof(T);
  if (bytes < sizeof(Vector)) {
    for (size_t at = 0; at < bytes; at += sizeof(T)) {
      const T start = task.resumes ? read<T>(task.output + at) : F::kIdentity;
      write(task.output + at, fold_elements<F>(start, task.input + at, task.rows, task.stride));
    }
    return;
  }
  // The last vector may overlap the one before, so it reads the output before that one is written.
  const size_t last = bytes - sizeof(Vector);
  Vector tail[1];
  fold_some_columns<F>(task, last, tail);
  size_t at = 0;
  for (; at + 3 * sizeof(Vector) < last; at += 4 * sizeof(Vector)) {
    Vector totals[4];
    fold_some_columns<F>(task, at, totals);
    TREFOIL_UNROLL
    for (size_t v = 0; v < 4; ++v) write(task.output + at + v * sizeof(Vector), totals[v]);
  }
  for (; at < last; at += sizeof(Vector)) {
    Vector totals[1];
    fold_some_columns<F>(task, at, totals);
    write(task.output + at, totals[0]);
  }
  write(task.output + last, tail[0]);
}

template <class V, class T, Formula kFormula>
constexpr FoldKernel fold_kernel(const char* name, DataType type) {
  using F = Fold<V, T, kFormula>;
  if constexpr (F::kKeepsOrder) {
    return {name, type, kFormula, fold_rows_in_order<F>, fold_columns<F>};
  } else {
    return {name, type, kFormula, fold_rows<F>, fold_columns<F>};
  }
}

template <class V, class T>
constexpr auto extremum_kernels(const char* name, DataType type) {
  return kernels_of(fold_kernel<V, T, Formula::Maximum>(name, type), fold_kernel<V, T, Formula::Minimum>(name, type));
}

template <class V>
constexpr auto fold_kernels(const char* name) {
  return extremum_kernels<V, float>(name, DataType::F32) + extremum_kernels<V, std::uint8_t>(name, DataType::U8) +
         extremum_kernels<V, std::int8_t>(name, DataType::S8) + extremum_kernels<V, std::int32_t>(name, DataType::S32) +
         kernels_of(fold_kernel<V, float, Formula::Add>(name, DataType::F32),
                    fold_kernel<V, float, Formula::Multiply>(name, DataType::F32),
                    fold_kernel<V, std::uint32_t, Formula::Add>(name, DataType::S32),
                    fold_kernel<V, std::uint64_t, Formula::Add>(name, DataType::S64));
}

}  // namespace
}  // namespace trefoil::simd

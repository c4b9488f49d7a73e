// Two ways to see an element type as vectors, for the kernels that reduce and resize.
#pragma once

#include "cpu/kernels/basics.h"

namespace trefoil::simd {
namespace {

template <class T>
constexpr bool kIsReal = !std::is_integral_v<T>;

/// In float or int32 lanes, wide enough to sum in.
template <class V, class T>
struct Widened {
  using Element = T;
  using Real = std::conditional_t<sizeof(T) == 2, typename V::StoredHalves, typename V::Floats>;
  using Wide = std::conditional_t<kIsReal<T>, float, std::int32_t>;
  using Vector = std::conditional_t<kIsReal<T>, typename Real::Vector, typename V::Ints>;
  static constexpr size_t kLanes = V::kLanes;
  static constexpr size_t kBytes = kLanes * sizeof(T);

  TREFOIL_INLINE static Vector load(const Byte* from) {
    if constexpr (kIsReal<T>) {
      return Real::load(from);
    } else {
      return V::template load<T>(from);
    }
  }
  /// Integers are already within the type's range.
  TREFOIL_INLINE static void store(Byte* to, Vector value) {
    if constexpr (kIsReal<T>) {
      Real::store(to, value);
    } else {
      V::template store<T>(to, value);
    }
  }
};

/// Integers as they are stored, which is enough to compare them. It offers what a Real does for that.
template <class V, class T>
struct Packed {
  using Element = T;
  using Vector = typename VectorOf<T, sizeof(typename V::Bytes)>::Type;
  static constexpr size_t kLanes = sizeof(Vector) / sizeof(T);

  TREFOIL_INLINE static Vector load(const void* from) { return read<Vector>(from); }
  TREFOIL_INLINE static void store(void* to, Vector value) { write(to, value); }
  TREFOIL_INLINE static Vector splat(std::int32_t value) { return Vector{} + static_cast<T>(value); }
  TREFOIL_INLINE static Vector max(Vector a, Vector b) { return greater(a, b); }
  TREFOIL_INLINE static Vector clamp(Vector x, Vector lower, Vector upper) { return lesser(greater(x, lower), upper); }
};

/// Loads fewer elements than a vector holds. The other lanes are zero.
template <class Lanes>
TREFOIL_INLINE auto load_some(const Byte* from, size_t count) {
  alignas(32) Byte buffer[Lanes::kLanes * sizeof(typename Lanes::Element)] = {};
  copy_few(buffer, from, count % Lanes::kLanes * sizeof(typename Lanes::Element));
  return Lanes::load(buffer);
}

template <class Lanes, class Vector>
TREFOIL_INLINE void store_some(Byte* to, Vector value, size_t count) {
  alignas(32) Byte buffer[Lanes::kLanes * sizeof(typename Lanes::Element)];
  Lanes::store(buffer, value);
  copy_few(to, buffer, count % Lanes::kLanes * sizeof(typename Lanes::Element));
}

}  // namespace
}  // namespace trefoil::simd

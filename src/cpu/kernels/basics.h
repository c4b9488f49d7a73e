// For the headers that hold kernel bodies, which are compiled once per instruction set.
//
// All that they define is in an unnamed namespace, and they call no inline function from elsewhere. Otherwise the
// linker could keep a copy that was compiled with an extension, and hand it to a core that lacks it.
#pragma once

#include <cstring>
#include <type_traits>

#include "core/half.h"
#include "cpu/kernels/sanitizers.h"
#include "cpu/kernels/signatures.h"

#if TREFOIL_IS_SANITIZED
// With a check on every access, unrolled kernels take minutes to compile.
#define TREFOIL_INLINE inline
#define TREFOIL_UNROLL
#else
#define TREFOIL_INLINE [[gnu::always_inline]] inline
/// Makes arrays of vectors live in registers.
#ifdef __clang__
// Given a count, Clang unrolls a loop before inlining has made its length a constant, and the arrays stay in memory.
#define TREFOIL_UNROLL _Pragma("clang loop unroll(full)")
#else
#define TREFOIL_UNROLL _Pragma("GCC unroll 32")
#endif
#endif

namespace trefoil::simd {
namespace {

using std::size_t;
using Byte = std::byte;

template <class T, size_t kBytes>
struct VectorOf {
  using Type [[gnu::vector_size(kBytes)]] = T;
};

template <class T>
TREFOIL_INLINE T read(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
TREFOIL_INLINE void write(void* to, const T& value) {
  std::memcpy(to, &value, sizeof value);
}

template <class T>
TREFOIL_INLINE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
TREFOIL_INLINE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

/// Up to 255 bytes, without the call that memcpy of an unknown size costs.
TREFOIL_INLINE void copy_few(void* to, const void* from, size_t bytes) {
  size_t at = 0;
  TREFOIL_UNROLL
  for (int power = 7; power >= 0; --power) {
    const size_t piece = size_t{1} << power;
    if ((bytes & piece) == 0) continue;
    std::memcpy(static_cast<Byte*>(to) + at, static_cast<const Byte*>(from) + at, piece);
    at += piece;
  }
}

/// Returns `pointer`, but the compiler can no longer tell that it is the same one: the empty `asm` emits nothing and
/// claims to change it. A load through the result is therefore not hoisted out of a loop, or merged with an earlier
/// one. Kernels use this where loading a vector again is cheaper than copying it, or holding a register for it.
template <class T>
TREFOIL_INLINE T* optimization_barrier(T* pointer) {
  asm volatile("" : "+r"(pointer));
  return pointer;
}

/// 0, 1, 2 and so on.
template <class V>
TREFOIL_INLINE typename V::Ints lane_numbers() {
  constexpr std::int32_t kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
  static_assert(sizeof(typename V::Ints) <= sizeof kNumbers);
  return read<typename V::Ints>(kNumbers);
}

/// Combines all the lanes, and leaves the result in each.
template <class V, size_t kDistance = V::kLanes / 2, class Vector, class Combine>
TREFOIL_INLINE Vector across_lanes(Vector x, Combine combine) {
  x = combine(x, V::template swapped<kDistance>(x));
  if constexpr (kDistance > 1) x = across_lanes<V, kDistance / 2>(x, combine);
  return x;
}

/// Where the next block of channels starts. The last block overlaps the one before, so that it ends at `channels`.
TREFOIL_INLINE size_t block_start(size_t next, size_t block, size_t channels) { return lesser(next, channels - block); }

template <class T>
constexpr DataType kTypeOf = std::is_same_v<T, float>          ? DataType::F32
                             : std::is_same_v<T, std::int32_t> ? DataType::S32
                             : std::is_same_v<T, std::int16_t> ? DataType::QSYMM16
                             : std::is_same_v<T, std::int8_t>  ? DataType::QASYMM8_SIGNED
                             : std::is_same_v<T, std::uint8_t> ? DataType::QASYMM8
                                                               : DataType::F16;

template <Rounding kRounding>
struct RoundingConstant {
  static constexpr Rounding kValue = kRounding;
};

/// Calls visit with the rounding as a compile-time constant, `decltype(argument)::kValue`.
template <class Visit>
TREFOIL_INLINE void with_rounding(Rounding rounding, Visit visit) {
  if (rounding == Rounding::Rectified) {
    visit(RoundingConstant<Rounding::Rectified>{});
  } else if (rounding == Rounding::Unclamped) {
    visit(RoundingConstant<Rounding::Unclamped>{});
  } else if (rounding == Rounding::Signed) {
    visit(RoundingConstant<Rounding::Signed>{});
  } else {
    visit(RoundingConstant<Rounding::General>{});
  }
}

}  // namespace
}  // namespace trefoil::simd

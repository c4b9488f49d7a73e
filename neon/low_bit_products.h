// What NEON's products for cpu/kernels/low_bit.h share.
#pragma once

#include "cpu/kernels/low_bit.h"
#include "vector.h"

namespace trefoil::simd {
namespace {

template <int kWeightBits>
struct SignedBytes {
  using Real = Neon::Floats;
  static constexpr size_t kVectors = 2;
  static constexpr int kBits = kWeightBits;
  static constexpr bool kIsSigned = true;
  /// Four depths each, of four columns.
  struct Weights {
    int8x16_t first, second;
  };

  template <class T>
  TREFOIL_INLINE static int32x4_t load(const Byte* from) {
    return Neon::load<T>(from);
  }
  TREFOIL_INLINE static Weights load_whole_bytes(const Byte* from) {
    return {read<int8x16_t>(from), read<int8x16_t>(from + kVectors * sizeof(int8x16_t))};
  }
};

}  // namespace
}  // namespace trefoil::simd

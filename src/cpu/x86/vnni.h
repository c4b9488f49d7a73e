// VNNI's dot product of bytes, for vectors of either width. AVX-VNNI has it at 256 bits without AVX-512.
#pragma once

#include "cpu/kernels/depthwise.h"
#include "cpu/kernels/dynamic.h"
#include "cpu/x86/products.h"

namespace trefoil::simd {
namespace {

/// Adds the products of four unsigned bytes with four signed ones to each lane. It is assembly because, given
/// intrinsics, GCC copies sums about.
template <class Ints>
TREFOIL_INLINE Ints vpdpbusd(Ints sum, Ints unsigned_bytes, Ints signed_bytes) {
#ifdef __AVX512VNNI__
  asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(unsigned_bytes), "v"(signed_bytes));
#else
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(unsigned_bytes), "x"(signed_bytes));
#endif
  return sum;
}

/// Inputs get 128 added to be the unsigned side, which the biases make up for.
template <class VectorType>
struct Quads {
  using V = VectorType;
  using Sum = typename V::Octet;
  using Weight = std::int8_t;
  static constexpr size_t kGroup = 4;

  TREFOIL_INLINE static Sum raised(Sum bytes) { return bytes ^ static_cast<std::int32_t>(0x80808080); }
  TREFOIL_INLINE static Sum load_weights(const Byte* from) { return read<Sum>(from); }
  TREFOIL_INLINE static void multiply_add(Sum& sum, Sum inputs, Sum weights) { sum = vpdpbusd(sum, inputs, weights); }
};

template <class V>
struct QuadProduct : Broadcasting<QuadProduct<V>>, Quads<V> {
  using Operand = std::int8_t;
  static constexpr size_t kWidth = V::kLanes;

  TREFOIL_INLINE static auto load_row(const Byte* from) {
    auto quads = typename V::Octet{} + read<std::int32_t>(from);
    // Otherwise GCC raises them in a general register, from which a broadcast is no longer just a load.
    asm("" : "+v"(quads));
    return Quads<V>::raised(quads);
  }
};

/// Four rows with each channel's bytes together, as in neon/depthwise_dot.cpp.
template <class V>
struct QuadColumn : Quads<V> {
  using Element = std::int8_t;
  static constexpr size_t kBlock = V::kLanes;

  TREFOIL_INLINE static auto load(const Byte* const (&rows)[4]) { return Quads<V>::raised(V::interleave_bytes(rows)); }
};

template <class Kernel>
constexpr Kernel with_raised_inputs(Kernel kernel) {
  kernel.input_offset = 128;
  return kernel;
}

template <class V, size_t kRows, size_t kVectors, class Product = QuadProduct<V>>
constexpr GemmKernel quad_gemm(const char* name, float macs_per_cycle) {
  return with_raised_inputs(gemm_kernel<QuantizedTile<Product, kRows, kVectors>>(name, macs_per_cycle));
}

template <class Product, size_t kRows, size_t kVectors>
constexpr DynamicKernel quad_dynamic(const char* name, float macs_per_cycle) {
  DynamicKernel kernel = dynamic_kernel<Product, kRows, kVectors>(name, macs_per_cycle);
  kernel.gemm = with_raised_inputs(kernel.gemm);
  return kernel;
}

template <class V, size_t kSize, size_t kStride, bool kHolds>
constexpr DepthwiseKernel quad_depthwise(const char* name, float macs_per_cycle) {
  return with_raised_inputs(
      depthwise_kernel<SlidingWalk<QuadColumn<V>, kSize, kStride, 2, kHolds>>(name, macs_per_cycle));
}

}  // namespace
}  // namespace trefoil::simd

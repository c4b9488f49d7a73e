#include "cpu/kernels/families.h"
#include "low_bit_products.h"

namespace trefoil::simd {
namespace {

constexpr LowBitKernel for_in_order_cores(LowBitKernel kernel) {
  kernel.prepare = nullptr;
  kernel.is_for_in_order_cores = true;
  return kernel;
}

constexpr LowBitKernel kKernels[] = {
    low_bit_kernel<Neon, DotProducts<4>>("neon_dot_int4_gemm_12x4"),
    low_bit_kernel<Neon, DotProducts<8>>("neon_dot_int8_gemm_12x4"),
    for_in_order_cores(low_bit_kernel<Neon, DotProducts<4, true>>("neon_a55_int4_gemm_12x4")),
    for_in_order_cores(low_bit_kernel<Neon, DotProducts<8, true>>("neon_a55_int8_gemm_12x4")),
};

}  // namespace

constexpr Family<LowBitKernel> kDotLowBit = family_of<kKernels>();

}  // namespace trefoil::simd

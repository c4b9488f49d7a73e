#include "cpu/kernels/families.h"
#include "low_bit_in_order.h"

namespace trefoil::simd {
namespace {

constexpr LowBitKernel for_in_order_cores(LowBitKernel kernel) {
  kernel.is_for_in_order_cores = true;
  return kernel;
}

constexpr LowBitKernel kKernels[] = {
    neon_low_bit_kernel<DotProducts<4>>("neon_dot_int4_gemm_16x4"),
    neon_low_bit_kernel<DotProducts<8>>("neon_dot_int8_gemm_16x4"),
    for_in_order_cores(neon_low_bit_kernel<InOrderDotProducts<4>>("neon_a55_int4_gemm_12x4")),
    for_in_order_cores(neon_low_bit_kernel<InOrderDotProducts<8>>("neon_a55_int8_gemm_12x4")),
};

}  // namespace

constexpr Family<LowBitKernel> kDotLowBit = family_of<kKernels>();

}  // namespace trefoil::simd

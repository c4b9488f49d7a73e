#include "cpu/kernels/depthwise.h"
#include "cpu/kernels/families.h"
#include "cpu/x86/avx512.h"

namespace trefoil::simd {
namespace {

using F32 = RealColumn<Avx2, Avx512::SummedFloats>;

constexpr DepthwiseKernel kKernels[] = {
    depthwise_kernel<SlidingWalk<F32, 3, 1, 2, true>>("avx512_f32_depthwise_3x3s1", 20),
    depthwise_kernel<SlidingWalk<F32, 3, 2, 2, true>>("avx512_f32_depthwise_3x3s2", 20),
    depthwise_kernel<SlidingWalk<F32, 5, 1, 2, false>>("avx512_f32_depthwise_5x5s1", 20),
    depthwise_kernel<SlidingWalk<F32, 5, 2, 2, false>>("avx512_f32_depthwise_5x5s2", 20),
    depthwise_kernel<SlidingWalk<F32, 7, 1, 2, false>>("avx512_f32_depthwise_7x7s1", 20),
    depthwise_kernel<SlidingWalk<F32, 7, 2, 2, false>>("avx512_f32_depthwise_7x7s2", 20),
    depthwise_kernel<GeneralWalk<F32>>("avx512_f32_depthwise", 8),
};

}  // namespace

constexpr Family<DepthwiseKernel> kAvx512Depthwise = family_of<kKernels>();

}  // namespace trefoil::simd

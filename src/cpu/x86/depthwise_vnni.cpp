#include "cpu/kernels/families.h"
#include "cpu/x86/vnni.h"
#include "cpu/x86/wide_integers.h"

namespace trefoil::simd {
namespace {

constexpr DepthwiseKernel kKernels[] = {
    quad_depthwise<WideIntegers, 3, 1, true>("avx512_s8_depthwise_3x3s1", 30),
    quad_depthwise<WideIntegers, 3, 2, true>("avx512_s8_depthwise_3x3s2", 30),
    quad_depthwise<WideIntegers, 5, 1, false>("avx512_s8_depthwise_5x5s1", 30),
    quad_depthwise<WideIntegers, 5, 2, false>("avx512_s8_depthwise_5x5s2", 30),
    quad_depthwise<WideIntegers, 7, 1, false>("avx512_s8_depthwise_7x7s1", 30),
    quad_depthwise<Avx2, 3, 1, true>("avx512_s8_depthwise_3x3s1_narrow", 18),
    quad_depthwise<Avx2, 3, 2, true>("avx512_s8_depthwise_3x3s2_narrow", 18),
    quad_depthwise<Avx2, 5, 1, false>("avx512_s8_depthwise_5x5s1_narrow", 18),
    quad_depthwise<Avx2, 5, 2, false>("avx512_s8_depthwise_5x5s2_narrow", 18),
    with_raised_inputs(depthwise_kernel<GeneralWalk<QuadColumn<WideIntegers>>>("avx512_s8_depthwise", 16)),
};

}  // namespace

constexpr Family<DepthwiseKernel> kVnniDepthwise = family_of<kKernels>();

}  // namespace trefoil::simd

#include "cpu/kernels/families.h"
#include "cpu/x86/vnni.h"

namespace trefoil::simd {
namespace {

constexpr DepthwiseKernel kKernels[] = {
    quad_depthwise<Avx2, 3, 1, false>("avxvnni_s8_depthwise_3x3s1", 16),
    quad_depthwise<Avx2, 3, 2, false>("avxvnni_s8_depthwise_3x3s2", 16),
    quad_depthwise<Avx2, 5, 1, false>("avxvnni_s8_depthwise_5x5s1", 16),
    quad_depthwise<Avx2, 5, 2, false>("avxvnni_s8_depthwise_5x5s2", 16),
};

}  // namespace

constexpr Family<DepthwiseKernel> kAvxVnniDepthwise = family_of<kKernels>();

}  // namespace trefoil::simd

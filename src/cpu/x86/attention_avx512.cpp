#include "cpu/kernels/attention.h"
#include "cpu/kernels/families.h"
#include "cpu/x86/avx512.h"

namespace trefoil::simd {
namespace {

struct Avx512 {
  using Floats = WideFloats;
};

constexpr AttentionKernel kKernels[] = {attention_kernel<Avx512, Avx2>("avx512_f32_attention")};

}  // namespace

constexpr Family<AttentionKernel> kAvx512Attention = family_of<kKernels>();

}  // namespace trefoil::simd

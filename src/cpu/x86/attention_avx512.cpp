#include "cpu/kernels/attention.h"
#include "cpu/kernels/families.h"
#include "cpu/kernels/linear_attention.h"
#include "cpu/x86/avx512.h"

namespace trefoil::simd {
namespace {

struct Summed {
  using Floats = Avx512::SummedFloats;
};

constexpr AttentionKernel kKernels[] = {attention_kernel<Summed, Avx2>("avx512_f32_attention")};
constexpr LinearAttentionKernel kLinearAttentionKernels[] = {
    linear_attention_kernel<Avx512::Floats, 4>("avx512_f32_linear_attention")};

}  // namespace

constexpr Family<AttentionKernel> kAvx512Attention = family_of<kKernels>();
constexpr Family<LinearAttentionKernel> kAvx512LinearAttention = family_of<kLinearAttentionKernels>();

}  // namespace trefoil::simd

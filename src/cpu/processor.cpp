#include "cpu/processor.h"

#include "microkernels/families.h"

#if defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace trefoil::cpu {

#if defined(__x86_64__)

Processor Processor::detect() {
  // Every processor with these two has F16C as well.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return {"x86-64 without AVX2", {}};
  return {"x86-64 with AVX2", {&simd::kAvx2Gemm, &simd::kAvx2Depthwise, &simd::kAvx2Elements, &simd::kAvx2Reductions}};
}

#elif defined(__aarch64__)

Processor Processor::detect() {
  Processor processor{"AArch64 with NEON",
                      {&simd::kNeonGemm, &simd::kNeonDepthwise, &simd::kNeonElements, &simd::kNeonReductions}};
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) {
    processor.features += ", dot product";
    processor.families.insert(processor.families.end(), {&simd::kNeonDotGemm, &simd::kNeonDotDepthwise});
  }
  return processor;
}

#else

Processor Processor::detect() { return {"no vector kernels for this architecture", {}}; }

#endif

}  // namespace trefoil::cpu

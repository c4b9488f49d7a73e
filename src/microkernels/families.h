// One per source file in neon/ and src/cpu/x86. The build links those of its own architecture.
#pragma once

#include "microkernels/signatures.h"

namespace trefoil::simd {

extern const Family kAvx2Gemm, kAvx2Depthwise, kAvx2Elements, kAvx2Reductions;

extern const Family kNeonGemm, kNeonDepthwise, kNeonElements, kNeonReductions;
extern const Family kNeonDotGemm, kNeonDotDepthwise;

}  // namespace trefoil::simd

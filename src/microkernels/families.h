// One per source file in neon/ and src/cpu/x86. The build links those of its own architecture.
#pragma once

#include "microkernels/signatures.h"

namespace trefoil::simd {

extern const Family kAvx2Gemm, kAvx2Depthwise, kAvx2Elements, kAvx2Reductions, kAvx2Winograd;
extern const Family kAvx512Gemm, kAvx512Depthwise;

extern const Family kNeonGemm, kNeonDepthwise, kNeonBytes, kNeonElements, kNeonReductions, kNeonWinograd,
    kNeonInOrderGemm;
extern const Family kNeonDotGemm, kNeonDotDepthwise;
extern const Family kNeonMatrixGemm;
extern const Family kNeonHalves;

}  // namespace trefoil::simd

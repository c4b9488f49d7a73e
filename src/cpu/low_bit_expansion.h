// Low-bit weights times inputs that may not be quantised, on processors without a dot-product instruction. There, one
// float product is cheaper than three in integers. Each panel is expanded to floats just before its use, into a buffer
// that stays in the cache.
#pragma once

#include "cpu/cpu_device.h"

namespace trefoil::cpu {

/// It reads the same packed weights as `kernel`. Adds nothing if that cannot expand them.
void add_expanding_candidate(KernelTable<LowBitDensePlan>& table, const CpuDevice& device,
                             const simd::LowBitKernel& kernel);

}  // namespace trefoil::cpu

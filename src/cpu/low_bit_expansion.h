// Low-bit weights times many rows of inputs that may not be quantised. One float product is then often cheaper than
// three in integers. Each panel is expanded to floats just before its use, into a buffer that stays in the cache.
#pragma once

#include "cpu/cpu_device.h"

namespace trefoil::cpu {

/// It reads the weights as `kernel` packs them. `rank` is that kernel's cost, 0 or 1: the best integer kernel lends its
/// packing, so that it can take over when a prompt is followed by single tokens.
void add_expanding_candidate(KernelTable<LowBitDensePlan>& table, const CpuDevice& device,
                             const simd::LowBitKernel& kernel, double rank);

}  // namespace trefoil::cpu

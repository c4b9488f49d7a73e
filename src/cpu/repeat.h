#pragma once

#include "cpu/cpu_device.h"

namespace trefoil::cpu {

/// For a copy that repeats rows, as tiling and broadcasting do.
Candidate<MapPlan> repeat_candidate(const CpuDevice& device);

}  // namespace trefoil::cpu

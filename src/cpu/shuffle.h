#pragma once

#include "cpu/cpu_device.h"

namespace trefoil::cpu {

/// For copies whose rows are a few elements that do not lie together in the input, as in a stack of tiny transposes.
Candidate<MapPlan> shuffle_candidate(const CpuDevice& device);

}  // namespace trefoil::cpu

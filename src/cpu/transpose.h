#pragma once

#include "cpu/cpu_device.h"

namespace trefoil::cpu {

/// For a copy that reads along one axis and writes along another, as between NCHW and NHWC.
Candidate<MapPlan> transpose_candidate(const CpuDevice& device);

}  // namespace trefoil::cpu

#pragma once

#include "cpu/cpu_device.h"

namespace trefoil::cpu {

/// For stacks of tiny matrices, such as the rotations of a skeleton's joints or of a batch of cameras. Its cost
/// is the cycles of one pair.
Candidate<MatMulPlan> small_matmul_candidate(const CpuDevice& device);

}  // namespace trefoil::cpu

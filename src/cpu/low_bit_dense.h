// Language models often look their tokens up in the very weights of their last layer. The rows can be read back from
// the packed weights, so that the table is not held a second time.
#pragma once

#include "backend/kernel.h"
#include "ops/general_plans.h"

namespace trefoil::cpu {

/// Whether every bit of the weights can be read back. `dense` is the CPU's kernel for a LowBitDensePlan.
bool can_gather_from(const Kernel& dense);

/// Gathers whole rows of those weights. It takes the persistent workspace of `dense`, and never reads its first input.
Result<KernelPointer> gather_from(std::shared_ptr<const Kernel> dense, const GatherPlan& plan);

}  // namespace trefoil::cpu

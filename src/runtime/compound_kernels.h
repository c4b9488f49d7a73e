// Kernels that are the same on every backend.
#pragma once

#include <vector>

#include "runtime/binding.h"

namespace trefoil {

/// Runs kernels that need no workspace, one after another.
Result<KernelPointer> sequence_kernel(std::vector<KernelPointer> steps);

/// Maps the tensors to the host around the user's callback.
Result<KernelPointer> lambda_kernel(const op::Lambda& op, Device& device, Inputs inputs, Outputs outputs);

}  // namespace trefoil

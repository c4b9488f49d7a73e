// Kernels that are the same on every backend.
#pragma once

#include <functional>
#include <vector>

#include "runtime/binding.h"

namespace trefoil {

/// Runs kernels that need no workspace, one after another.
Result<KernelPointer> sequence_kernel(std::vector<KernelPointer> steps);

/// A ChainedPlan on the host, as separate steps over its output. `add` and `prelu` may be null.
Result<KernelPointer> chain_kernel(KernelPointer convolution, KernelPointer add, KernelPointer prelu);

using HostCall = std::function<Status(LambdaInputs, LambdaOutputs)>;

/// Maps the tensors to the host around `call`. An input that was left out has null data.
Result<KernelPointer> host_kernel(const char* name, HostCall call, Device& device, Inputs inputs, Outputs outputs);

/// The same around a host kernel that packs nothing.
Result<KernelPointer> mapped_kernel(Result<KernelPointer> inner, Device& device, Inputs inputs, Outputs outputs);

/// The same around the user's callback.
Result<KernelPointer> lambda_kernel(const op::Lambda& op, Device& device, Inputs inputs, Outputs outputs);

}  // namespace trefoil

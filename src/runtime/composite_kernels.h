// Kernels that are the same on every backend.
#pragma once

#include <functional>
#include <vector>

#include "ops/fused_layer.h"
#include "runtime/binding.h"

namespace trefoil {

/// Runs kernels that need no workspace, one after another.
Result<KernelPointer> sequence_kernel(std::vector<KernelPointer> steps);

template <class Plan>
using MakeKernel = Result<KernelPointer> (*)(Device& device, const Plan& plan, const Kernel* earlier);

/// The post-operations that the host's epilogue cannot do run as separate steps over the output. That happens only to a
/// layer that was fused for another backend, and then left to the host.
Result<KernelPointer> fused_host_kernel(Device& device, const FusedPlan& plan, const Kernel* earlier,
                                        MakeKernel<ConvolutionPlan> make_layer, MakeKernel<BinaryPlan> make_step);

using HostCall = std::function<Status(LambdaInputs, LambdaOutputs)>;

/// Maps the tensors to the host around `call`. An input that was left out has null data.
Result<KernelPointer> host_kernel(const char* name, HostCall call, Device& device, Inputs inputs, Outputs outputs);

/// The same around a host kernel that packs nothing.
Result<KernelPointer> mapped_kernel(Result<KernelPointer> inner, Device& device, Inputs inputs, Outputs outputs);

/// The same around the user's callback.
Result<KernelPointer> lambda_kernel(const op::Lambda& op, Device& device, Inputs inputs, Outputs outputs);

}  // namespace trefoil

#pragma once

#include "cpu/cpu_device.h"

namespace trefoil::cpu {

/// Runs an element-wise micro-kernel on threads. `loop` is over its operands, and the output follows densely.
Result<KernelPointer> make_broadcasting_kernel(const std::string& name, const CpuDevice& device,
                                               const simd::ElementKernel& kernel,
                                               const simd::ElementParameters& parameters, const Loop& loop,
                                               size_t operands);

}  // namespace trefoil::cpu

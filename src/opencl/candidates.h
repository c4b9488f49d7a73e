// For the kernel tables of the primitives that have nothing to tune.
#pragma once

#include <string>

#include "opencl/opencl_device.h"

namespace trefoil::opencl {

template <class Plan>
bool accepts_any(const Plan& /*plan*/) {
  return true;
}

template <class Plan>
bool is_not_bfloat(const Plan& plan) {
  return data_type(plan) != DataType::BF16;
}

/// `make` compiles all that the kernel needs, and never waits on the queue.
template <class Plan>
Candidate<Plan> candidate(Device& device, const char* name, bool (*accepts)(const Plan&),
                          Result<KernelPointer> (*make)(OpenCLDevice&, const Plan&, const std::string&)) {
  return {name, accepts, no_cost<Plan>, [&device, make](const Plan& plan, const std::string& kernel_name) {
            return make(as_opencl(device), plan, kernel_name);
          }};
}

}  // namespace trefoil::opencl

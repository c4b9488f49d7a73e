// The primitives that have no vector kernels.
#include "cpu/cpu.h"

namespace trefoil::cpu {

template <>
KernelTable<GatherPlan> kernel_table(Device& /*device*/) {
  return {reference_candidate<GatherPlan>()};
}

template <>
KernelTable<ReducePlan> kernel_table(Device& /*device*/) {
  return {reference_candidate<ReducePlan>()};
}

template <>
KernelTable<ScatterPlan> kernel_table(Device& /*device*/) {
  return {reference_candidate<ScatterPlan>()};
}

template <>
KernelTable<TopKPlan> kernel_table(Device& /*device*/) {
  return {reference_candidate<TopKPlan>()};
}

}  // namespace trefoil::cpu

// The CPU's candidates for the layers with state.
#pragma once

#include "backend/kernel_table.h"

namespace trefoil::cpu {

/// Those plans do not say which inputs are given or constant, so candidates see the descriptors too. A kernel keeps no
/// pointer to them.
template <class Plan>
struct StatefulLayer {
  Plan plan;
  ops::Inputs inputs;
};

/// For F32 and integers. It is empty on a processor that has no vector kernels, and never has the reference.
template <class Plan>
KernelTable<StatefulLayer<Plan>> stateful_table(Device& device);

template <>
KernelTable<StatefulLayer<RecurrentPlan>> stateful_table(Device& device);
template <>
KernelTable<StatefulLayer<ExtendedLstmPlan>> stateful_table(Device& device);
template <>
KernelTable<StatefulLayer<SvdfPlan>> stateful_table(Device& device);
template <>
KernelTable<StatefulLayer<LinearAttentionPlan>> stateful_table(Device& device);
template <>
KernelTable<StatefulLayer<RequantizePlan>> stateful_table(Device& device);

}  // namespace trefoil::cpu

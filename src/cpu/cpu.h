// All that the rest of Trefoil sees of the CPU backend.
#pragma once

#include <memory>

#include "backend/kernel_table.h"
#include "backend/reference_candidates.h"
#include "cpu/processor.h"

namespace trefoil::cpu {

Result<std::shared_ptr<Device>> open_device(const ContextOptions& options);

/// The candidates for one primitive that this processor can run. `device` came from open_device.
/// The reference is always among them. It is chosen on a processor that has no vector kernels, and for the general
/// plans, the commonest float formulas apart.
template <class Plan>
KernelTable<Plan> kernel_table(Device& /*device*/) {
  return {reference_candidate<Plan>()};
}

template <>
KernelTable<ConvolutionPlan> kernel_table(Device& device);
template <>
KernelTable<MatMulPlan> kernel_table(Device& device);
template <>
KernelTable<BinaryPlan> kernel_table(Device& device);
template <>
KernelTable<MapPlan> kernel_table(Device& device);
template <>
KernelTable<PoolPlan> kernel_table(Device& device);
template <>
KernelTable<MeanPlan> kernel_table(Device& device);
template <>
KernelTable<SoftmaxPlan> kernel_table(Device& device);
template <>
KernelTable<ResizePlan> kernel_table(Device& device);
template <>
KernelTable<FormulaPlan> kernel_table(Device& device);

// Parts of those tables, for layers that should not link the rest.

KernelTable<BinaryPlan> binary_table(Device& device, Processor::Elements (Processor::*family)() const);
/// For a map that changes only the layout, or one float type into another.
KernelTable<MapPlan> copy_table(Device& device);

}  // namespace trefoil::cpu

// All that the rest of Trefoil sees of the CPU backend.
#pragma once

#include <memory>

#include "backend/kernel_table.h"
#include "backend/reference_candidates.h"
#include "cpu/processor.h"

namespace trefoil::cpu {

Result<std::shared_ptr<Device>> open_device(const ContextOptions& options);

/// The candidates for one primitive that this processor can run. `device` came from open_device.
/// The reference is always among them. It is chosen on a processor that has no vector kernels, for the rarer formulas,
/// and for most general plans in S16 and S64.
template <class Plan>
KernelTable<Plan> kernel_table(Device& device);
TREFOIL_PRIMITIVE_PLANS(TREFOIL_DECLARE_KERNEL_TABLE)

// Parts of those tables, for layers that should not link the rest.

KernelTable<BinaryPlan> binary_table(Device& device, Processor::Elements (Processor::*family)() const);
/// For a map that changes only the layout, or one float type into another.
KernelTable<MapPlan> copy_table(Device& device);

}  // namespace trefoil::cpu

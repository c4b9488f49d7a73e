// All that the rest of Trefoil sees of the CPU backend.
#pragma once

#include <memory>

#include "backend/kernel_table.h"

namespace trefoil::cpu {

Result<std::shared_ptr<Device>> open_device(const ContextOptions& options);

/// The rows for one primitive that this processor can run. `device` came from open_device.
template <class Plan>
KernelTable<Plan> kernel_table(Device& device);

}  // namespace trefoil::cpu

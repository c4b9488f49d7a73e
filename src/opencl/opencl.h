// All that the rest of Trefoil sees of the OpenCL backend.
#pragma once

#include <memory>

#include "backend/kernel_table.h"

namespace trefoil::opencl {

/// Opens the driver and takes the first GPU, else the first device of any kind.
Result<std::shared_ptr<Device>> open_device();

/// The rows for one primitive. `device` came from open_device.
template <class Plan>
KernelTable<Plan> kernel_table(Device& device);

}  // namespace trefoil::opencl

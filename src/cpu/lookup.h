#pragma once

#include <vector>

#include "backend/kernel.h"
#include "ops/plans.h"

namespace trefoil::cpu {

/// The kernel of a Lookup from bytes to bytes whose table is given, and does not follow from the plan. `device` came
/// from open_device.
Result<KernelPointer> make_lookup(const Device& device, const MapPlan& plan, const std::vector<std::int16_t>& table);

}  // namespace trefoil::cpu

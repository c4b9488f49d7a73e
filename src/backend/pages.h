#pragma once

#include "backend/device.h"

namespace trefoil {

/// For host memory that is about to be filled. One call maps all its pages, where writing would take a fault for each.
void populate(const Memory& memory);

}  // namespace trefoil

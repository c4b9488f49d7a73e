#pragma once

#include "backend/kernel_table.h"

namespace trefoil {

/// The reference kernel of a primitive as a row, named "reference" and dearer than any other.
template <class Plan>
KernelRow<Plan> reference_row();

/// For a map that changes only the layout, or one float type into another. It links less.
KernelRow<MapPlan> reference_copy_row();

}  // namespace trefoil

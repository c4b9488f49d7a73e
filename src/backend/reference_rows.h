#pragma once

#include "backend/kernel_table.h"

namespace trefoil {

/// The reference kernel of a primitive as a row, named "reference" and dearer than any other.
template <class Plan>
KernelRow<Plan> reference_row();

}  // namespace trefoil

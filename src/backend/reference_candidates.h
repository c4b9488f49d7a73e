#pragma once

#include "backend/kernel_table.h"

namespace trefoil {

/// The reference kernel of a primitive as a candidate, named "reference" and dearer than any other.
template <class Plan>
Candidate<Plan> reference_candidate();

/// For a map that changes only the layout, or one float type into another. It links less.
Candidate<MapPlan> reference_copy_candidate();

}  // namespace trefoil

#include "cpu/kernels/general_families.h"
#include "vector.h"

namespace trefoil::simd {

TREFOIL_GENERAL_FAMILIES(Neon, "neon")

}  // namespace trefoil::simd

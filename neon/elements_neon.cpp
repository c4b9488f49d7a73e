#include "cpu/kernels/element_families.h"
#include "vector.h"

namespace trefoil::simd {

TREFOIL_ELEMENT_FAMILIES(Neon, "neon")

}  // namespace trefoil::simd

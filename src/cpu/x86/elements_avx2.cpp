#include "cpu/x86/vector.h"
#include "microkernels/element_families.h"

namespace trefoil::simd {

TREFOIL_ELEMENT_FAMILIES(Avx2, "avx2")

}  // namespace trefoil::simd

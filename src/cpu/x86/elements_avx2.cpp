#include "cpu/kernels/element_families.h"
#include "cpu/x86/vector.h"

namespace trefoil::simd {

TREFOIL_ELEMENT_FAMILIES(Avx2, "avx2")

}  // namespace trefoil::simd

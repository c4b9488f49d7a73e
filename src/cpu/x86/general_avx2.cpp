#include "cpu/kernels/general_families.h"
#include "cpu/x86/vector.h"

namespace trefoil::simd {

TREFOIL_GENERAL_FAMILIES(Avx2, "avx2")

}  // namespace trefoil::simd

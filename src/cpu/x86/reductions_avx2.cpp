#include "cpu/kernels/families.h"
#include "cpu/kernels/type_kernels.h"
#include "cpu/x86/vector.h"

namespace trefoil::simd {
namespace {

constexpr auto kTypes = all_type_kernels<Avx2>("avx2");

}  // namespace

constexpr Family<TypeKernels> kReductions = family_of<kTypes>();

}  // namespace trefoil::simd

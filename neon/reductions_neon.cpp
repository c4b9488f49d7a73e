#include "cpu/kernels/families.h"
#include "cpu/kernels/type_kernels.h"
#include "vector.h"

namespace trefoil::simd {
namespace {

constexpr auto kTypes = all_type_kernels<Neon>("neon");

}  // namespace

constexpr Family<TypeKernels> kReductions = family_of<kTypes>();

}  // namespace trefoil::simd

#include "cpu/kernels/families.h"
#include "cpu/x86/linear_sum.h"
#include "cpu/x86/vector.h"

namespace trefoil::simd {
namespace {

constexpr auto kAdd = linear_additions<Avx2>("avx2_linear");

}  // namespace

constexpr Family<ElementKernel> kByteAdditions = family_of<kAdd>();

}  // namespace trefoil::simd

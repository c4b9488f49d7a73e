#include "cpu/kernels/families.h"
#include "cpu/x86/float_product.h"
#include "cpu/x86/linear_sum.h"
#include "cpu/x86/vector.h"

namespace trefoil::simd {
namespace {

constexpr auto kAdd = linear_sums<Avx2, Function::Add>("avx2_linear");
constexpr auto kSubtract = linear_sums<Avx2, Function::Subtract>("avx2_linear");
constexpr auto kMultiply = float_products<Avx2>("avx2_float");

}  // namespace

constexpr Family<ElementKernel> kByteAdditions = family_of<kAdd>();
constexpr Family<ElementKernel> kByteSubtractions = family_of<kSubtract>();
constexpr Family<ElementKernel> kByteMultiplications = family_of<kMultiply>();

}  // namespace trefoil::simd

#include "cpu/x86/vector.h"
#include "microkernels/binary.h"
#include "microkernels/families.h"
#include "microkernels/formulas.h"
#include "microkernels/unary.h"

namespace trefoil::simd {
namespace {

constexpr auto kElements =
    all_binary_kernels<Avx2>("avx2") + all_unary_kernels<Avx2>("avx2") + all_formula_kernels<Avx2>("avx2");
constexpr auto kOperands = operand_kernels<Avx2>();

}  // namespace

constexpr Family kAvx2Elements{{}, {}, all_of(kElements.rows), {}, all_of(kOperands.rows)};

}  // namespace trefoil::simd

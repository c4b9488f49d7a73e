#include "microkernels/binary.h"
#include "microkernels/families.h"
#include "microkernels/formulas.h"
#include "microkernels/unary.h"
#include "vector.h"

namespace trefoil::simd {
namespace {

constexpr auto kElements =
    all_binary_kernels<Neon>("neon") + all_unary_kernels<Neon>("neon") + all_formula_kernels<Neon>("neon");
constexpr auto kOperands = operand_kernels<Neon>();

}  // namespace

constexpr Family kNeonElements{{}, {}, all_of(kElements.rows), {}, all_of(kOperands.rows)};

}  // namespace trefoil::simd

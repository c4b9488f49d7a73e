#include "cpu/kernels/families.h"
#include "cpu/kernels/integer_winograd.h"
#include "cpu/kernels/winograd.h"
#include "products.h"

namespace trefoil::simd {
namespace {

constexpr WinogradKernels kKernels[] = {Winograd<Neon::Floats>::kernels()};
constexpr IntegerWinogradKernel kIntegerKernels[] = {
    integer_winograd_kernel<SumTile<ShortsBy<std::int16_t>, Neon::kRegisters / 4, 1>>("neon_i8_gemm_winograd", 4)};

}  // namespace

constexpr Family<WinogradKernels> kWinograd = family_of<kKernels>();
constexpr Family<IntegerWinogradKernel> kIntegerWinograd = family_of<kIntegerKernels>();

}  // namespace trefoil::simd

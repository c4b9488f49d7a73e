#include "cpu/kernels/families.h"
#include "cpu/kernels/integer_winograd.h"
#include "cpu/kernels/winograd.h"
#include "cpu/x86/products.h"

namespace trefoil::simd {
namespace {

constexpr WinogradKernels kKernels[] = {Winograd<Avx2::Floats>::kernels()};
constexpr IntegerWinogradKernel kIntegerKernels[] = {
    integer_winograd_kernel<SumTile<PairsOf<std::int16_t>, 6, 2>>("avx2_i8_gemm_6x16_winograd", 28)};

}  // namespace

constexpr Family<WinogradKernels> kWinograd = family_of<kKernels>();
constexpr Family<IntegerWinogradKernel> kIntegerWinograd = family_of<kIntegerKernels>();

}  // namespace trefoil::simd

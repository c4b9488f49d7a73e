#include "cpu/kernels/families.h"
#include "cpu/kernels/winograd.h"
#include "cpu/x86/avx512.h"

namespace trefoil::simd {
namespace {

constexpr WinogradKernels kKernels[] = {Winograd<Avx512::Floats>::kernels()};

}  // namespace

constexpr Family<WinogradKernels> kAvx512Winograd = family_of<kKernels>();

}  // namespace trefoil::simd

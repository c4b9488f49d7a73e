#include "cpu/x86/vector.h"
#include "microkernels/families.h"
#include "microkernels/winograd.h"

namespace trefoil::simd {
namespace {

constexpr WinogradKernels kKernels[] = {Winograd<Avx2::Floats>::kernels()};

}  // namespace

constexpr Family<WinogradKernels> kWinograd = family_of<kKernels>();

}  // namespace trefoil::simd

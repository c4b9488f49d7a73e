#include "microkernels/families.h"
#include "microkernels/winograd.h"
#include "vector.h"

namespace trefoil::simd {
namespace {

constexpr WinogradKernels kKernels[] = {Winograd<Neon::Floats>::kernels()};

}  // namespace

constexpr Family<WinogradKernels> kWinograd = family_of<kKernels>();

}  // namespace trefoil::simd

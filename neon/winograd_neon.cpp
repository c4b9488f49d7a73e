#include "cpu/kernels/families.h"
#include "cpu/kernels/winograd.h"
#include "vector.h"

namespace trefoil::simd {
namespace {

constexpr WinogradKernels kKernels[] = {Winograd<Neon::Floats>::kernels()};

}  // namespace

constexpr Family<WinogradKernels> kWinograd = family_of<kKernels>();

}  // namespace trefoil::simd

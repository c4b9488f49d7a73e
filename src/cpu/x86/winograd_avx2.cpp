#include "cpu/kernels/families.h"
#include "cpu/kernels/winograd.h"
#include "cpu/x86/vector.h"

namespace trefoil::simd {
namespace {

constexpr WinogradKernels kKernels[] = {Winograd<Avx2::Floats>::kernels()};

}  // namespace

constexpr Family<WinogradKernels> kWinograd = family_of<kKernels>();

}  // namespace trefoil::simd

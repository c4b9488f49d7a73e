#include "cpu/kernels/families.h"
#include "cpu/kernels/planar.h"
#include "cpu/x86/avx512.h"

namespace trefoil::simd {
namespace {

constexpr PlanarKernel kKernels[] = {planar_kernel<Avx512::SummedFloats, 32>("avx512_f32_planar", 25)};

}  // namespace

constexpr Family<PlanarKernel> kAvx512Planar = family_of<kKernels>();

}  // namespace trefoil::simd

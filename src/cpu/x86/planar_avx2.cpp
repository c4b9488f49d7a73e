#include "cpu/kernels/families.h"
#include "cpu/kernels/planar.h"
#include "cpu/x86/vector.h"

namespace trefoil::simd {
namespace {

constexpr PlanarKernel kKernels[] = {planar_kernel<Avx2::Floats, 16>("avx2_f32_planar", 15)};

}  // namespace

constexpr Family<PlanarKernel> kPlanar = family_of<kKernels>();

}  // namespace trefoil::simd

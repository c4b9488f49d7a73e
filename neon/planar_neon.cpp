#include "cpu/kernels/families.h"
#include "cpu/kernels/planar.h"
#include "vector.h"

namespace trefoil::simd {
namespace {

constexpr PlanarKernel kKernels[] = {planar_kernel<Neon::Floats, Neon::kRegisters>("neon_f32_planar", 7.5)};

}  // namespace

constexpr Family<PlanarKernel> kPlanar = family_of<kKernels>();

}  // namespace trefoil::simd

#include "cpu/kernels/families.h"
#include "cpu/kernels/panel_product.h"
#include "cpu/x86/avx512.h"

namespace trefoil::simd {
namespace {

constexpr PanelKernel kProducts[] = {panel_kernel<RealPanelProduct<Avx512::SummedFloats, 2, 8>>("avx512_f32", 27)};

}  // namespace

constexpr Family<PanelKernel> kAvx512PanelProducts = family_of<kProducts>();

}  // namespace trefoil::simd

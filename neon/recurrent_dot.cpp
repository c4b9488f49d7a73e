#include "cpu/kernels/families.h"
#include "cpu/kernels/panel_product.h"
#include "multiplies.h"

namespace trefoil::simd {
namespace {

struct DotProduct {
  using Sum = int32x4_t;
  using Operand = std::int8_t;
  using Weight = std::int8_t;
  static constexpr size_t kWidth = 4, kGroup = 4, kVectors = 4, kRows = 6, kPanels = 2;

  TREFOIL_INLINE static Sum load_row(const Byte* from) { return vdupq_n_s32(read<std::int32_t>(from)); }
  TREFOIL_INLINE static Sum load_weights(const Byte* from) { return read<Sum>(from); }
  TREFOIL_INLINE static void multiply_add(Sum& sum, Sum row, Sum weights) { sum = sdot(sum, weights, row); }
};

constexpr PanelKernel kProducts[] = {panel_kernel<DotProduct>("neon_dot_i8", 32)};

}  // namespace

constexpr Family<PanelKernel> kDotPanelProducts = family_of<kProducts>();

}  // namespace trefoil::simd

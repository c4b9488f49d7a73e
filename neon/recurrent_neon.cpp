#include "cpu/kernels/families.h"
#include "cpu/kernels/integer_cells.h"
#include "cpu/kernels/panel_product.h"
#include "cpu/kernels/real_cells.h"
#include "vector.h"

namespace trefoil::simd {
namespace {

constexpr size_t kColumns = Neon::kRegisters / 2;
constexpr size_t kTileRows = Neon::kRegisters == 32 ? 6 : 4;

// The product of two bytes fits 16 bits, and one instruction adds two neighbouring ones to a sum.
struct PairProduct {
  using Sum = Neon::Octet;
  using Operand = std::int8_t;
  using Weight = std::int8_t;
  static constexpr size_t kWidth = 8, kGroup = 2, kVectors = kColumns / kWidth, kRows = 4, kPanels = 4 / kVectors;

  TREFOIL_INLINE static int8x16_t load_row(const Byte* from) {
    // If Clang sees that the halves are alike, it uses the lower for both, and moves the weights' upper half down.
    return Neon::settled(vreinterpretq_s8_s16(vdupq_n_s16(read<std::int16_t>(from))));
  }
  TREFOIL_INLINE static int8x16_t load_weights(const Byte* from) { return read<int8x16_t>(from); }
  TREFOIL_INLINE static void multiply_add(Sum& sum, int8x16_t row, int8x16_t weights) {
    sum = {vpadalq_s16(sum.low, vmull_s8(vget_low_s8(weights), vget_low_s8(row))),
           vpadalq_s16(sum.high, vmull_s8(vget_high_s8(weights), vget_high_s8(row)))};
  }
};

struct Shorts {
  using V = Neon;
  using Vector = int16x8_t;

  TREFOIL_INLINE static Vector product(Vector a, Vector b) { return vqrdmulhq_s16(a, b); }
  TREFOIL_INLINE static Vector saturating_add(Vector a, Vector b) { return vqaddq_s16(a, b); }
  TREFOIL_INLINE static Wide<V> load_wide(const Byte* from) { return {read<V::Ints>(from), read<V::Ints>(from + 16)}; }
  TREFOIL_INLINE static Wide<V> multiply_wide(Vector a, Vector b) {
    return {vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_s16(vget_high_s16(a), vget_high_s16(b))};
  }
  TREFOIL_INLINE static Vector narrow(Wide<V> x) { return vcombine_s16(vqmovn_s32(x.low), vqmovn_s32(x.high)); }
  TREFOIL_INLINE static Vector load_bytes(const Byte* from) { return vmovl_s8(read<int8x8_t>(from)); }
  TREFOIL_INLINE static void store_bytes(Byte* to, Vector x) { write(to, vmovn_s16(x)); }
  TREFOIL_INLINE static FourSums multiply_pairs(const Byte* a, const Byte* b) {
    const Wide<V> products = multiply_wide(read<Vector>(a), read<Vector>(b));
    return reinterpret_cast<FourSums>(products.low) + reinterpret_cast<FourSums>(products.high);
  }
};

constexpr PanelKernel kProducts[] = {
    panel_kernel<RealPanelProduct<Neon::Floats, kColumns / Neon::kLanes, kTileRows>>("neon_f32", 8),
    panel_kernel<PairProduct>("neon_i8", 8),
};
constexpr CellKernels kCellKernels[] = {RealCells<Neon>::kernels("neon"), IntegerCells<Shorts>::kernels("neon")};

}  // namespace

constexpr Family<PanelKernel> kPanelProducts = family_of<kProducts>();
constexpr Family<CellKernels> kCells = family_of<kCellKernels>();

}  // namespace trefoil::simd

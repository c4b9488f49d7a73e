#include "cpu/kernels/families.h"
#include "cpu/kernels/integer_cells.h"
#include "cpu/kernels/panel_product.h"
#include "cpu/kernels/real_cells.h"
#include "cpu/x86/vector.h"

namespace trefoil::simd {
namespace {

// Rows are widened beforehand and weights as they are loaded, as in gemm_avx2.cpp.
struct PairProduct {
  using Sum = Avx2::Octet;
  using Operand = std::int16_t;
  using Weight = std::int8_t;
  static constexpr size_t kWidth = 8, kGroup = 2, kVectors = 2, kRows = 6, kPanels = 4;

  TREFOIL_INLINE static Avx2::Ints load_row(const Byte* from) { return Avx2::Ints{} + read<std::int32_t>(from); }
  TREFOIL_INLINE static Avx2::Ints load_weights(const Byte* from) {
    return Avx2::ints(_mm256_cvtepi8_epi16(Avx2::load_16_bytes(from)));
  }
  TREFOIL_INLINE static void multiply_add(Sum& sum, Avx2::Ints row, Avx2::Ints weights) {
    Sum updated = sum;
    Avx2::multiply_add_pairs(updated, Avx2::raw(row), Avx2::raw(weights));
    sum = updated;
  }
};

// A Wide has its lanes as the unpacking instructions leave them, which the packing one undoes.
struct Shorts {
  using V = Avx2;
  using Vector = VectorOf<std::int16_t, 32>::Type;

  TREFOIL_INLINE static Vector shorts(__m256i value) { return reinterpret_cast<Vector>(value); }

  TREFOIL_INLINE static Vector product(Vector a, Vector b) { return shorts(_mm256_mulhrs_epi16(V::raw(a), V::raw(b))); }
  TREFOIL_INLINE static Vector saturating_add(Vector a, Vector b) {
    return shorts(_mm256_adds_epi16(V::raw(a), V::raw(b)));
  }
  TREFOIL_INLINE static Wide<V> load_wide(const Byte* from) {
    const auto halves = [](const Byte* low) {
      return V::ints(_mm256_set_m128i(V::load_16_bytes(low + 32), V::load_16_bytes(low)));
    };
    return {halves(from), halves(from + 16)};
  }
  TREFOIL_INLINE static Wide<V> multiply_wide(Vector a, Vector b) {
    const __m256i low = _mm256_mullo_epi16(V::raw(a), V::raw(b));
    const __m256i high = _mm256_mulhi_epi16(V::raw(a), V::raw(b));
    return {V::ints(_mm256_unpacklo_epi16(low, high)), V::ints(_mm256_unpackhi_epi16(low, high))};
  }
  TREFOIL_INLINE static Vector narrow(Wide<V> x) { return shorts(_mm256_packs_epi32(V::raw(x.low), V::raw(x.high))); }
  TREFOIL_INLINE static Vector load_bytes(const Byte* from) {
    return shorts(_mm256_cvtepi8_epi16(V::load_16_bytes(from)));
  }
  TREFOIL_INLINE static void store_bytes(Byte* to, Vector x) {
    write(to, _mm_packs_epi16(_mm256_castsi256_si128(V::raw(x)), _mm256_extracti128_si256(V::raw(x), 1)));
  }
  TREFOIL_INLINE static FourSums multiply_pairs(const Byte* a, const Byte* b) {
    return reinterpret_cast<FourSums>(_mm_madd_epi16(V::load_16_bytes(a), V::load_16_bytes(b)));
  }
};

constexpr PanelKernel kProducts[] = {
    panel_kernel<RealPanelProduct<Avx2::Floats, 2, 6>>("avx2_f32", 16),
    panel_kernel<PairProduct>("avx2_i8", 28),
};
constexpr CellKernels kCellKernels[] = {RealCells<Avx2>::kernels("avx2"), IntegerCells<Shorts>::kernels("avx2")};

}  // namespace

constexpr Family<PanelKernel> kPanelProducts = family_of<kProducts>();
constexpr Family<CellKernels> kCells = family_of<kCellKernels>();

}  // namespace trefoil::simd

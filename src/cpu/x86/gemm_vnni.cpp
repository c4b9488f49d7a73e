#include "cpu/kernels/dynamic.h"
#include "cpu/kernels/families.h"
#include "cpu/kernels/few_columns.h"
#include "cpu/x86/vnni.h"
#include "cpu/x86/wide_integers.h"

namespace trefoil::simd {
namespace {

/// int16 x int8, with the weights widened as they are loaded.
struct WidePairProduct : Broadcasting<WidePairProduct> {
  using V = WideIntegers;
  using Sum = V::Octet;
  using Operand = std::int16_t;
  using Weight = std::int8_t;
  static constexpr size_t kWidth = V::kLanes, kGroup = 2;

  TREFOIL_INLINE static Sum load_row(const Byte* from) { return Sum{} + read<std::int32_t>(from); }
  TREFOIL_INLINE static Sum load_weights(const Byte* from) {
    return V::ints(_mm512_cvtepi8_epi16(read<__m256i>(from)));
  }
  TREFOIL_INLINE static void multiply_add(Sum& sum, Sum row, Sum weights) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(row), "v"(weights));
  }
};

struct MaskedBytes {
  static constexpr bool kMasksColumns = true;

  /// Stores those of the bytes, which are for the columns from `first` on, that come before column `end`.
  template <size_t kCount>
  TREFOIL_INLINE static void store_first(Byte* to, const Byte (&bytes)[kCount], size_t first, size_t end) {
    const __m128i all = kCount == 16 ? read<__m128i>(bytes) : _mm_cvtsi64_si128(read<std::int64_t>(bytes));
    _mm_mask_storeu_epi8(to, static_cast<__mmask16>((1U << lesser(end - lesser(first, end), kCount)) - 1), all);
  }
};

template <class V>
struct MaskedQuadProduct : QuadProduct<V>, MaskedBytes {
  using MaskedBytes::kMasksColumns;
};

template <class V, size_t kRows, size_t kVectors>
constexpr GemmKernel masked_gemm(const char* name, float macs_per_cycle) {
  return quad_gemm<V, kRows, kVectors, MaskedQuadProduct<V>>(name, macs_per_cycle);
}

/// For few columns. Each has 8 or 16 depths side by side, in lanes that are added up at the end. That fills the
/// vectors, and lets each load of a row feed two or four times as many products.
template <class VectorType, size_t kUsedColumns, size_t kDepths>
struct DeepQuadProduct : ProductDefaults, MaskedBytes {
  using MaskedBytes::kMasksColumns;
  using V = VectorType;
  using Sum = typename V::Octet;
  using Operand = std::int8_t;
  using Weight = std::int8_t;
  using Ints = Avx512::Ints;
  using Wide = Quads<WideIntegers>;
  static constexpr size_t kWidth = V::kLanes, kGroup = kDepths, kMostColumns = kUsedColumns;
  static constexpr size_t kParts = kUsedColumns * kDepths / sizeof(Ints);
  static constexpr int kPhases = 1;
  static constexpr bool kHasOwnSums = true;

  TREFOIL_INLINE static Ints load_row(const Byte* from) {
    Ints depths = Avx512::ints(kDepths == 8 ? _mm512_set1_epi64(read<std::int64_t>(from))
                                            : _mm512_broadcast_i32x4(Avx2::load_16_bytes(from)));
    asm("" : "+v"(depths));  // as in QuadProduct
    return Wide::raised(depths);
  }

  // Inlined, GCC would keep the tile's constants in registers, and the weights on the stack.
  template <size_t kRows, class ForEachTap>
  [[gnu::noinline]] static void accumulate_taps(Sum (&sums)[kRows][1], size_t steps, const Byte* weights,
                                                ForEachTap for_each_tap) {
    Ints partials[kRows][kParts] = {};
    for_each_tap([&](const Byte* const* rows) __attribute__((always_inline)) {
      size_t at = 0;
      do {
        Ints right[kParts];
        TREFOIL_UNROLL
        for (size_t p = 0; p < kParts; ++p) right[p] = Wide::load_weights(weights + p * sizeof(Ints));
        weights += kWidth * kDepths;
        TREFOIL_UNROLL
        for (size_t r = 0; r < kRows; ++r) {
          const Ints left = load_row(rows[r] + at);
          TREFOIL_UNROLL
          for (size_t p = 0; p < kParts; ++p) Wide::multiply_add(partials[r][p], left, right[p]);
        }
        at += kDepths;
      } while (at != steps * kDepths);
    });
    const auto add = [](Ints a, Ints b) { return Avx512::ints(_mm512_add_epi32(Avx512::raw(a), Avx512::raw(b))); };
    TREFOIL_UNROLL
    for (size_t r = 0; r < kRows; ++r) {
      Ints totals = Avx512::by_pairs(partials[r][0], partials[r][kParts - 1], add);
      if (kDepths == 16) totals = Avx512::by_pairs(totals, totals, add);
      if constexpr (kWidth == Avx512::kLanes) {
        sums[r][0] = add(sums[r][0], totals);
      } else {
        sums[r][0] = V::ints(_mm256_add_epi32(V::raw(sums[r][0]), _mm512_castsi512_si256(Avx512::raw(totals))));
      }
    }
  }
};

template <class V, size_t kColumns, size_t kDepths>
constexpr GemmKernel deep_gemm(const char* name, float macs_per_cycle) {
  using Tile = QuantizedTile<DeepQuadProduct<V, kColumns, kDepths>, 8, 1>;
  GemmKernel kernel =
      kColumns == V::kLanes ? gemm_kernel<Tile>(name, macs_per_cycle) : few_columns_kernel<Tile>(name, macs_per_cycle);
  kernel.finishing_cycles = (kDepths == 8 ? 7.0F : 8.0F) / V::kLanes;
  return with_raised_inputs(kernel);
}

constexpr GemmKernel kKernels[] = {
    masked_gemm<WideIntegers, 6, 4>("avx512_i8_gemm_6x64", 108),
    masked_gemm<WideIntegers, 8, 3>("avx512_i8_gemm_8x48", 106),
    masked_gemm<WideIntegers, 8, 2>("avx512_i8_gemm_8x32", 100),
    masked_gemm<WideIntegers, 8, 1>("avx512_i8_gemm_8x16", 72),
    masked_gemm<Avx2, 8, 3>("avx512_i8_gemm_8x24", 61),
    masked_gemm<Avx2, 8, 1>("avx512_i8_gemm_8x8", 40),
    deep_gemm<WideIntegers, 16, 8>("avx512_i8_gemm_8x16x8", 100),
    deep_gemm<Avx2, 8, 8>("avx512_i8_gemm_8x8x8", 66),
    deep_gemm<Avx2, 8, 16>("avx512_i8_gemm_8x8x16", 100),
    deep_gemm<Avx2, 4, 16>("avx512_i8_gemm_8x4x16", 66),
    with_raised_inputs(gemm_kernel<SumTile<QuadProduct<WideIntegers>, 8, 2>>("avx512_i8_sums_8x32", 100)),
    gemm_kernel<WideTile<WidePairProduct, 8, 2>>("avx512_i16_gemm_8x32", 50),
};

constexpr DynamicKernel kDynamicKernels[] = {
    quad_dynamic<MaskedQuadProduct<WideIntegers>, 6, 4>("avx512_dynamic_gemm_6x64", 108),
    quad_dynamic<MaskedQuadProduct<WideIntegers>, 8, 3>("avx512_dynamic_gemm_8x48", 106),
    quad_dynamic<MaskedQuadProduct<WideIntegers>, 8, 2>("avx512_dynamic_gemm_8x32", 100),
    quad_dynamic<MaskedQuadProduct<WideIntegers>, 8, 1>("avx512_dynamic_gemm_8x16", 72),
};

}  // namespace

constexpr Family<GemmKernel> kVnniGemm = family_of<kKernels>();
constexpr Family<DynamicKernel> kVnniDynamic = family_of<kDynamicKernels>();

}  // namespace trefoil::simd

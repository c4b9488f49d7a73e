// For cores without dot products, most of which are Cortex-A53s.
#include "cpu/kernels/dynamic.h"
#include "cpu/kernels/families.h"
#include "in_order.h"
#include "products.h"

namespace trefoil::simd {
namespace {

struct PacedFloatProduct : Paced<PacedFloatProduct, FloatProduct> {
  template <int kLane, int kHalf>
  TREFOIL_INLINE static void issue(Sum (&sums)[2], int32x4_t rows, int32x4_t weights) {
    asm volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sums[kHalf]) : "w"(weights), "w"(rows), "i"(kLane));
  }
};

struct StreamedFloatProduct : Streamed<StreamedFloatProduct, FloatProduct> {
  template <int kPhase>
  TREFOIL_INLINE static void issue(Sum (&sums)[8], size_t i, float32x2_t row, int32x4_t weights) {
    sums[i] = fmla<kPhase>(sums[i], vreinterpretq_f32_s32(weights), row);
  }
};

/// Multiplies bytes as they are and adds two products in 16 bits before widening: three instructions for sixteen
/// products, where widening first takes four. Only -128 * -128 twice over does not fit, so panels with such a pair of
/// weights, which converters never make, are marked and widen each product.
struct PairedProduct : ProductDefaults {
  using V = Neon;
  using Sum = V::Octet;
  using Operand = std::int8_t;
  using Weight = std::int8_t;
  static constexpr size_t kWidth = 8, kGroup = 16;
  static constexpr int kPhases = 1;
  static constexpr bool kHasOwnSums = true;

  static void inspect(Byte* weights, size_t bytes) {
    int8x8_t least = vdup_n_s8(0);
    for (size_t at = 0; at < bytes; at += kGroup) {
      least = vmin_s8(least, vmax_s8(read<int8x8_t>(weights + at), read<int8x8_t>(weights + at + 8)));
    }
    write(weights - 1, vminv_s8(least) == INT8_MIN);
  }

  template <size_t kRows, class ForEachTap>
  TREFOIL_INLINE static void accumulate_taps(Sum (&sums)[kRows][1], size_t steps, const Byte* weights,
                                             ForEachTap for_each_tap) {
    int32x4_t parts[kRows][kWidth];
    update_each(parts, [](int32x4_t& part, size_t /*r*/, size_t /*c*/) { part = int32x4_t{}; });
    if (read<bool>(weights - 1)) {
      for_each_tap([&](const Byte* const* rows)
                       __attribute__((always_inline)) { add_singly(parts, rows, steps, weights); });
    } else {
      for_each_tap([&](const Byte* const* rows)
                       __attribute__((always_inline)) { add_in_pairs(parts, rows, steps, weights); });
    }
    TREFOIL_UNROLL
    for (size_t r = 0; r < kRows; ++r) {
      sums[r][0] = {total(sums[r][0].low, parts[r][0], parts[r][1], parts[r][2], parts[r][3]),
                    total(sums[r][0].high, parts[r][4], parts[r][5], parts[r][6], parts[r][7])};
    }
  }

 private:
  TREFOIL_INLINE static int32x4_t total(int32x4_t sum, int32x4_t a, int32x4_t b, int32x4_t c, int32x4_t d) {
    const int32x4_t part = vpaddq_s32(vpaddq_s32(a, b), vpaddq_s32(c, d));
    return vreinterpretq_s32_u32(vreinterpretq_u32_s32(sum) + vreinterpretq_u32_s32(part));
  }

  template <size_t kRows>
  TREFOIL_INLINE static void add_singly(int32x4_t (&parts)[kRows][kWidth], const Byte* const* rows, size_t steps,
                                        const Byte*& weights) {
    for (size_t at = 0; at < steps * kGroup; at += kGroup, weights += kWidth * kGroup) {
      update_each(parts, [&](int32x4_t& part, size_t r, size_t c) {
        const auto left = read<int8x16_t>(rows[r] + at);
        const auto right = read<int8x16_t>(weights + c * kGroup);
        part =
            vpadalq_s16(vpadalq_s16(part, vmull_s8(vget_low_s8(left), vget_low_s8(right))), vmull_high_s8(left, right));
      });
    }
  }

  // Two channels at a time, so that four products are in flight, while the next two channels' weights arrive.
  template <int kPair, size_t kRows>
  TREFOIL_INLINE static void add_two_channels(int32x4_t (&parts)[kRows][kWidth], int8x16_t (&left)[kRows],
                                              int8x16_t (&right)[2][2], const Byte* weights) {
    constexpr size_t kNext = 32 * (kPair + 1);
    int8x16_t(&now)[2] = right[kPair % 2];
    int8x16_t(&next)[2] = right[1 - kPair % 2];
    SplitLoad loads[2];
    int16x8_t products[2 * kRows];
    TREFOIL_UNROLL
    for (size_t i = 0; i < 2 * kRows; ++i) {
      asm volatile("smull %0.8h, %1.8b, %2.8b" : "=w"(products[i]) : "w"(left[i / 2]), "w"(now[i % 2]));
      if (i == 0) loads[0].fetch_high(weights, kNext + 8);
      if (i == 1) loads[1].fetch_high(weights, kNext + 24);
    }
    SplitLoad::low(next[0], weights, kNext);
    loads[0].insert_high(next[0]);
    TREFOIL_UNROLL
    for (size_t i = 0; i < 2 * kRows; ++i) {
      asm volatile("smlal2 %0.8h, %1.16b, %2.16b" : "+w"(products[i]) : "w"(left[i / 2]), "w"(now[i % 2]));
    }
    SplitLoad::low(next[1], weights, kNext + 16);
    loads[1].insert_high(next[1]);
    TREFOIL_UNROLL
    for (size_t i = 0; i < 2 * kRows; ++i) {
      asm volatile("sadalp %0.4s, %1.8h" : "+w"(parts[i / 2][2 * kPair + i % 2]) : "w"(products[i]));
    }
    if constexpr (kPair < 3) add_two_channels<kPair + 1>(parts, left, right, weights);
  }

  template <size_t kRows>
  TREFOIL_INLINE static void add_in_pairs(int32x4_t (&parts)[kRows][kWidth], const Byte* const* rows, size_t steps,
                                          const Byte*& weights) {
    int8x16_t right[2][2];
    right[0][0] = read<int8x16_t>(weights);
    right[0][1] = read<int8x16_t>(weights + kGroup);
    const Byte* starts[kRows];
    TREFOIL_UNROLL
    for (size_t r = 0; r < kRows; ++r) starts[r] = rows[r];
    size_t at = 0;
    do {
      int8x16_t left[kRows];
      TREFOIL_UNROLL
      for (size_t r = 0; r < kRows; ++r) left[r] = read<int8x16_t>(starts[r] + at);
      add_two_channels<0>(parts, left, right, weights);
      weights += kWidth * kGroup;
      at += kGroup;
    } while (at != steps * kGroup);
  }
};

constexpr GemmKernel kKernels[] = {
    gemm_kernel<RealTile<PacedFloatProduct, 8, 2>>("neon_f32_gemm_8x8_in_order", 8, Cores::InOrder),
    gemm_kernel<RealTile<StreamedFloatProduct, 1, 8>>("neon_f32_gemm_1x32_in_order", 5, Cores::InOrder),
    gemm_kernel<QuantizedTile<PairedProduct, 2, 1>>("neon_i8_gemm_2x8_in_order", 4.4F, Cores::InOrder,
                                                    PairedProduct::inspect),
};

constexpr DynamicKernel kDynamicKernels[] = {
    dynamic_kernel<PairedProduct, 2, 1>("neon_dynamic_gemm_2x8_in_order", 4.4F, Cores::InOrder, PairedProduct::inspect),
};

}  // namespace

constexpr Family<GemmKernel> kInOrderGemm = family_of<kKernels>();
constexpr Family<DynamicKernel> kInOrderDynamic = family_of<kDynamicKernels>();

}  // namespace trefoil::simd

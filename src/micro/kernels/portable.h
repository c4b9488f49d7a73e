// Inner loops for any 32-bit core with a multiplier, such as Cortex-M0 and RISC-V.
#pragma once

#include "micro/kernels/walks.h"

namespace trefoil::micro {

struct Portable {
  static constexpr const Layout& kLayout = kPortableLayout;

  static void copy(std::int8_t* to, const std::int8_t* from, std::int32_t count) { std::memmove(to, from, count); }
  static void fill(std::int8_t* to, std::int8_t value, std::int32_t count) { std::memset(to, value, count); }

  /// Two unsigned bytes, 16 bits apart, times a third: one multiply gives both products. `both` carries from the low
  /// one into the high one, which `high` allows to be undone at the end.
  struct TwinSum {
    TREFOIL_MICRO_INLINE void add(std::uint32_t twins, std::uint32_t factor) {
      std::uint32_t products = twins * factor;
      both += products;
      high += products >> 16;
      // Or the compiler regroups the additions, and keeps every product on the stack until then.
      asm("" : "+r"(both), "+r"(high));
    }
    std::uint32_t low() const { return both - (high << 16); }

    std::uint32_t both = 0;
    std::uint32_t high = 0;
  };

  /// The twins are two pixels, or else two channels.
  template <int kPixels>
  [[gnu::noinline]] static void add_up(const std::uint32_t* inputs, const std::uint32_t* end, const std::int32_t* words,
                                       std::uint32_t (&totals)[2][kPixels]) {
    TwinSum sums[kPixels];
    do {
      if constexpr (kPixels == 2) {
        const auto* weights = reinterpret_cast<const std::uint8_t*>(words);
        TREFOIL_MICRO_UNROLL
        for (int depth = 0; depth < 4; ++depth) {
          sums[0].add(inputs[depth], weights[portable_place(0, depth)]);
          sums[1].add(inputs[depth], weights[portable_place(1, depth)]);
        }
      } else {
        TREFOIL_MICRO_UNROLL
        for (int depth = 0; depth < 4; ++depth) {
          sums[0].add(static_cast<std::uint32_t>(words[depth / 2]) >> depth % 2 * 8 & 0x00FF00FF, inputs[depth]);
        }
      }
      words += 2;
    } while ((inputs += 4) != end);
    totals[0][0] = sums[0].low();
    totals[1][kPixels - 1] = sums[kPixels - 1].high;
    if constexpr (kPixels == 2) {
      totals[0][1] = sums[0].high;
      totals[1][0] = sums[1].low();
    }
  }

  template <int kPixels, Ending kEnding>
  [[gnu::noinline]] static void multiply(const Products& products, const OutputStage& stage) {
    const std::int32_t depth = products.depth;
    auto* staged = reinterpret_cast<std::uint32_t*>(products.staged);
    // What the 128 in each weight adds to a pixel's sums.
    std::uint32_t excess[2] = {};
    for (std::int32_t i = 0; i < depth; ++i) {
      const std::uint32_t first = products.patches[0][i] + 128;
      const std::uint32_t second = kPixels == 2 ? products.patches[1][i] + 128 : 0;
      staged[i] = first | second << 16;
      excess[0] += first << 7;
      excess[1] += second << 7;
    }
    const Finisher<kEnding> finish(stage);
    const std::int32_t* group = products.packed;
    for (std::int32_t channel = 0; channel < 2 * products.groups; group += 2 * kHeaderWords + depth / 2) {
      std::uint32_t totals[2][kPixels];
      add_up(staged, staged + depth, group + 2 * kHeaderWords, totals);
      for (int c = 0; c < 2; ++c, ++channel) {
        std::int32_t sums[kPixels];
        TREFOIL_MICRO_UNROLL
        for (int p = 0; p < kPixels; ++p) sums[p] = wrapping_add(group[c], totals[c][p] - excess[p]);
        finish(sums, group[2 + c], group[4 + c]);
        TREFOIL_MICRO_UNROLL
        for (int p = 0; p < kPixels; ++p) products.outputs[p][channel] = static_cast<std::int8_t>(sums[p]);
      }
    }
  }

  template <int kTaps, Ending kEnding>
  static void depthwise(const DepthwiseRun& run, const OutputStage& stage) {
    scalar_depthwise<kLayout.lanes, kTaps, kEnding>(run, stage);
  }

  template <Ending kEnding>
  [[gnu::noinline]] static void add(const BinaryPlan& plan, const std::int8_t* a, const std::int8_t* b,
                                    std::int8_t* output) {
    scalar_add<kEnding>(plan, a, b, output,
                        [](std::int32_t x, std::int32_t mantissa) { return high_product(x, mantissa); });
  }

  static void maxima(const PoolWindow& window, const OutputStage& stage, std::int8_t* output) {
    scalar_maxima(window, 0, stage, output);
  }

  static void add_four(const PoolWindow& window, std::int32_t channel, std::int32_t (&sums)[4]) {
    scalar_add_four(window, channel, sums);
  }
};

}  // namespace trefoil::micro

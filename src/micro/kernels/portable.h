// Inner loops for any 32-bit core with a multiplier, such as Cortex-M0 and RISC-V.
#pragma once

#include "micro/kernels/walks.h"

namespace trefoil::micro {

struct Portable : ScalarLoops {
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

    std::uint32_t both;
    std::uint32_t high;
  };

  /// The twins are two pixels, or else two channels. Writes each TwinSum's two words.
  template <int kBits, int kPixels>
  [[gnu::noinline]] static void add_up(const std::uint32_t* inputs, const std::uint32_t* end, const std::int32_t* words,
                                       TwinSum* totals) {
    // Four depths of both channels are two words, or the low and the high halves of the bytes of one.
    constexpr std::uint32_t kMask = (1 << kBits) - 1;
    constexpr int kSecondWord = kBits / 8;
    constexpr int kSecondShift = kBits % 8;
    TwinSum sums[kPixels] = {};
    do {
      TREFOIL_MICRO_UNROLL
      for (int depth = 0; depth < 4; ++depth) {
        const std::int32_t* word = words + depth / 2 * kSecondWord;
        const int shift = depth / 2 * kSecondShift;
        if constexpr (kPixels == 2) {
          sums[0].add(inputs[depth], elements<std::uint8_t>(word)[portable_place(0, depth % 2)] >> shift & kMask);
          sums[1].add(inputs[depth], elements<std::uint8_t>(word)[portable_place(1, depth % 2)] >> shift & kMask);
        } else {
          sums[0].add(static_cast<std::uint32_t>(*word) >> (depth % 2 * 8 + shift) & kMask * 0x10001, inputs[depth]);
        }
      }
      words += kBits / 4;
    } while ((inputs += 4) != end);
    std::copy_n(sums, kPixels, totals);
  }

  template <class T, int kBits, int kPixels, Ending kEnding>
  static void multiply(const Products& products, const OutputStage& stage) {
    if constexpr (sizeof(T) == 1) {
      multiply_bytes<T, kBits, kPixels, kEnding>(products, stage);
    } else {
      scalar_multiply<T, layout_for(kLayout, sizeof(T)).channels, kPixels, kEnding>(products, stage);
    }
  }

  template <class T, int kBits, int kPixels, Ending kEnding>
  [[gnu::noinline]] static void multiply_bytes(const Products& products, const OutputStage& stage) {
    using Output = OutputOf<T, kEnding>;
    constexpr std::int32_t kOffset = std::is_signed_v<T> ? kLayout.offset : 0;
    const std::int32_t depth = products.depth;
    auto* staged = reinterpret_cast<std::uint32_t*>(products.staged);
    const T* const patches[] = {elements<T>(products.patches[0]), elements<T>(products.patches[kPixels - 1])};
    // What the zero point in each weight adds to a pixel's sums.
    std::uint32_t excess[2] = {};
    for (std::int32_t i = 0; i < depth; ++i) {
      const std::uint32_t first = patches[0][i] + kOffset;
      const std::uint32_t second = kPixels == 2 ? patches[1][i] + kOffset : 0;
      staged[i] = first | second << 16;
      excess[0] += first;
      excess[1] += second;
    }
    for (std::uint32_t& each : excess)
      each *= kHasWeightZeroPoint<T, kBits> ? weight_zero_point<kBits>(products) : kOffset;
    const Finisher<kEnding, T> finish(stage);
    const std::int32_t* group = products.packed;
    const std::int32_t group_words = words_in_group(2, kHeaderWords, depth, kBits);
    for (std::int32_t channel = 0; channel < 2 * products.groups; group += group_words) {
      TwinSum totals[kPixels];
      add_up<kBits, kPixels>(staged, staged + depth, group + 2 * kHeaderWords, totals);
      for (int c = 0; c < 2; ++c, ++channel) {
        std::int32_t sums[kPixels];
        TREFOIL_MICRO_UNROLL
        for (int p = 0; p < kPixels; ++p) {
          const TwinSum& twins = totals[kPixels == 2 ? c : 0];
          sums[p] = wrapping_add(group[c], ((kPixels == 2 ? p : c) == 0 ? twins.low() : twins.high) - excess[p]);
        }
        finish(sums, group[2 + c], group[4 + c]);
        TREFOIL_MICRO_UNROLL
        for (int p = 0; p < kPixels; ++p) elements<Output>(products.outputs[p])[channel] = static_cast<Output>(sums[p]);
      }
    }
  }

  template <class T, class Weight, int kTaps, Ending kEnding>
  static void depthwise(const DepthwiseRun& run, const OutputStage& stage) {
    scalar_depthwise<T, Weight, layout_for(kLayout, sizeof(T)).lanes, kTaps, kEnding>(run, stage);
  }

  template <Ending kEnding, class T>
  [[gnu::noinline]] static void add(const BinaryPlan& plan, const T* a, const T* b, T* output) {
    scalar_add<kEnding>(plan, a, b, output,
                        [](std::int32_t x, std::int32_t mantissa) { return high_product(x, mantissa); });
  }
};

#if defined(__ARM_ARCH_ISA_THUMB) && __ARM_ARCH_ISA_THUMB == 1
// Cortex-M0 computes in only eight registers, and compilers spill add_up's loop. Here the sums are in the other
// registers, which ADD can still reach. r0 to r3 are the arguments.
// clang-format off
#define TREFOIL_MICRO_TWIN_SUM(twins, factor, both, high) \
  "muls " twins ", " factor ", " twins "\n" "add " both ", " twins "\n" "lsrs " twins ", " twins ", #16\n" "add " high ", " twins "\n"
#define TREFOIL_MICRO_BOTH_CHANNELS(input, first, second) \
  "ldrb r3, [r2, #" first "]\n" TREFOIL_MICRO_TWIN_SUM("r3", input, "r8", "r9") \
  "ldrb r3, [r2, #" second "]\n" TREFOIL_MICRO_TWIN_SUM("r3", input, "r10", "r11")

template <>
[[gnu::naked, gnu::noinline]] inline void Portable::add_up<8, 2>(const std::uint32_t*, const std::uint32_t*,
                                                                 const std::int32_t*, TwinSum*) {
  asm(".syntax unified\n"
      "push {r4-r7, lr}\n" "mov r4, r8\n" "mov r5, r9\n" "mov r6, r10\n" "mov r7, r11\n" "push {r4-r7}\n"
      "mov r12, r3\n" "movs r3, #0\n" "mov r8, r3\n" "mov r9, r3\n" "mov r10, r3\n" "mov r11, r3\n"
      "1: ldm r0!, {r4-r7}\n"
      TREFOIL_MICRO_BOTH_CHANNELS("r4", "0", "2")
      TREFOIL_MICRO_BOTH_CHANNELS("r5", "1", "3")
      TREFOIL_MICRO_BOTH_CHANNELS("r6", "4", "6")
      TREFOIL_MICRO_BOTH_CHANNELS("r7", "5", "7")
      "adds r2, #8\n" "cmp r0, r1\n" "bne 1b\n"
      "mov r3, r12\n" "mov r4, r8\n" "mov r5, r9\n" "mov r6, r10\n" "mov r7, r11\n" "stm r3!, {r4-r7}\n"
      "pop {r4-r7}\n" "mov r8, r4\n" "mov r9, r5\n" "mov r10, r6\n" "mov r11, r7\n" "pop {r4-r7, pc}\n");
}

template <>
[[gnu::naked, gnu::noinline]] inline void Portable::add_up<8, 1>(const std::uint32_t*, const std::uint32_t*,
                                                                 const std::int32_t*, TwinSum*) {
  asm(".syntax unified\n"
      "push {r3-r7, lr}\n" "movs r3, #0\n" "mov r12, r3\n" "mov lr, r3\n"
      "movs r7, #255\n" "lsls r3, r7, #16\n" "orrs r7, r3\n"
      "1:\n"
      ".rept 2\n"
      "ldm r0!, {r5, r6}\n" "ldm r2!, {r3}\n" "lsrs r4, r3, #8\n" "ands r3, r7\n" "ands r4, r7\n"
      TREFOIL_MICRO_TWIN_SUM("r3", "r5", "r12", "lr")
      TREFOIL_MICRO_TWIN_SUM("r4", "r6", "r12", "lr")
      ".endr\n"
      "cmp r0, r1\n" "bne 1b\n"
      "mov r0, r12\n" "mov r1, lr\n" "pop {r3-r7}\n" "stm r3!, {r0, r1}\n" "pop {pc}\n");
}
// clang-format on
#undef TREFOIL_MICRO_TWIN_SUM
#undef TREFOIL_MICRO_BOTH_CHANNELS
#endif

}  // namespace trefoil::micro

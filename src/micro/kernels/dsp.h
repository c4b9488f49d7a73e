// Inner loops for the DSP extension of Cortex-M4, M7 and M33, which multiplies two pairs of 16 bits at once.
//
// Words are read and written only at multiples of four, because other addresses fault in some RAM, such as an
// STM32F7's SDRAM. Tensors start at such an address, so their pixels do too if the channels are a multiple of four.
#pragma once

#ifndef __ARM_FEATURE_DSP
#error \
    "This model was compiled for cortex-m4. Build it with -mcpu=cortex-m4, or for another core with the DSP extension."
#endif

#include "micro/kernels/walks.h"

namespace trefoil::micro {

struct Dsp : ScalarLoops {
  static constexpr const Layout& kLayout = kDspLayout;

  using Word [[gnu::may_alias]] = std::int32_t;
  TREFOIL_MICRO_INLINE static std::int32_t load(const std::int8_t* from) {
    return *reinterpret_cast<const Word*>(from);
  }
  TREFOIL_MICRO_INLINE static void store(std::int8_t* to, std::int32_t word) { *reinterpret_cast<Word*>(to) = word; }
  /// Volatile, or the compiler could join neighbouring bytes into one store at any address.
  TREFOIL_MICRO_INLINE static void store_byte(volatile std::int8_t* to, std::int32_t value) {
    *to = static_cast<std::int8_t>(value);
  }
  /// Stores and steps on. Assembly, because GCC extends a byte's sign before it makes a volatile store.
  template <class T>
  TREFOIL_MICRO_INLINE static void store_next(T*& to, std::int32_t value) {
    if constexpr (sizeof(T) == 1) asm("strb %1, %0" : "=m"(*to) : "r"(value));
    if constexpr (sizeof(T) == 2) asm("strh %1, %0" : "=m"(*to) : "r"(value));
    if constexpr (sizeof(T) == 4) *to = value;
    ++to;
  }

  // Compilers disagree on the intrinsics, and GCC 12 has none with a rotation.
  /// Bytes 0 and 2, or else 1 and 3, as two int16.
  template <int kFirst, class T = std::int8_t>
  TREFOIL_MICRO_INLINE static std::int32_t widen(std::int32_t bytes) {
    if constexpr (std::is_signed_v<T>) {
      asm("sxtb16 %0, %1, ror #%c2" : "=r"(bytes) : "r"(bytes), "i"(8 * kFirst));
    } else {
      asm("uxtb16 %0, %1, ror #%c2" : "=r"(bytes) : "r"(bytes), "i"(8 * kFirst));
    }
    return bytes;
  }
  /// Volatile, because reordering a tile would make it too large for the registers.
  TREFOIL_MICRO_INLINE static std::int32_t add_both(std::int32_t sum, std::int32_t a, std::int32_t b) {
    asm volatile("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
  }
  TREFOIL_MICRO_INLINE static void add_each(std::int32_t& low, std::int32_t& high, std::int32_t a, std::int32_t b) {
    asm volatile("smlabb %0, %2, %3, %0\n\tsmlatt %1, %2, %3, %1" : "+&r"(low), "+r"(high) : "r"(a), "r"(b));
  }
  /// The same, for two inputs that each have a register.
  TREFOIL_MICRO_INLINE static void add_apart(std::int32_t& low, std::int32_t& high, std::int32_t a_low,
                                             std::int32_t a_high, std::int32_t b) {
    asm volatile("smlabb %0, %2, %4, %0\n\tsmlabt %1, %3, %4, %1"
                 : "+&r"(low), "+r"(high)
                 : "r"(a_low), "r"(a_high), "r"(b));
  }
  TREFOIL_MICRO_INLINE static std::int32_t greater_bytes(std::int32_t a, std::int32_t b) {
    std::int32_t result = 0;
    asm("ssub8 %0, %1, %2\n\tsel %0, %1, %2" : "=&r"(result) : "r"(a), "r"(b) : "cc");
    return result;
  }

  /// Forwards, so `to` may lie before `from` in the same bytes.
  TREFOIL_MICRO_INLINE static void copy(std::int8_t* to, const std::int8_t* from, std::int32_t count) {
    if ((reinterpret_cast<std::uintptr_t>(to) | reinterpret_cast<std::uintptr_t>(from)) % 4 == 0) {
      for (; count >= 16; count -= 16, to += 16, from += 16) {
        TREFOIL_MICRO_UNROLL
        for (int i = 0; i < 16; i += 8) {
          const std::int32_t words[] = {load(from + i), opaque(load(from + i + 4))};
          store(to + i, words[0]);
          store(to + i + 4, words[1]);
        }
      }
      for (; count >= 4; count -= 4, to += 4, from += 4) store(to, opaque(load(from)));
    }
    for (; count >= 4; count -= 4, to += 4, from += 4) {
      TREFOIL_MICRO_UNROLL
      for (int i = 0; i < 4; ++i) store_byte(to + i, from[i]);
    }
    for (; count > 0; --count) store_byte(to++, *from++);
  }
  /// `to` is a multiple of four.
  static void fill(std::int8_t* to, std::int8_t value, std::int32_t count) {
    const auto word = static_cast<std::int32_t>(static_cast<std::uint8_t>(value) * 0x01010101U);
    for (; count >= 4; count -= 4, to += 4) store(to, opaque(word));
    for (; count > 0; --count) store_byte(to++, word);
  }

  /// Multiplies staged patches by groups of two channels, until the sums, which start at the biases, reach their end.
  /// They are by channel and then by pixel.
  template <int kBits, int kPixels>
  static void add_up(const std::int32_t* staged, const std::int32_t* end, const std::int32_t* group, std::int32_t* sums,
                     const std::int32_t* sums_end);

  template <class T, int kBits, int kPixels, Ending kEnding>
  static void multiply(const Products& products, const OutputStage& stage) {
    if constexpr (std::is_same_v<T, float>) {
      scalar_multiply<T, kFloatLayout.channels, kPixels, kEnding>(products, stage);
    } else {
      multiply_integers<T, kBits, kPixels, kEnding>(products, stage);
    }
  }

  /// Sums go through a buffer, so that adding them up and finishing them each have all the registers.
  template <class T, int kBits, int kPixels, Ending kEnding>
  [[gnu::noinline]] static void multiply_integers(const Products& products, const OutputStage& stage) {
    using Output = OutputOf<T, kEnding>;
    constexpr std::int32_t kGroupsAtOnce = 16;
    const std::int32_t* const end = stage_patches<T, kPixels>(products);
    std::uint32_t excess[kPixels] = {};
    if constexpr (kHasWeightZeroPoint<T, kBits>) {
      const auto zero_points = static_cast<std::int32_t>((weight_zero_point<kBits>(products) & 0xFFFFU) * 0x10001);
      for (const std::int32_t* pair = products.staged; pair != end; pair += kPixels) {
        TREFOIL_MICRO_UNROLL
        for (int p = 0; p < kPixels; ++p) excess[p] = add_both(excess[p], pair[p], zero_points);
      }
    }
    const std::int32_t group_words = words_in_group(2, kHeaderWords, products.depth, kBits);
    const std::int32_t* group = products.packed;
    Output* outputs[] = {elements<Output>(products.outputs[0]), elements<Output>(products.outputs[kPixels - 1])};
    const Finisher<kEnding, T> finish(stage);
    for (std::int32_t left = products.groups; left > 0; left -= kGroupsAtOnce) {
      std::int32_t totals[kGroupsAtOnce * 2 * kPixels];
      const std::int32_t* const last = totals + std::min(left, kGroupsAtOnce) * 2 * kPixels;
      add_up<kBits, kPixels>(products.staged, end, group, totals, last);
      for (const std::int32_t* total = totals; total != last; group += group_words) {
        TREFOIL_MICRO_UNROLL
        for (int c = 0; c < 2; ++c, total += kPixels) {
          std::int32_t sums[kPixels];
          TREFOIL_MICRO_UNROLL
          for (int p = 0; p < kPixels; ++p) sums[p] = wrapping_add(total[p], -excess[p]);
          finish(sums, group[2 + c], group[4 + c]);
          TREFOIL_MICRO_UNROLL
          for (int p = 0; p < kPixels; ++p) store_next(outputs[p], sums[p]);
          keep_advancing(outputs[0], outputs[1]);
        }
      }
    }
  }

  template <class T, class Weight, int kTaps, Ending kEnding>
  TREFOIL_MICRO_INLINE static void depthwise(const DepthwiseRun& run, const OutputStage& stage) {
    if constexpr (sizeof(T) > 1) {
      scalar_depthwise<T, Weight, layout_for(kLayout, sizeof(T)).lanes, kTaps, kEnding>(run, stage);
    } else if (run.output_step % 4 == 0) {
      depthwise_pixels<T, kTaps, kEnding, true>(run, stage);
    } else {
      // Such layers are rare, so they share one copy in flash.
      depthwise_pixels<T, 0, most_general(kEnding), false>(run, stage);
    }
  }

  template <class T, int kTaps, Ending kEnding, bool kIsAligned>
  [[gnu::noinline]] static void depthwise_pixels(const DepthwiseRun& run, const OutputStage& stage) {
    const Finisher<kEnding, T> finish(stage);
    const std::int32_t taps = kTaps > 0 ? kTaps : run.tap_count;
    for (std::int32_t pixel = 0; pixel < run.pixels; ++pixel) {
      const std::int32_t* group = run.packed;
      std::int8_t* output = run.output + pixel * run.output_step;
      const std::int32_t end = pixel * run.input_step + run.last_channel;
      for (std::int32_t at = pixel * run.input_step; at < end; at += 4) {
        keep_advancing(at, output);
        std::int32_t sums[4][1] = {{group[0]}, {group[1]}, {group[2]}, {group[3]}};
        const std::int32_t* const factors = group + 4;
        group += 4 * kHeaderWords;
        const std::int8_t* const* pointers = run.taps;
        repeat<kTaps>(
            taps, [&](std::int32_t tap) __attribute__((always_inline)) {
              const T* inputs = elements<T>(pointers[tap] + at);
              const auto [even, odd] = next_pair(group);
              if constexpr (kIsAligned) {
                const std::int32_t word = load(pointers[tap] + at);
                add_each(sums[0][0], sums[2][0], widen<0, T>(word), even);
                add_each(sums[1][0], sums[3][0], widen<1, T>(word), odd);
              } else {
                add_apart(sums[0][0], sums[2][0], inputs[0], inputs[2], even);
                add_apart(sums[1][0], sums[3][0], inputs[1], inputs[3], odd);
              }
            });
        TREFOIL_MICRO_UNROLL
        for (int lane = 0; lane < 4; ++lane) {
          finish(sums[lane], factors[lane], factors[4 + lane]);
          store_next(output, sums[lane][0]);
        }
      }
    }
  }

  template <Ending kEnding, class T>
  [[gnu::noinline]] static void add(const BinaryPlan& plan, const T* a, const T* b, T* output) {
    scalar_add<kEnding>(plan, a, b, output, [](std::int32_t x, std::int32_t mantissa) {
      asm("smmulr %0, %1, %2" : "=r"(x) : "r"(2 * x), "r"(mantissa));
      return x;
    });
  }

  using ScalarLoops::maxima;
  static void maxima(const PoolWindow<std::int8_t>& window, const OutputStage& stage, std::int8_t* output) {
    const auto each = [](std::int32_t byte) { return static_cast<std::int32_t>((byte & 0xFF) * 0x01010101U); };
    std::int32_t channel = 0;
    for (; window.channels % 4 == 0 && channel < window.channels; channel += 4) {
      std::int32_t best = each(stage.min);
      window.for_each(channel, [&](const std::int8_t* pixel) { best = greater_bytes(best, load(pixel)); });
      store(output + channel, ~greater_bytes(~best, ~each(stage.max)));
    }
    scalar_maxima(window, channel, stage, output);
  }

  using ScalarLoops::add_four;
  static void add_four(const PoolWindow<std::int8_t>& window, std::int32_t channel, std::int32_t (&sums)[4]) {
    if (window.channels % 4 != 0) return scalar_add_four(window, channel, sums);
    std::int32_t own[4] = {};
    window.for_each(channel, [&](const std::int8_t* pixel) {
      asm("sxtab %0, %0, %4\n\tsxtab %1, %1, %4, ror #8\n\tsxtab %2, %2, %4, ror #16\n\tsxtab %3, %3, %4, ror #24"
          : "+&r"(own[0]), "+&r"(own[1]), "+&r"(own[2]), "+r"(own[3])
          : "r"(load(pixel)));
    });
    std::copy_n(own, 4, sums);
  }

 private:
  /// Keeps a short loop from becoming a call to a C library that may copy byte by byte.
  TREFOIL_MICRO_INLINE static std::int32_t opaque(std::int32_t value) {
    asm volatile("" : "+r"(value));
    return value;
  }

  /// Reads two constants and steps past them. Compilers seldom join two loads by themselves.
  TREFOIL_MICRO_INLINE static std::array<std::int32_t, 2> next_pair(const std::int32_t*& from) {
    std::array<std::int32_t, 2> words{};
    asm volatile("ldrd %0, %1, [%2], #8" : "=&r"(words[0]), "=&r"(words[1]), "+r"(from));
    return words;
  }

  /// Makes the patches int16 and interleaves them by words. Returns their end.
  template <class T, int kPixels>
  TREFOIL_MICRO_INLINE static const std::int32_t* stage_patches(const Products& products) {
    std::int32_t* staged = products.staged;
    const std::int8_t* patches[] = {products.patches[0], products.patches[kPixels - 1]};
    for (const std::int32_t* const end = staged + products.depth / 2 * kPixels; staged != end;) {
      std::int32_t words[2][kPixels];
      TREFOIL_MICRO_UNROLL
      for (int p = 0; p < kPixels; ++p) {
        const std::int32_t first = load(patches[p]);
        words[0][p] = sizeof(T) == 1 ? widen<0, T>(first) : first;
        words[1][p] = sizeof(T) == 1 ? widen<1, T>(first) : load(patches[p] + 4);
        patches[p] += 4 * sizeof(T);
      }
      TREFOIL_MICRO_UNROLL
      for (int i = 0; i < 2 * kPixels; ++i) *staged++ = words[i / kPixels][i % kPixels];
    }
    return staged;
  }
};

// The tiles are assembly because they need all fourteen registers, and loads of several at once.
// r0 runs over the patches as far as r1, and r2 over the groups. r8 to r11 hold inputs, and lr two weights.
// clang-format off
#define TREFOIL_MICRO_ADD_UP(bits, pixels, start, step, sums)                                                   \
  template <>                                                                                                   \
  [[gnu::naked, gnu::noinline]] inline void Dsp::add_up<bits, pixels>(                                          \
      const std::int32_t*, const std::int32_t*, const std::int32_t*, std::int32_t*, const std::int32_t*) {      \
    asm("push {r0, r3-r11, lr}\n"                                                                               \
        "1: ldr r0, [sp]\n" start                                                                               \
        "2:\n" step "cmp r0, r1\n" "bne 2b\n"                                                                   \
        "ldr r3, [sp, #4]\n" "stm r3!, {" sums "}\n" "str r3, [sp, #4]\n"                                       \
        "ldr r0, [sp, #44]\n" "cmp r3, r0\n" "bne 1b\n"                                                         \
        "pop {r0, r3-r11, pc}\n");                                                                              \
  }
// Two depths of both channels. `first` and `second` put each channel's weights into lr.
#define TREFOIL_MICRO_TWO_PIXELS(first, second, left, right)                                                    \
  first "\n" "smlad r4, " left ", lr, r4\n" "smlad r5, " right ", lr, r5\n"                                     \
  second "\n" "smlad r6, " left ", lr, r6\n" "smlad r7, " right ", lr, r7\n"
#define TREFOIL_MICRO_ONE_PIXEL(first, second, inputs)                                                          \
  first "\n" "smlad r4, " inputs ", lr, r4\n" second "\n" "smlad r5, " inputs ", lr, r5\n"

TREFOIL_MICRO_ADD_UP(8, 2, "ldrd r4, r6, [r2], #24\n" "mov r5, r4\n" "mov r7, r6\n",
    ".rept 2\n" "ldm r2!, {r3, r12}\n" "ldm r0!, {r8-r11}\n"
    TREFOIL_MICRO_TWO_PIXELS("sxtb16 lr, r3", "sxtb16 lr, r3, ror #8", "r8", "r9")
    TREFOIL_MICRO_TWO_PIXELS("sxtb16 lr, r12", "sxtb16 lr, r12, ror #8", "r10", "r11")
    ".endr\n", "r4-r7")
TREFOIL_MICRO_ADD_UP(8, 1, "ldrd r4, r5, [r2], #24\n",
    "ldm r2!, {r3, r6, r7, r12}\n" "ldm r0!, {r8-r11}\n"
    TREFOIL_MICRO_ONE_PIXEL("sxtb16 lr, r3", "sxtb16 lr, r3, ror #8", "r8")
    TREFOIL_MICRO_ONE_PIXEL("sxtb16 lr, r6", "sxtb16 lr, r6, ror #8", "r9")
    TREFOIL_MICRO_ONE_PIXEL("sxtb16 lr, r7", "sxtb16 lr, r7, ror #8", "r10")
    TREFOIL_MICRO_ONE_PIXEL("sxtb16 lr, r12", "sxtb16 lr, r12, ror #8", "r11"), "r4, r5")
// A mask in r12 unpacks four bits as cheaply as SXTB16 does eight.
TREFOIL_MICRO_ADD_UP(4, 2, "ldrd r4, r6, [r2], #24\n" "mov r5, r4\n" "mov r7, r6\n" "mov r12, #0x000F000F\n",
    ".rept 2\n" "ldr r3, [r2], #4\n" "ldm r0!, {r8-r11}\n"
    TREFOIL_MICRO_TWO_PIXELS("and lr, r12, r3", "and lr, r12, r3, lsr #8", "r8", "r9")
    TREFOIL_MICRO_TWO_PIXELS("and lr, r12, r3, lsr #4", "and lr, r12, r3, lsr #12", "r10", "r11")
    ".endr\n", "r4-r7")
TREFOIL_MICRO_ADD_UP(4, 1, "ldrd r4, r5, [r2], #24\n" "mov r12, #0x000F000F\n",
    "ldm r2!, {r3, r6}\n" "ldm r0!, {r8-r11}\n"
    TREFOIL_MICRO_ONE_PIXEL("and lr, r12, r3", "and lr, r12, r3, lsr #8", "r8")
    TREFOIL_MICRO_ONE_PIXEL("and lr, r12, r3, lsr #4", "and lr, r12, r3, lsr #12", "r9")
    TREFOIL_MICRO_ONE_PIXEL("and lr, r12, r6", "and lr, r12, r6, lsr #8", "r10")
    TREFOIL_MICRO_ONE_PIXEL("and lr, r12, r6, lsr #4", "and lr, r12, r6, lsr #12", "r11"), "r4, r5")
// clang-format on
#undef TREFOIL_MICRO_ADD_UP
#undef TREFOIL_MICRO_TWO_PIXELS
#undef TREFOIL_MICRO_ONE_PIXEL

}  // namespace trefoil::micro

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

struct Dsp {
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

  // Compilers disagree on the intrinsics, and GCC 12 has none with a rotation.
  /// Bytes 0 and 2, or else 1 and 3, as two int16.
  template <int kFirst>
  TREFOIL_MICRO_INLINE static std::int32_t widen(std::int32_t bytes) {
    asm("sxtb16 %0, %1, ror #%c2" : "=r"(bytes) : "r"(bytes), "i"(8 * kFirst));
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

  template <int kPixels, Ending kEnding>
  [[gnu::noinline]] static void multiply(const Products& products, const OutputStage& stage) {
    const std::int32_t* const end = stage_patches<kPixels>(products);
    const Finisher<kEnding> finish(stage);
    const std::int32_t* group = products.packed;
    for (std::int32_t channel = 0; channel < 2 * products.groups; channel += 2) {
      std::int32_t sums[2][kPixels];
      TREFOIL_MICRO_UNROLL
      for (int i = 0; i < 2 * kPixels; ++i) sums[i / kPixels][i % kPixels] = group[i / kPixels];
      const std::int32_t* weights = group + 2 * kHeaderWords;
      const std::int32_t* inputs = products.staged;
      do {
        TREFOIL_MICRO_UNROLL
        for (int pair = 0; pair < 4; ++pair) {
          const std::int32_t first = widen<0>(weights[pair]);
          const std::int32_t second = widen<1>(weights[pair]);
          std::int32_t pixels[kPixels];
          load_pixels(inputs + pair * kPixels, pixels);
          TREFOIL_MICRO_UNROLL
          for (int p = 0; p < kPixels; ++p) {
            sums[0][p] = add_both(sums[0][p], pixels[p], first);
            sums[1][p] = add_both(sums[1][p], pixels[p], second);
          }
        }
        weights += 4;
      } while ((inputs += 4 * kPixels) != end);
      TREFOIL_MICRO_UNROLL
      for (int c = 0; c < 2; ++c) finish(sums[c], group[2 + c], group[4 + c]);
      TREFOIL_MICRO_UNROLL
      for (int p = 0; p < kPixels; ++p) {
        std::int8_t* output = products.outputs[p] + channel;
        store_byte(output, sums[0][p]);
        store_byte(output + 1, sums[1][p]);
      }
      group = weights;
    }
  }

  template <int kTaps, Ending kEnding>
  TREFOIL_MICRO_INLINE static void depthwise(const DepthwiseRun& run, const OutputStage& stage) {
    if (run.output_step % 4 == 0) return depthwise_pixels<kTaps, kEnding, true>(run, stage);
    // Such layers are rare, so they share one copy in flash.
    depthwise_pixels<0, Ending::Clamped, false>(run, stage);
  }

  template <int kTaps, Ending kEnding, bool kIsAligned>
  [[gnu::noinline]] static void depthwise_pixels(const DepthwiseRun& run, const OutputStage& stage) {
    const Finisher<kEnding> finish(stage);
    const std::int32_t taps = kTaps > 0 ? kTaps : run.tap_count;
    for (std::int32_t pixel = 0; pixel < run.pixels; ++pixel) {
      const std::int32_t* group = run.packed;
      std::int8_t* output = run.output + pixel * run.output_step;
      const std::int32_t end = pixel * run.input_step + run.last_channel;
      for (std::int32_t at = pixel * run.input_step; at < end; at += 4, group += 4 * kHeaderWords + taps) {
        std::int32_t sums[4][1] = {{group[0]}, {group[1]}, {group[2]}, {group[3]}};
        const std::int8_t* const* pointers = run.taps;
        repeat<kTaps>(
            taps, [&](std::int32_t tap) __attribute__((always_inline)) {
              const std::int8_t* inputs = pointers[tap] + at;
              const std::int32_t weights = group[4 * kHeaderWords + tap];
              if constexpr (kIsAligned) {
                const std::int32_t word = load(inputs);
                add_each(sums[0][0], sums[2][0], widen<0>(word), widen<0>(weights));
                add_each(sums[1][0], sums[3][0], widen<1>(word), widen<1>(weights));
              } else {
                add_apart(sums[0][0], sums[2][0], inputs[0], inputs[2], widen<0>(weights));
                add_apart(sums[1][0], sums[3][0], inputs[1], inputs[3], widen<1>(weights));
              }
            });
        TREFOIL_MICRO_UNROLL
        for (int lane = 0; lane < 4; ++lane) {
          finish(sums[lane], group[4 + lane], group[8 + lane]);
          store_byte(output++, sums[lane][0]);
        }
      }
    }
  }

  template <Ending kEnding>
  [[gnu::noinline]] static void add(const BinaryPlan& plan, const std::int8_t* a, const std::int8_t* b,
                                    std::int8_t* output) {
    scalar_add<kEnding>(plan, a, b, output, [](std::int32_t x, std::int32_t mantissa) {
      asm("smmulr %0, %1, %2" : "=r"(x) : "r"(2 * x), "r"(mantissa));
      return x;
    });
  }

  static void maxima(const PoolWindow& window, const OutputStage& stage, std::int8_t* output) {
    const auto each = [](std::int32_t byte) { return static_cast<std::int32_t>((byte & 0xFF) * 0x01010101U); };
    std::int32_t channel = 0;
    for (; window.channels % 4 == 0 && channel < window.channels; channel += 4) {
      std::int32_t best = each(stage.min);
      window.for_each(channel, [&](const std::int8_t* pixel) { best = greater_bytes(best, load(pixel)); });
      store(output + channel, ~greater_bytes(~best, ~each(stage.max)));
    }
    scalar_maxima(window, channel, stage, output);
  }

  static void add_four(const PoolWindow& window, std::int32_t channel, std::int32_t (&sums)[4]) {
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

  /// Widens the patches and interleaves them by words. Returns their end.
  template <int kPixels>
  TREFOIL_MICRO_INLINE static const std::int32_t* stage_patches(const Products& products) {
    std::int32_t* staged = products.staged;
    const std::int8_t* const patches[] = {products.patches[0], products.patches[kPixels - 1]};
    for (std::int32_t at = 0, depth = products.depth; at < depth; at += 4, staged += 2 * kPixels) {
      TREFOIL_MICRO_UNROLL
      for (int p = 0; p < kPixels; ++p) {
        const std::int32_t bytes = load(patches[p] + at);
        staged[p] = widen<0>(bytes);
        staged[kPixels + p] = widen<1>(bytes);
      }
    }
    return staged;
  }

  template <int kPixels>
  TREFOIL_MICRO_INLINE static void load_pixels(const std::int32_t* from, std::int32_t (&pixels)[kPixels]) {
    TREFOIL_MICRO_UNROLL
    for (int p = 0; p < kPixels; ++p) pixels[p] = from[p];
  }
};

}  // namespace trefoil::micro

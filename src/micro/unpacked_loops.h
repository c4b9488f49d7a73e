// The inner loops of unpacked_layers.cpp, for the processor that the library is built for. Inputs arrive as int16, less
// their zero point, so padding is 0 and the weights need no preparation. Only Helium's convolutions keep them as bytes,
// of which it multiplies twice as many at once, and make up for the zero point in the bias.
#pragma once

#include <algorithm>

#include "micro/unpacked_layers.h"

#if defined(__ARM_FEATURE_MVE)
#include "micro/kernels/helium.h"
#elif defined(__ARM_FEATURE_DSP) && __ARM_ARCH_PROFILE == 'M'
#define TREFOIL_HAS_DSP
#include "micro/kernels/dsp.h"
#else
#include "micro/kernels/portable.h"
#endif

namespace trefoil::micro::detail {

/// The most inputs of a pixel that are staged at once.
inline constexpr std::int32_t kChunk = 128;
/// The most output channels whose sums are kept at once.
inline constexpr std::int32_t kBlock = 64;

#ifdef __ARM_FEATURE_MVE
using Patch = std::int8_t[kChunk];
#else
using Patch = std::int16_t[kChunk];
#endif
using Sums = std::int32_t[kBlock];

/// Where some pixels' sums are, and where their results go.
struct Results {
  const std::int32_t* sums;
  std::int32_t sum_stride;
  std::int8_t* output;
  std::int32_t output_stride;
  std::int32_t pixels;
  std::int32_t first_channel;
  std::int32_t channels;
  const std::int32_t* bias;  ///< of those channels
};

/// An optimisation barrier. Without it, compilers load for a whole unrolled loop first, and run out of registers.
template <class A, class B>
TREFOIL_MICRO_INLINE void keep_in_registers([[maybe_unused]] A& a, [[maybe_unused]] B& b) {
#ifdef __thumb__
  asm volatile("" : "+l"(a), "+l"(b)::"memory");
#endif
}

#ifdef __ARM_FEATURE_MVE

using Isa = Helium;
/// The channels of a depthwise layer that are computed together.
inline constexpr std::int32_t kStripLanes = 8;

TREFOIL_MICRO_INLINE void widen_inputs(std::int16_t* to, const std::int8_t* from, std::int32_t count,
                                       std::int32_t zero_point) {
  int16x8_t values;
  asm volatile(
      "wlstp.16 lr, %[count], 2f\n1:\n\tvldrb.s16 %q[values], [%[from]], #8\n\tvsub.i16 %q[values], %q[values], "
      "%[zero]\n\t"
      "vstrh.16 %q[values], [%[to]], #16\n\tletp lr, 1b\n2:"
      : [values] "=&w"(values), [to] "+r"(to), [from] "+l"(from)
      : [count] "r"(count), [zero] "r"(zero_point)
      : "lr", "memory");
}

TREFOIL_MICRO_INLINE void fill_zeros(void* to, std::int32_t bytes) {
  Helium::fill(static_cast<std::int8_t*>(to), 0, bytes);
}
TREFOIL_MICRO_INLINE void stage_padding(std::int8_t* to, std::int32_t count, std::int32_t zero_point) {
  Helium::fill(to, static_cast<std::int8_t>(zero_point), count);
}
TREFOIL_MICRO_INLINE void stage_inputs(std::int8_t* to, const std::int8_t* from, std::int32_t count,
                                       std::int32_t /*zero_point*/) {
  Helium::copy(to, from, count);
}

/// What the zero point that was left in the inputs adds to a filter's sum.
inline std::int32_t excess_of(const std::int8_t* filter, std::int32_t depth, std::int32_t zero_point) {
  std::int32_t sum = 0;
  for (; depth >= 16; depth -= 16, filter += 16) sum = vaddvaq_s8(sum, vldrbq_s8(filter));
  return vaddvaq_s8(sum, vldrbq_z_s8(filter, vctp8q(depth))) * zero_point;
}

/// Adds the products of the patches with two filters. VMLADAVA sums only into even registers.
template <int kPixels>
TREFOIL_MICRO_INLINE void multiply_filters(const Patch* patches, const std::int8_t* first, const std::int8_t* second,
                                           std::int32_t depth, std::int32_t* sums) {
  const std::int8_t* inputs = patches[0];
  // In the loop's own counter, as a debug build has no register to spare.
  register std::int32_t count asm("lr") = depth;
  int8x16_t x, y, w;
  asm volatile(
      "ldrd r2, r4, [%[sums]]\n\t"
      ".if %c[pixels] > 1\n\tldrd r6, r12, [%[sums], %[next_sums]]\n\t.endif\n\t"
      "dlstp.8 lr, %[depth]\n"
      "1:\n\t"
      "vldrb.8 %q[x], [%[inputs]], #16\n\t"
      ".if %c[pixels] > 1\n\tvldrb.8 %q[y], [%[inputs], %[next_patch]]\n\t.endif\n\t"
      "vldrb.8 %q[w], [%[first]], #16\n\tvmladava.s8 r2, %q[x], %q[w]\n\t"
      ".if %c[pixels] > 1\n\tvmladava.s8 r6, %q[y], %q[w]\n\t.endif\n\t"
      "vldrb.8 %q[w], [%[second]], #16\n\tvmladava.s8 r4, %q[x], %q[w]\n\t"
      ".if %c[pixels] > 1\n\tvmladava.s8 r12, %q[y], %q[w]\n\t.endif\n\t"
      "letp lr, 1b\n\t"
      "strd r2, r4, [%[sums]]\n\t"
      ".if %c[pixels] > 1\n\tstrd r6, r12, [%[sums], %[next_sums]]\n\t.endif"
      : [x] "=&w"(x), [y] "=&w"(y), [w] "=&w"(w), [inputs] "+r"(inputs), [first] "+r"(first), [second] "+r"(second),
        [depth] "+r"(count)
      : [sums] "r"(sums), [pixels] "i"(kPixels), [next_sums] "i"(sizeof(Sums)), [next_patch] "i"(sizeof(Patch) - 16)
      : "r2", "r4", "r6", "r12", "memory");
}

/// A kTaps above 0 is the number of taps.
template <int kTaps>
TREFOIL_MICRO_INLINE void sum_window(const std::int16_t* const* taps, std::int32_t count, std::int32_t offset,
                                     const std::int16_t* weights, std::int32_t* sums) {
  int32x4_t even = vdupq_n_s32(0), odd = even;
  repeat<kTaps>(
      count, [&](std::int32_t tap) __attribute__((always_inline)) {
        const int16x8_t inputs = vldrhq_s16(taps[tap] + offset), factors = vldrhq_s16(weights + tap * kStripLanes);
        even = vaddq_s32(even, vmullbq_int_s16(inputs, factors));
        odd = vaddq_s32(odd, vmulltq_int_s16(inputs, factors));
        asm volatile("" : "+w"(even), "+w"(odd)::"memory");
      });
  vst2q_s32(sums, (int32x4x2_t{{even, odd}}));
}

template <Ending kEnding>
[[gnu::noinline]] void requantize(const Results& results, const ChannelFactors& factors, const OutputStage& stage) {
  const std::int32_t zero_point = stage.zero_point, first = results.first_channel, pixels = results.pixels;
  const std::int32_t sum_stride = results.sum_stride, output_stride = results.output_stride;
  const int32x4_t least = vdupq_n_s32(stage.min - zero_point), most = vdupq_n_s32(stage.max - zero_point);
  const std::int32_t* bias = results.bias;
  const std::int32_t* mantissas = factors.mantissas + first;
  const std::int8_t* exponents = factors.exponents + first;
  const std::int32_t* sums = results.sums;
  std::int8_t* output = results.output + first;
  // `store` and the loads differ between whole vectors and the last channels.
  const auto finish = [&](int32x4_t offsets, int32x4_t scales, int32x4_t shifts, auto store)
      __attribute__((always_inline)) {
    const auto one = [&](std::int32_t pixel) __attribute__((always_inline)) {
      const int32x4_t values =
          Helium::scaled<kEnding>(vaddq_s32(vldrwq_s32(sums + pixel * sum_stride), offsets), scales, shifts);
      store(output + pixel * output_stride, vaddq_n_s32(vminq_s32(vmaxq_s32(values, least), most), zero_point));
    };
    if (pixels == 2) return repeat<2>(2, one);
    repeat<0>(pixels, one);
  };
  std::int32_t left = results.channels;
  for (; left >= 4; left -= 4, bias += 4, mantissas += 4, exponents += 4, sums += 4, output += 4) {
    finish(vldrwq_s32(bias), vldrwq_s32(mantissas), vldrbq_s32(exponents),
           [](std::int8_t* to, int32x4_t values) { vstrbq_s32(to, values); });
  }
  if (left == 0) return;
  const mve_pred16_t lanes = vctp32q(left);
  finish(vldrwq_z_s32(bias, lanes), vldrwq_z_s32(mantissas, lanes), vldrbq_z_s32(exponents, lanes),
         [&](std::int8_t* to, int32x4_t values) { vstrbq_p_s32(to, values, lanes); });
}

#else

#ifdef TREFOIL_HAS_DSP
using Isa = Dsp;
#else
using Isa = Portable;
#endif
/// The channels of a depthwise layer that are computed together.
inline constexpr std::int32_t kStripLanes = 4;

TREFOIL_MICRO_INLINE void widen_inputs(std::int16_t* to, const std::int8_t* from, std::int32_t count,
                                       std::int32_t zero_point) {
  for (const std::int8_t* end = from + count; from != end;) *to++ = static_cast<std::int16_t>(*from++ - zero_point);
}

/// C libraries for firmware fill a byte at a time, and compilers would turn a plain loop into a call of theirs. This
/// fills eight bytes at a time, and every buffer has room for that.
TREFOIL_MICRO_INLINE void fill_zeros(void* aligned, std::int32_t bytes) {
  using Word [[gnu::may_alias]] = std::int32_t;
  for (auto* word = static_cast<volatile Word*>(aligned); bytes > 0; bytes -= 8, word += 2) word[0] = 0, word[1] = 0;
}
TREFOIL_MICRO_INLINE void stage_padding(std::int16_t* to, std::int32_t count, std::int32_t /*zero_point*/) {
  fill_zeros(to, 2 * count);
}
TREFOIL_MICRO_INLINE void stage_inputs(std::int16_t* to, const std::int8_t* from, std::int32_t count,
                                       std::int32_t zero_point) {
  widen_inputs(to, from, count, zero_point);
}
inline std::int32_t excess_of(const std::int8_t* /*filter*/, std::int32_t /*depth*/, std::int32_t /*zero_point*/) {
  return 0;
}

/// Adds the products of the patches with two filters.
template <int kPixels>
TREFOIL_MICRO_INLINE void multiply_filters(const Patch* patches, const std::int8_t* first, const std::int8_t* second,
                                           std::int32_t depth, std::int32_t* sums) {
  // A filter at a time, since a Cortex-M0 computes in only eight registers.
  for (const std::int8_t* filter : {first, second}) {
    std::int32_t upper = sums[0], lower = sums[(kPixels - 1) * kBlock];
    const std::int16_t* inputs = patches[0];
    const auto add = [&](std::int32_t i) __attribute__((always_inline)) {
      const std::int32_t weight = filter[i];
      upper = wrapping_add(upper, weight * inputs[i]);
      if (kPixels > 1) lower = wrapping_add(lower, weight * inputs[kChunk + i]);
      keep_in_registers(upper, lower);
    };
    const std::int8_t* const end = filter + depth;
    for (const std::int8_t* last = end - depth % 8; filter != last; filter += 8, inputs += 8) repeat<8>(8, add);
    for (; filter != end; ++filter, ++inputs) add(0);
    sums[(kPixels - 1) * kBlock] = lower;
    *sums++ = upper;
  }
}

/// A kTaps above 0 is the number of taps.
template <int kTaps>
TREFOIL_MICRO_INLINE void sum_window(const std::int16_t* const* taps, std::int32_t count, std::int32_t offset,
                                     const std::int16_t* weights, std::int32_t* sums) {
  for (int lane = 0; lane < kStripLanes; lane += 2, weights += 2, offset += 2) {
    std::int32_t low = 0, high = 0;
    repeat<kTaps>(
        count, [&](std::int32_t tap) __attribute__((always_inline)) {
          const std::int16_t* inputs = taps[tap] + offset;
          const std::int16_t* factors = weights + tap * kStripLanes;
#ifdef TREFOIL_HAS_DSP
          Dsp::add_each(low, high, *reinterpret_cast<const Dsp::Word*>(inputs),
                        *reinterpret_cast<const Dsp::Word*>(factors));
#else
      low += inputs[0] * factors[0];
      high += inputs[1] * factors[1];
      keep_in_registers(low, high);
#endif
        });
    sums[lane] = low;
    sums[lane + 1] = high;
  }
}

template <Ending kEnding>
[[gnu::noinline]] void requantize(const Results& results, const ChannelFactors& factors, const OutputStage& stage) {
  const Finisher<kEnding> finish(stage);
  const std::int32_t first = results.first_channel;
  for (std::int32_t pixel = 0; pixel < results.pixels; ++pixel) {
    const std::int32_t* sums = results.sums + pixel * results.sum_stride;
    const std::int32_t* bias = results.bias;
    const std::int32_t* mantissas = factors.mantissas + first;
    const std::int8_t* exponents = factors.exponents + first;
    // Volatile, or the compiler could join neighbouring bytes into one store at any address.
    volatile std::int8_t* output = results.output + pixel * results.output_stride + first;
    for (const std::int32_t* const end = sums + results.channels; sums != end;) {
      std::int32_t sum[] = {wrapping_add(*sums++, *bias++)};
      finish(sum, *mantissas++, *exponents++);
      *output++ = static_cast<std::int8_t>(sum[0]);
    }
  }
}

#endif

#ifdef TREFOIL_HAS_DSP

/// Puts the inputs in the order in which multiply_words loads them. SXTB16 takes every other byte of a word of weights,
/// so each four become the pairs 0, 2 and 1, 3, and each pair is followed by that of the other pixel.
template <int kPixels>
void interleave(const Patch* patches, std::int32_t depth, Patch* interleaved) {
  auto* to = reinterpret_cast<Dsp::Word*>(interleaved);
  for (std::int32_t i = 0; i < depth; i += 4, to += 2 * kPixels) {
    TREFOIL_MICRO_UNROLL
    for (int p = 0; p < kPixels; ++p) {
      const auto* from = reinterpret_cast<const Dsp::Word*>(patches[p] + i);
      asm("pkhbt %0, %2, %3, lsl #16\n\tpkhtb %1, %3, %2, asr #16"
          : "=&r"(to[p]), "=r"(to[kPixels + p])
          : "r"(from[0]), "r"(from[1]));
    }
  }
}

/// multiply_filters for interleaved patches, and filters that are whole, aligned words.
template <int kPixels>
TREFOIL_MICRO_INLINE void multiply_words(const Patch* patches, const std::int8_t* first, const std::int8_t* second,
                                         std::int32_t depth, std::int32_t* sums) {
  std::int32_t own[2][kPixels];
  TREFOIL_MICRO_UNROLL
  for (int i = 0; i < 2 * kPixels; ++i) own[i % 2][i / 2] = sums[i / 2 * kBlock + i % 2];
  const auto* inputs = reinterpret_cast<const Dsp::Word*>(patches);
  const std::int8_t* const end = first + depth;
  do {
    const std::int32_t words[] = {Dsp::load(first), Dsp::load(second)};
    const auto add = [&](auto widen) __attribute__((always_inline)) {
      std::int32_t pairs[2];
      if (kPixels == 1) pairs[0] = *inputs++;
      if (kPixels == 2)
        asm volatile("ldrd %0, %1, [%2], #8" : "=&r"(pairs[0]), "=&r"(pairs[1]), "+r"(inputs)::"memory");
      TREFOIL_MICRO_UNROLL
      for (int f = 0; f < 2; ++f) {
        const std::int32_t weights = widen(words[f]);
        TREFOIL_MICRO_UNROLL
        for (int p = 0; p < kPixels; ++p) own[f][p] = Dsp::add_both(own[f][p], pairs[p], weights);
      }
    };
    add([](std::int32_t word) { return Dsp::widen<0>(word); });
    add([](std::int32_t word) { return Dsp::widen<1>(word); });
    first += 4;
    second += 4;
    keep_advancing(first, second);
  } while (first != end);
  TREFOIL_MICRO_UNROLL
  for (int i = 0; i < 2 * kPixels; ++i) sums[i / 2 * kBlock + i % 2] = own[i % 2][i / 2];
}

#endif

}  // namespace trefoil::micro::detail

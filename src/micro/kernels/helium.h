// Inner loops for Helium, the vector extension of Cortex-M55 and M85.
#pragma once

#ifndef __ARM_FEATURE_MVE
#error "This model was compiled for cortex-m55. Build it with -mcpu=cortex-m55 -mfloat-abi=hard."
#endif

#include <arm_mve.h>

#include "micro/kernels/walks.h"

namespace trefoil::micro {

struct Helium {
  static constexpr const Layout& kLayout = kHeliumLayout;

  // These two are tail-predicated loops, which GCC 12 does not make by itself.
  /// Forwards, so `to` may lie before `from` in the same bytes.
  TREFOIL_MICRO_INLINE static void copy(std::int8_t* to, const std::int8_t* from, std::int32_t count) {
    int8x16_t bytes;
    asm volatile(
        "wlstp.8 lr, %[count], 2f\n1:\n\tvldrb.8 %q[bytes], [%[from]], #16\n\tvstrb.8 %q[bytes], [%[to]], #16\n\tletp "
        "lr, 1b\n2:"
        : [bytes] "=w"(bytes), [to] "+r"(to), [from] "+r"(from)
        : [count] "r"(count)
        : "lr", "memory");
  }
  TREFOIL_MICRO_INLINE static void fill(std::int8_t* to, std::int8_t value, std::int32_t count) {
    asm volatile("wlstp.8 lr, %[count], 2f\n1:\n\tvstrb.8 %q[bytes], [%[to]], #16\n\tletp lr, 1b\n2:"
                 : [to] "+r"(to)
                 : [bytes] "w"(vdupq_n_s8(value)), [count] "r"(count)
                 : "lr", "memory");
  }

  /// R(x), with a factor for each lane.
  template <Ending kEnding>
  TREFOIL_MICRO_INLINE static int32x4_t scaled(int32x4_t x, int32x4_t mantissas, int32x4_t exponents) {
    if constexpr (kEnding == Ending::Rectified) return vrshlq_s32(vqrdmulhq_s32(x, mantissas), exponents);
    if constexpr (only_shifts(kEnding)) return vrshlq_s32(vaddq_s32(vrshrq_n_s32(x, 1), vshrq_n_s32(x, 31)), exponents);
    const int32x4_t right = vminq_s32(exponents, vdupq_n_s32(0));
    x = vqrdmulhq_s32(vqshlq_s32(x, vsubq_s32(exponents, right)), mantissas);
    // VRSHL rounds ties up. Taking one off negatives, if there is a shift at all, sends them away from zero.
    return vrshlq_s32(vaddq_s32(x, vshrq_n_s32(vandq_s32(x, right), 31)), right);
  }

  template <int kPixels, Ending kEnding>
  [[gnu::noinline]] static void multiply(const Products& products, const OutputStage& stage) {
    const std::int32_t zero_point = stage.zero_point;
    const int32x4_t least = vdupq_n_s32(stage.min - zero_point);
    const int32x4_t most = vdupq_n_s32(stage.max - zero_point);
    const std::int8_t* const patch = products.patches[0];
    const std::int32_t steps = products.depth / 16;
    const std::int32_t* group = products.packed;
    std::int8_t* output = products.outputs[0];
    for (std::int8_t* const end = output + 4 * products.groups; output != end; output += 4) {
      const int32x4_t biases = vldrwq_s32(group);
      const int32x4_t mantissas = vldrwq_s32(group + 4);
      const int32x4_t exponents = vldrwq_s32(group + 8);
      const int32x4_t sums = vaddq_s32(dot_products(patch, steps, group), biases);
      const int32x4_t values = vminq_s32(vmaxq_s32(scaled<kEnding>(sums, mantissas, exponents), least), most);
      vstrbq_s32(output, vaddq_n_s32(values, zero_point));
    }
  }

  template <int kTaps, Ending kEnding>
  [[gnu::noinline]] static void depthwise(const DepthwiseRun& shared, const OutputStage& stage) {
    const DepthwiseRun run = shared;
    const auto zero_point = static_cast<std::int16_t>(stage.zero_point);
    const int16x8_t least = vdupq_n_s16(static_cast<std::int16_t>(stage.min - zero_point));
    const int16x8_t most = vdupq_n_s16(static_cast<std::int16_t>(stage.max - zero_point));
    const std::int32_t taps = kTaps > 0 ? kTaps : run.tap_count;
    std::int8_t* output = run.output;
    for (std::int32_t pixel = 0; pixel < run.pixels; ++pixel) {
      const std::int32_t* group = run.packed;
      const std::int32_t end = pixel * run.input_step + run.last_channel;
      for (std::int32_t at = pixel * run.input_step; at < end; at += 8, output += 8) {
        int32x4_t even = vldrwq_s32(group);
        int32x4_t odd = vldrwq_s32(group + 4);
        const auto* weights = reinterpret_cast<const std::int8_t*>(group + 8 * kHeaderWords);
        repeat<kTaps>(
            taps, [&](std::int32_t tap) __attribute__((always_inline)) {
              const int16x8_t inputs = vldrbq_s16(run.taps[tap] + at);
              const int16x8_t factors = vldrbq_s16(weights + 8 * tap);
              even = vaddq_s32(even, vmullbq_int_s16(inputs, factors));
              odd = vaddq_s32(odd, vmulltq_int_s16(inputs, factors));
              // Or the compiler makes all the products first, and there are only eight registers.
              asm volatile("" : "+w"(even), "+w"(odd));
            });
        even = scaled<kEnding>(even, vldrwq_s32(group + 8), vldrwq_s32(group + 16));
        odd = scaled<kEnding>(odd, vldrwq_s32(group + 12), vldrwq_s32(group + 20));
        const int16x8_t shorts = vqmovntq_s32(vqmovnbq_s32(vreinterpretq_s16_s32(even), even), odd);
        vstrbq_s16(output, vaddq_n_s16(vminq_s16(vmaxq_s16(shorts, least), most), zero_point));
        group += 8 * kHeaderWords + 2 * taps;
      }
    }
  }

  template <Ending kEnding>
  [[gnu::noinline]] static void add(const BinaryPlan& shared, const std::int8_t* a, const std::int8_t* b,
                                    std::int8_t* output) {
    const auto shrunk = [](int32x4_t x, Multiplier factor) {
      x = only_shifts(kEnding) ? vrshrq_n_s32(x, 1) : vqrdmulhq_n_s32(x, factor.mantissa);
      return vrshlq_n_s32(vaddq_s32(x, vshrq_n_s32(x, 31)), factor.exponent);
    };
    const Multiplier factors[] = {shared.input_factors[0], shared.input_factors[1], shared.factor};
    const std::int32_t zero_point = shared.stage.zero_point;
    const int32x4_t zeros[] = {vdupq_n_s32(shared.zero_points[0]), vdupq_n_s32(shared.zero_points[1])};
    const int32x4_t least = vdupq_n_s32(shared.stage.min);
    const int32x4_t most = vdupq_n_s32(shared.stage.max);
    const auto lifted = [&](int32x4_t x, Multiplier factor) {
      return only_shifts(kEnding) ? vshlq_r_s32(x, 19 + factor.exponent) : shrunk(vshlq_n_s32(x, 20), factor);
    };
    const auto sum = [&](int32x4_t x, int32x4_t y) {
      x = lifted(vsubq_s32(x, zeros[0]), factors[0]);
      y = lifted(vsubq_s32(y, zeros[1]), factors[1]);
      return vminq_s32(vmaxq_s32(vaddq_n_s32(shrunk(vaddq_s32(x, y), factors[2]), zero_point), least), most);
    };
    std::int32_t count = shared.loop.inner().extent;
    for (; count > 4; count -= 4, a += 4, b += 4, output += 4) vstrbq_s32(output, sum(vldrbq_s32(a), vldrbq_s32(b)));
    const mve_pred16_t last = vctp32q(count);
    vstrbq_p_s32(output, sum(vldrbq_z_s32(a, last), vldrbq_z_s32(b, last)), last);
  }

  static void maxima(const PoolWindow& window, const OutputStage& stage, std::int8_t* output) {
    for (std::int32_t channel = 0; channel < window.channels; channel += 16) {
      const mve_pred16_t lanes = vctp8q(window.channels - channel);
      int8x16_t best = vdupq_n_s8(static_cast<std::int8_t>(stage.min));
      window.for_each(channel, [&](const std::int8_t* pixel) { best = vmaxq_s8(best, vldrbq_z_s8(pixel, lanes)); });
      vstrbq_p_s8(output + channel, vminq_s8(best, vdupq_n_s8(static_cast<std::int8_t>(stage.max))), lanes);
    }
  }

  static void add_four(const PoolWindow& window, std::int32_t channel, std::int32_t (&sums)[4]) {
    int32x4_t total = vdupq_n_s32(0);
    window.for_each(channel, [&](const std::int8_t* pixel) { total = vaddq_s32(total, vldrbq_s32(pixel)); });
    vstrwq_s32(sums, total);
  }

 private:
  /// A patch times four channels. Leaves `group` at the next one. It is assembly because VMLADAVA can sum only into
  /// even registers, for which GCC moves sums about, and because GCC 12 makes no low-overhead loop of it.
  TREFOIL_MICRO_INLINE static int32x4_t dot_products(const std::int8_t* patch, std::int32_t steps,
                                                     const std::int32_t*& group) {
    int32x4_t inputs;
    int32x4_t result;
    asm volatile(
        "vldrb.8 %q[inputs], [%[patch]], #16\n\t"
        "vldrb.8 %q[result], [%[weights], #48]!\n\tvmladav.s8 r2, %q[inputs], %q[result]\n\t"
        "vldrb.8 %q[result], [%[weights], #16]\n\tvmladav.s8 r4, %q[inputs], %q[result]\n\t"
        "vldrb.8 %q[result], [%[weights], #32]\n\tvmladav.s8 r6, %q[inputs], %q[result]\n\t"
        "vldrb.8 %q[result], [%[weights], #48]\n\tvmladav.s8 r12, %q[inputs], %q[result]\n\t"
        "wls lr, %[more], 2f\n"
        "1:\n\t"
        "vldrb.8 %q[inputs], [%[patch]], #16\n\t"
        "vldrb.8 %q[result], [%[weights], #64]!\n\tvmladava.s8 r2, %q[inputs], %q[result]\n\t"
        "vldrb.8 %q[result], [%[weights], #16]\n\tvmladava.s8 r4, %q[inputs], %q[result]\n\t"
        "vldrb.8 %q[result], [%[weights], #32]\n\tvmladava.s8 r6, %q[inputs], %q[result]\n\t"
        "vldrb.8 %q[result], [%[weights], #48]\n\tvmladava.s8 r12, %q[inputs], %q[result]\n\t"
        "le lr, 1b\n"
        "2:\n\t"
        "vmov %q[result][2], %q[result][0], r2, r6\n\t"
        "vmov %q[result][3], %q[result][1], r4, r12\n\t"
        "add %[weights], #64"
        : [inputs] "=&w"(inputs), [result] "=&w"(result), [patch] "+r"(patch), [weights] "+r"(group)
        : [more] "r"(steps - 1)
        : "r2", "r4", "r6", "r12", "lr", "memory");
    return result;
  }
};

}  // namespace trefoil::micro

// Inner loops for Helium, the vector extension of Cortex-M55 and M85.
#pragma once

#include "micro/kernels/helium_elements.h"
#include "micro/kernels/walks.h"

namespace trefoil::micro {

struct Helium : HeliumElements {
  static constexpr const Layout& kLayout = kHeliumLayout;
  static constexpr bool kMultipliesRuns = true;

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

  template <class T, int kBits, int kPixels, Ending kEnding>
  static void multiply(const Products& products, const OutputStage& stage) {
    if constexpr (std::is_integral_v<T>) {
      multiply_run<T, kBits, kEnding>(products, {1, products.patches[0], 0, 0, 0, 0, nullptr}, stage);
    } else {
#if __ARM_FEATURE_MVE & 2
      multiply_floats<kPixels>(products, stage);
#else
      scalar_multiply<T, kFloatLayout.channels, kPixels, kEnding>(products, stage);
#endif
    }
  }

  template <class T, class Weight, int kTaps, Ending kEnding>
  static void depthwise(const DepthwiseRun& run, const OutputStage& stage) {
    if constexpr (std::is_integral_v<T>) {
      depthwise_integers<T, Weight, kTaps, kEnding>(run, stage);
    } else {
#if __ARM_FEATURE_MVE & 2
      depthwise_floats<kTaps>(run, stage);
#else
      scalar_depthwise<T, Weight, kFloatLayout.lanes, kTaps, kEnding>(run, stage);
#endif
    }
  }

  using ScalarLoops::maxima;
  static void maxima(const PoolWindow<std::int8_t>& window, const OutputStage& stage, std::int8_t* output) {
    for (std::int32_t channel = 0; channel < window.channels; channel += 16) {
      const mve_pred16_t lanes = vctp8q(window.channels - channel);
      int8x16_t best = vdupq_n_s8(static_cast<std::int8_t>(stage.min));
      window.for_each(channel, [&](const std::int8_t* pixel) { best = vmaxq_s8(best, vldrbq_z_s8(pixel, lanes)); });
      vstrbq_p_s8(output + channel, vminq_s8(best, vdupq_n_s8(static_cast<std::int8_t>(stage.max))), lanes);
    }
  }

  template <class T>
  static void add_four(const PoolWindow<T>& window, std::int32_t channel, std::int32_t (&sums)[4]) {
    int32x4_t total = vdupq_n_s32(0);
    window.for_each(channel, [&](const T* pixel) { total = vaddq_s32(total, load_four(pixel)); });
    vstrwq_s32(sums, total);
  }

  template <class T, int kBits, Ending kEnding>
  [[gnu::noinline]] static void multiply_run(const Products& products, const PatchRun& run, const OutputStage& stage) {
    using Output = OutputOf<T, kEnding>;
    // GCC would keep a VectorStage on the stack across the assembly.
    const std::int32_t zero_point = stage.zero_point;
    const int32x4_t least = vdupq_n_s32(stage.min - zero_point);
    const int32x4_t most = vdupq_n_s32(stage.max - zero_point);
    const std::int32_t steps = products.depth / layout_for(kLayout, sizeof(T)).step;
    Output* output = elements<Output>(products.outputs[0]);
    for (std::int32_t pixel = 0; pixel < run.pixels; ++pixel) {
      const T* const patch = elements<T>(gather(run, pixel));
      std::uint32_t excess = 0;
      if constexpr (kHasWeightZeroPoint<T, kBits>) {
        for (const T* at = patch; at != patch + products.depth; at += 16) {
          if constexpr (std::is_signed_v<T>) excess += vaddvq_s8(vldrbq_s8(at));
          if constexpr (std::is_unsigned_v<T>) excess = vaddvaq_u8(excess, vldrbq_u8(at));
        }
        excess *= weight_zero_point<kBits>(products);
      }
      const std::int32_t* group = products.packed;
      Output* const end = output + 4 * products.groups;
      do {
        const int32x4_t biases = next_vector(group);
        const int32x4_t mantissas = next_vector(group);
        const int32x4_t exponents = next_vector(group);
        int32x4_t sums = vaddq_s32(dot_products<kBits>(patch, steps, group), biases);
        if constexpr (kHasWeightZeroPoint<T, kBits>) sums = vsubq_n_s32(sums, static_cast<std::int32_t>(excess));
        sums = scaled<kEnding>(sums, mantissas, exponents);
        store_four(output,
                   is_unfinished(kEnding) ? sums : vaddq_n_s32(vminq_s32(vmaxq_s32(sums, least), most), zero_point));
      } while ((output += 4) != end);
    }
  }

 private:
  TREFOIL_MICRO_INLINE static const std::int8_t* gather(const PatchRun& run, std::int32_t pixel) {
    const std::int8_t* from = run.corner + pixel * run.step;
    if (run.rows == 0) return from;
    const std::int32_t bytes = run.row_bytes;
    const std::int32_t step = run.row_step;
    for (std::int8_t *to = run.room, *const end = to + run.rows * bytes; to != end; to += bytes, from += step) {
      copy(to, from, bytes);
    }
    return run.room;
  }

  /// Reads constants and steps past them. GCC keeps several pointers instead.
  TREFOIL_MICRO_INLINE static int32x4_t next_vector(const std::int32_t*& from) {
    int32x4_t values;
    asm volatile("vldrw.32 %q0, [%1], #16" : "=w"(values), "+l"(from));
    return values;
  }

  template <class T, class Weight, int kTaps, Ending kEnding>
  [[gnu::noinline]] static void depthwise_integers(const DepthwiseRun& shared, const OutputStage& stage) {
    const DepthwiseRun run = shared;
    const auto zero_point = static_cast<std::int16_t>(stage.zero_point);
    const int16x8_t least = vdupq_n_s16(static_cast<std::int16_t>(stage.min - zero_point));
    const int16x8_t most = vdupq_n_s16(static_cast<std::int16_t>(stage.max - zero_point));
    const std::int32_t taps = kTaps > 0 ? kTaps : run.tap_count;
    T* output = elements<T>(run.output);
    for (std::int32_t pixel = 0; pixel < run.pixels; ++pixel) {
      const std::int32_t* group = run.packed;
      const std::int32_t end = pixel * run.input_step + run.last_channel;
      for (std::int32_t at = pixel * run.input_step; at < end; at += 8, output += 8) {
        int32x4_t even = vldrwq_s32(group);
        int32x4_t odd = vldrwq_s32(group + 4);
        const Weight* weights = elements<Weight>(group + 8 * kHeaderWords);
        repeat<kTaps>(
            taps, [&](std::int32_t tap) __attribute__((always_inline)) {
              const int16x8_t inputs = load_eight(elements<T>(run.taps[tap]) + at);
              const int16x8_t factors = load_eight(weights + 8 * tap);
              even = vaddq_s32(even, vmullbq_int_s16(inputs, factors));
              odd = vaddq_s32(odd, vmulltq_int_s16(inputs, factors));
              // Or the compiler makes all the products first, and there are only eight registers.
              asm volatile("" : "+w"(even), "+w"(odd));
            });
        even = scaled<kEnding>(even, vldrwq_s32(group + 8), vldrwq_s32(group + 16));
        odd = scaled<kEnding>(odd, vldrwq_s32(group + 12), vldrwq_s32(group + 20));
        store_eight(output, vaddq_n_s16(vminq_s16(vmaxq_s16(narrowed(even, odd), least), most), zero_point));
        group += words_in_group(8, kHeaderWords, taps, 8 * sizeof(Weight));
      }
    }
  }

#if __ARM_FEATURE_MVE & 2
  /// VMAXNM would lose a NaN.
  TREFOIL_MICRO_INLINE static float32x4_t clamped(float32x4_t x, const OutputStage& stage) {
    x = vpselq_f32(vdupq_n_f32(stage.lower), x, vcmpgtq_f32(vdupq_n_f32(stage.lower), x));
    return vpselq_f32(vdupq_n_f32(stage.upper), x, vcmpgtq_n_f32(x, stage.upper));
  }

  /// The loops are assembly because GCC moves each input through a floating-point register.
  template <int kPixels>
  [[gnu::noinline]] static void multiply_floats(const Products& products, const OutputStage& shared) {
    const OutputStage stage = shared;
    const float* weights = elements<float>(products.packed);
    for (std::int32_t channel = 0; channel < 8 * products.groups; channel += 8) {
      float32x4_t sums[2][2];
      for (int half = 0; half < 2; ++half, weights += 4) sums[0][half] = sums[1][half] = vldrwq_f32(weights);
      const std::int8_t* patches[] = {products.patches[0], products.patches[kPixels - 1]};
      float32x4_t factors;
      std::int32_t inputs[2];
      // clang-format off
      asm volatile(
          "dls lr, %[depth]\n"
          "1: ldr %[x0], [%[patch0]], #4\n"
          ".if %c[pixels] == 2\n" "ldr %[x1], [%[patch1]], #4\n" ".endif\n"
          "vldrw.32 %q[factors], [%[weights]], #16\n" "vfma.f32 %q[low0], %q[factors], %[x0]\n"
          ".if %c[pixels] == 2\n" "vfma.f32 %q[low1], %q[factors], %[x1]\n" ".endif\n"
          "vldrw.32 %q[factors], [%[weights]], #16\n" "vfma.f32 %q[high0], %q[factors], %[x0]\n"
          ".if %c[pixels] == 2\n" "vfma.f32 %q[high1], %q[factors], %[x1]\n" ".endif\n"
          "le lr, 1b"
          : [low0] "+w"(sums[0][0]), [high0] "+w"(sums[0][1]), [low1] "+w"(sums[1][0]), [high1] "+w"(sums[1][1]),
            [factors] "=&w"(factors), [x0] "=&r"(inputs[0]), [x1] "=&r"(inputs[1]),
            [patch0] "+&r"(patches[0]), [patch1] "+&r"(patches[1]), [weights] "+&r"(weights)
          : [depth] "r"(products.depth), [pixels] "i"(kPixels)
          : "lr", "memory");
      // clang-format on
      TREFOIL_MICRO_UNROLL
      for (int i = 0; i < 2 * kPixels; ++i) {
        vstrwq_f32(elements<float>(products.outputs[i / 2]) + channel + i % 2 * 4, clamped(sums[i / 2][i % 2], stage));
      }
    }
  }

  template <int kTaps>
  [[gnu::noinline]] static void depthwise_floats(const DepthwiseRun& shared_run, const OutputStage& shared_stage) {
    const DepthwiseRun run = shared_run;
    const OutputStage stage = shared_stage;
    const std::int32_t taps = kTaps > 0 ? kTaps : run.tap_count;
    float* output = elements<float>(run.output);
    for (std::int32_t pixel = 0; pixel < run.pixels; ++pixel) {
      const float* group = elements<float>(run.packed);
      const std::int32_t end = pixel * run.input_step + run.last_channel;
      for (std::int32_t at = pixel * run.input_step; at < end; at += 4, output += 4, group += 4 + 4 * taps) {
        float32x4_t sums = vldrwq_f32(group);
        repeat<kTaps>(
            taps, [&](std::int32_t tap) __attribute__((always_inline)) {
              sums = vfmaq_f32(sums, vldrwq_f32(elements<float>(run.taps[tap]) + at), vldrwq_f32(group + 4 + 4 * tap));
            });
        vstrwq_f32(output, clamped(sums, stage));
      }
    }
  }
#endif

  // clang-format off
// One step of four channels. `dot` is VMLADAV, with or without accumulation.
#define TREFOIL_MICRO_WHOLE_BYTES(load_inputs, load_weights, dot)                                   \
  load_inputs " %q[inputs], [%[patch]], #16\n"                                                      \
  ".irp sum, r2, r4, r6, r12\n"                                                                     \
  load_weights " %q[result], [%[weights]], #%c[step]\n" dot " \\sum, %q[inputs], %q[result]\n"      \
  ".endr\n"
#define TREFOIL_MICRO_TWO_NIBBLES(dot, low, high)                                                   \
  "vldrb.8 %q[result], [%[weights]], #16\n"                                                         \
  "vand q0, %q[result], %q[mask]\n" dot " " low ", %q[inputs], q0\n"                                \
  "vshr.u8 %q[result], %q[result], #4\n" dot " " high ", %q[inputs], %q[result]\n"
#define TREFOIL_MICRO_NIBBLES(dot)                                                                  \
  "vldrb.8 %q[inputs], [%[patch]], #16\n"                                                           \
  TREFOIL_MICRO_TWO_NIBBLES(dot, "r2", "r4") TREFOIL_MICRO_TWO_NIBBLES(dot, "r6", "r12")
#define TREFOIL_MICRO_DOT_PRODUCTS(first, next, extra, ...)                                           \
  asm volatile(first "wls lr, %[more], 2f\n" "1:\n" next "le lr, 1b\n" "2:\n" \
               "vmov %q[result][2], %q[result][0], r2, r6\n" "vmov %q[result][3], %q[result][1], r4, r12" \
               : [inputs] "=&w"(inputs), [result] "=&w"(result), [patch] "+&r"(patch), \
                 [weights] "+&l"(group)                                                             \
               : [more] "r"(steps - 1), extra                                                       \
               : "r2", "r4", "r6", "r12", "lr", __VA_ARGS__)

  /// A patch times the weights of four channels, which it steps past. It is assembly because VMLADAVA can sum only into
  /// even registers, for which GCC moves sums about, and because GCC 12 makes no low-overhead loop of it.
  template <int kBits, class T>
  TREFOIL_MICRO_INLINE static int32x4_t dot_products(const T* patch, std::int32_t steps, const std::int32_t*& group) {
    int32x4_t inputs;
    int32x4_t result;
    if constexpr (kBits == 4) {
      TREFOIL_MICRO_DOT_PRODUCTS(TREFOIL_MICRO_NIBBLES("vmladav.s8"), TREFOIL_MICRO_NIBBLES("vmladava.s8"),
                                 [mask] "w"(vdupq_n_s8(15)), "q0", "memory");
    } else if constexpr (sizeof(T) == 2) {
      TREFOIL_MICRO_DOT_PRODUCTS(TREFOIL_MICRO_WHOLE_BYTES("vldrh.16", "vldrb.s16", "vmladav.s16"),
                                 TREFOIL_MICRO_WHOLE_BYTES("vldrh.16", "vldrb.s16", "vmladava.s16"), [step] "i"(8), "memory");
    } else if constexpr (std::is_unsigned_v<T>) {
      TREFOIL_MICRO_DOT_PRODUCTS(TREFOIL_MICRO_WHOLE_BYTES("vldrb.8", "vldrb.8", "vmladav.u8"),
                                 TREFOIL_MICRO_WHOLE_BYTES("vldrb.8", "vldrb.8", "vmladava.u8"), [step] "i"(16), "memory");
    } else {
      TREFOIL_MICRO_DOT_PRODUCTS(TREFOIL_MICRO_WHOLE_BYTES("vldrb.8", "vldrb.8", "vmladav.s8"),
                                 TREFOIL_MICRO_WHOLE_BYTES("vldrb.8", "vldrb.8", "vmladava.s8"), [step] "i"(16), "memory");
    }
    return result;
  }
  // clang-format on
#undef TREFOIL_MICRO_WHOLE_BYTES
#undef TREFOIL_MICRO_TWO_NIBBLES
#undef TREFOIL_MICRO_NIBBLES
#undef TREFOIL_MICRO_DOT_PRODUCTS
};

}  // namespace trefoil::micro

// Helium's inner loops over rows of elements, and the pieces that its other loops share. See ScalarLoops for what each
// one does.
#pragma once

#ifndef __ARM_FEATURE_MVE
#error "This model was compiled for cortex-m55. Build it with -mcpu=cortex-m55 -mfloat-abi=hard."
#endif

#include <arm_mve.h>

#include "micro/kernels/scalar_loops.h"

namespace trefoil::micro {

struct HeliumElements : ScalarLoops {
  template <class T>
  TREFOIL_MICRO_INLINE static int32x4_t load_four(const T* from) {
    if constexpr (sizeof(T) == 2) return vldrhq_s32(elements<std::int16_t>(from));
    if constexpr (std::is_unsigned_v<T>) return vreinterpretq_s32_u32(vldrbq_u32(elements<std::uint8_t>(from)));
    return vldrbq_s32(elements<std::int8_t>(from));
  }
  template <class T>
  TREFOIL_MICRO_INLINE static int32x4_t load_four(const T* from, mve_pred16_t lanes) {
    if constexpr (sizeof(T) == 2) return vldrhq_z_s32(elements<std::int16_t>(from), lanes);
    if constexpr (std::is_unsigned_v<T>)
      return vreinterpretq_s32_u32(vldrbq_z_u32(elements<std::uint8_t>(from), lanes));
    return vldrbq_z_s32(elements<std::int8_t>(from), lanes);
  }
  template <class T>
  TREFOIL_MICRO_INLINE static int16x8_t load_eight(const T* from) {
    if constexpr (sizeof(T) == 2) return vldrhq_s16(elements<std::int16_t>(from));
    if constexpr (std::is_unsigned_v<T>) return vreinterpretq_s16_u16(vldrbq_u16(elements<std::uint8_t>(from)));
    return vldrbq_s16(elements<std::int8_t>(from));
  }
  template <class T>
  TREFOIL_MICRO_INLINE static void store_four(T* to, int32x4_t values) {
    if constexpr (sizeof(T) == 4) vstrwq_s32(to, values);
    if constexpr (sizeof(T) == 2) vstrhq_s32(to, values);
    if constexpr (sizeof(T) == 1) vstrbq_s32(elements<std::int8_t>(to), values);
  }
  template <class T>
  TREFOIL_MICRO_INLINE static void store_four(T* to, int32x4_t values, mve_pred16_t lanes) {
    if constexpr (sizeof(T) == 2) vstrhq_p_s32(to, values, lanes);
    if constexpr (sizeof(T) == 1) vstrbq_p_s32(elements<std::int8_t>(to), values, lanes);
  }
  template <class T>
  TREFOIL_MICRO_INLINE static void store_eight(T* to, int16x8_t values) {
    if constexpr (sizeof(T) == 2) vstrhq_s16(to, values);
    if constexpr (sizeof(T) == 1) vstrbq_s16(elements<std::int8_t>(to), values);
  }

  /// Interleaves and saturates.
  TREFOIL_MICRO_INLINE static int16x8_t narrowed(int32x4_t even, int32x4_t odd) {
    return vqmovntq_s32(vqmovnbq_s32(vreinterpretq_s16_s32(even), even), odd);
  }

  /// R(x), with a factor for each lane.
  template <Ending kEnding>
  TREFOIL_MICRO_INLINE static int32x4_t scaled(int32x4_t x, int32x4_t mantissas, int32x4_t exponents) {
    if constexpr (kEnding == Ending::Unscaled) return x;
    if constexpr (is_rectified(kEnding)) return vrshlq_s32(vqrdmulhq_s32(x, mantissas), exponents);
    if constexpr (kEnding == Ending::RoundedOnce)
      return vrshlq_s32(vmulhq_s32(x, mantissas), vaddq_n_s32(exponents, 1));
    if constexpr (only_shifts(kEnding)) return vrshlq_s32(vaddq_s32(vrshrq_n_s32(x, 1), vshrq_n_s32(x, 31)), exponents);
    const int32x4_t right = vminq_s32(exponents, vdupq_n_s32(0));
    x = vqrdmulhq_s32(vqshlq_s32(x, vsubq_s32(exponents, right)), mantissas);
    // VRSHL rounds ties up. Taking one off negatives, if there is a shift at all, sends them away from zero.
    return vrshlq_s32(vaddq_s32(x, vshrq_n_s32(vandq_s32(x, right), 31)), right);
  }

  /// The same for one factor, whose exponent is below 0.
  TREFOIL_MICRO_INLINE static int32x4_t shrunk(int32x4_t x, Multiplier factor) {
    return vrshlq_n_s32(vqrdmlahq_n_s32(vshrq_n_s32(x, 31), x, factor.mantissa), factor.exponent);
  }

  /// OutputStage::finish.
  class VectorStage {
   public:
    TREFOIL_MICRO_INLINE explicit VectorStage(const OutputStage& stage)
        : zero_point_(stage.zero_point),
          least_(vdupq_n_s32(stage.min - zero_point_)),
          most_(vdupq_n_s32(stage.max - zero_point_)) {}

    TREFOIL_MICRO_INLINE int32x4_t operator()(int32x4_t x) const {
      return vaddq_n_s32(vminq_s32(vmaxq_s32(x, least_), most_), zero_point_);
    }

   private:
    std::int32_t zero_point_;
    int32x4_t least_;
    int32x4_t most_;
  };

  /// Writes compute(a, b), four elements at a time.
  template <class T, class Compute>
  TREFOIL_MICRO_INLINE static void transform(const T* a, const T* b, T* output, std::int32_t count, Compute compute) {
    for (; count > 4; count -= 4, a += 4, b += 4, output += 4) store_four(output, compute(load_four(a), load_four(b)));
    const mve_pred16_t last = vctp32q(count);
    store_four(output, compute(load_four(a, last), load_four(b, last)), last);
  }

  template <Ending kEnding, class T>
  [[gnu::noinline]] static void add(const BinaryPlan& shared, const T* a, const T* b, T* output) {
    const Multiplier factors[] = {shared.input_factors[0], shared.input_factors[1], shared.factor};
    const std::int32_t zeros[] = {shared.zero_points[0], shared.zero_points[1]};
    const VectorStage finish(shared.stage);
    const auto lifted = [&](int32x4_t x, int which) {
      x = vsubq_n_s32(x, zeros[which]);
      return only_shifts(kEnding) ? vshlq_r_s32(x, kHeadroom<T> - 1 + factors[which].exponent)
                                  : shrunk(vshlq_n_s32(x, kHeadroom<T>), factors[which]);
    };
    transform(
        a, b, output, shared.loop.inner().extent, [&](int32x4_t x, int32x4_t y) __attribute__((always_inline)) {
          return finish(shrunk(vaddq_s32(lifted(x, 0), lifted(y, 1)), factors[2]));
        });
  }

  template <Ending kEnding, class T>
  [[gnu::noinline]] static void multiply_elements(const BinaryPlan& plan, const T* a, const T* b, std::int32_t b_step,
                                                  T* output, std::int32_t count) {
    const Multiplier factor = plan.factor;
    if (factor.exponent >= 0) return ScalarLoops::multiply_elements<kEnding>(plan, a, b, b_step, output, count);
    const std::int32_t zeros[] = {plan.zero_points[0], plan.zero_points[1]};
    const VectorStage finish(plan.stage);
    if (b_step == 0) {
      const std::int32_t y = *b - zeros[1];
      return transform(
          a, a, output, count, [&](int32x4_t x, int32x4_t /*again*/) __attribute__((always_inline)) {
            return finish(shrunk(vmulq_n_s32(vsubq_n_s32(x, zeros[0]), y), factor));
          });
    }
    transform(
        a, b, output, count, [&](int32x4_t x, int32x4_t y) __attribute__((always_inline)) {
          return finish(shrunk(vmulq_s32(vsubq_n_s32(x, zeros[0]), vsubq_n_s32(y, zeros[1])), factor));
        });
  }

  /// It is assembly because GCC 12 spends a third as many instructions again on the pointers and the predicate.
  template <class T>
  [[gnu::noinline]] static void prelu(const BinaryPlan& plan, const std::uint8_t* positives, const T* input,
                                      const std::int16_t* slopes, T* output, std::int32_t count) {
    const std::int32_t vectors = plan.negative_factor.exponent < 0 ? count / 8 : 0;
    // clang-format off
    asm volatile(
        "wls lr, %[vectors], 2f\n"
        "1:\n"
        ".if %c[is_signed]\n" "vldrb.s16 q0, [%[input]], #8\n" ".else\n" "vldrb.u16 q0, [%[input]], #8\n" ".endif\n"
        "vsub.i16 q0, q0, %q[input_zero]\n"
        "vldrh.16 q1, [%[slopes]], #16\n"
        "vmullb.s16 q2, q0, q1\n" "vmullt.s16 q3, q0, q1\n"
        "vshr.s32 q1, q2, #31\n" "vqrdmlah.s32 q1, q2, %[mantissa]\n" "vrshl.s32 q1, %[exponent]\n"
        "vshr.s32 q2, q3, #31\n" "vqrdmlah.s32 q2, q3, %[mantissa]\n" "vrshl.s32 q2, %[exponent]\n"
        "vqmovnb.s32 q1, q1\n" "vqmovnt.s32 q1, q2\n"
        "vqadd.s16 q1, q1, %q[output_zero]\n"
        ".if %c[is_signed]\n" "vqmovnb.s16 q1, q1\n" ".else\n" "vqmovunb.s16 q1, q1\n" ".endif\n"
        "vpt.s16 ge, q0, zr\n" "vldrbt.u16 q2, [%[positives], q0]\n"
        "vpsel q1, q2, q1\n"
        "vstrb.16 q1, [%[output]], #8\n"
        "le lr, 1b\n"
        "2:"
        : [input] "+&l"(input), [slopes] "+&r"(slopes), [output] "+&l"(output)
        : [vectors] "r"(vectors), [positives] "r"(positives), [mantissa] "r"(plan.negative_factor.mantissa),
          [exponent] "r"(plan.negative_factor.exponent), [is_signed] "i"(std::is_signed_v<T> ? 1 : 0),
          [input_zero] "w"(vdupq_n_s16(static_cast<std::int16_t>(plan.zero_points[0]))),
          [output_zero] "w"(vdupq_n_s16(static_cast<std::int16_t>(plan.stage.zero_point)))
        : "q0", "q1", "q2", "q3", "lr", "memory");
    // clang-format on
    if (count > 8 * vectors) ScalarLoops::prelu(plan, positives, input, slopes, output, count - 8 * vectors);
  }

  template <class T>
  static T largest(const T* input, std::int32_t count) {
    std::int16_t best = input[0];
    for (; count >= 8; count -= 8, input += 8) best = vmaxvq_s16(best, load_eight(input));
    for (; count > 0; --count) best = std::max<std::int16_t>(best, *input++);
    return static_cast<T>(best);
  }
  template <class T>
  static std::uint64_t sum_exponentials(const std::int32_t* table, T largest, const T* input, std::int32_t count) {
    std::int64_t sum = 0;
    for (; count >= 4; count -= 4, input += 4) sum = vaddlvaq_s32(sum, exponentials(table, largest, input));
    return sum + ScalarLoops::sum_exponentials(table, largest, input, count);
  }
  template <class T>
  static void scale_exponentials(const std::int32_t* table, T largest, Multiplier factor, const OutputStage& stage,
                                 const T* input, T* output, std::int32_t count) {
    const VectorStage finish(stage);
    for (; count >= 4 && factor.exponent < 0; count -= 4, input += 4, output += 4) {
      store_four(output, finish(shrunk(exponentials(table, largest, input), factor)));
    }
    ScalarLoops::scale_exponentials(table, largest, factor, stage, input, output, count);
  }

  template <class T>
  static void blend(const Corners<T>& shared, T* output, std::int32_t channels) {
    const Corners<T> corners = shared;
    const auto between = [](int32x4_t low, int32x4_t high, const ResizeSample& sample) {
      return vaddq_s32(low,
                       vrshrq_n_s32(vmulq_n_s32(vsubq_s32(high, low), sample.fixed_fraction), kResizeFractionBits));
    };
    for (std::int32_t first = 0; first < channels; first += 4) {
      const mve_pred16_t lanes = vctp32q(channels - first);
      const auto widened = [&](const T* pixel) {
        const int32x4_t values = load_four(pixel + first, lanes);
        return sizeof(T) == 1 ? vshlq_n_s32(values, 8) : values;
      };
      const auto along = [&](const T* const(&row)[2]) { return between(widened(row[0]), widened(row[1]), corners.x); };
      const int32x4_t values = between(along(corners.pixels[0]), along(corners.pixels[1]), corners.y);
      store_four(output + first, sizeof(T) == 1 ? vrshrq_n_s32(values, 8) : values, lanes);
    }
  }

  static std::int32_t dot(std::int32_t sum, const std::int16_t* a, const std::int16_t* b, std::int32_t count) {
    for (; count > 0; count -= 8, a += 8, b += 8) {
      const mve_pred16_t lanes = vctp16q(count);
      sum = vmladavaq_s16(sum, vldrhq_z_s16(a, lanes), vldrhq_z_s16(b, lanes));
    }
    return sum;
  }

  [[gnu::noinline]] static void logistic(std::int16_t* values, std::int32_t count) {
    for (; count > 0; count -= 8, values += 8) {
      const int16x8_t x = vldrhq_s16(values);
      const int16x8_t upper = vqshlq_n_s16(reciprocal(decay(x, 12)), 1);
      const int16x8_t result = vpselq_s16(vsubq_s16(vdupq_n_s16(INT16_MAX), upper), upper, vcmpltq_n_s16(x, 0));
      vstrhq_s16(values, vpselq_s16(vdupq_n_s16(1 << 14), result, vcmpeqq_n_s16(x, 0)));
    }
  }
  [[gnu::noinline]] static void tanh(std::int16_t* values, std::int32_t count, int fraction_bits) {
    for (; count > 0; count -= 8, values += 8) {
      const int16x8_t x = vldrhq_s16(values);
      const int16x8_t upper = vqshlq_n_s16(vsubq_n_s16(reciprocal(decay(x, fraction_bits - 1)), 1 << 13), 2);
      const int16x8_t result = vpselq_s16(vnegq_s16(upper), upper, vcmpltq_n_s16(x, 0));
      vstrhq_s16(values, vpselq_s16(x, result, vcmpeqq_n_s16(x, 0)));
    }
  }

 private:
  template <class T>
  TREFOIL_MICRO_INLINE static int32x4_t exponentials(const std::int32_t* table, T largest, const T* input) {
    return vldrwq_gather_shifted_offset_s32(table,
                                            vreinterpretq_u32_s32(vsubq_s32(vdupq_n_s32(largest), load_four(input))));
  }

  /// gate_decay of |x|. VQRDMULH is gate_product, and every step fits 16 bits.
  TREFOIL_MICRO_INLINE static int16x8_t decay(int16x8_t x, int fraction_bits) {
    using reference::typed::kGateDecayAtOneEighth;
    using reference::typed::kGateDecayAtPowersOfTwo;
    // The magnitude of the least int16 wraps, and taking one off wraps it back.
    const int16x8_t magnitude = vabsq_s16(x);
    const int16x8_t quarters = vshlq_r_s16(vsubq_n_s16(magnitude, 1), 2 - fraction_bits);
    const int16x8_t d =
        vsubq_s16(vaddq_n_s16(vshlq_n_s16(quarters, 13), 1 << 12), vshlq_r_s16(magnitude, 15 - fraction_bits));
    const int16x8_t square = vqrdmulhq_s16(d, d);
    const int16x8_t higher = vaddq_s16(vrshrq_n_s16(vqrdmulhq_s16(square, square), 2), vqrdmulhq_s16(square, d));
    const int16x8_t series =
        vaddq_s16(d, vrshrq_n_s16(vqrdmlahq_n_s16(square, higher, reference::typed::kGateOneThird), 1));
    int16x8_t result = vqaddq_n_s16(vqrdmulhq_n_s16(series, kGateDecayAtOneEighth), kGateDecayAtOneEighth);
    TREFOIL_MICRO_UNROLL
    for (int bit = 0; bit < 6; ++bit) {
      const mve_pred16_t is_set = vcmpltq_n_s16(vshlq_r_s16(quarters, 15 - bit), 0);
      result = vqrdmulhq_m_n_s16(result, result, kGateDecayAtPowersOfTwo[bit], is_set);
    }
    return vpselq_s16(vdupq_n_s16(0), result, vcmpgeq_n_s16(quarters, 64));
  }

  /// gate_reciprocal.
  TREFOIL_MICRO_INLINE static int16x8_t reciprocal(int16x8_t x) {
    const int16x8_t divisor = vaddq_n_s16(vshrq_n_s16(x, 1), 1 << 14);
    int16x8_t estimate = vaddq_n_s16(vqrdmulhq_n_s16(divisor, -15420), 23130);
    TREFOIL_MICRO_UNROLL
    for (int round = 0; round < 3; ++round) {
      const int16x8_t error = vsubq_s16(vdupq_n_s16(1 << 13), vqrdmulhq_s16(divisor, estimate));
      estimate = vmlaq_n_s16(estimate, vqrdmulhq_s16(estimate, error), 4);
    }
    return estimate;
  }
};

}  // namespace trefoil::micro

// What the kernels do one element at a time: all of the portable ones, and the channels that vectors leave over.
#pragma once

#include <cstring>

#include "micro/kernels/packing.h"
#include "ops/plans.h"

#define TREFOIL_MICRO_INLINE [[gnu::always_inline]] inline
#define TREFOIL_MICRO_UNROLL _Pragma("GCC unroll 16")

namespace trefoil::micro {

#if defined(__ARM_ARCH_ISA_THUMB) && __ARM_ARCH_ISA_THUMB == 1
inline constexpr bool kHasLongMultiply = false;
#else
inline constexpr bool kHasLongMultiply = true;
#endif

/// doubling_high_product for a mantissa that is not negative. Cortex-M0 would call a library to multiply 64 bits.
TREFOIL_MICRO_INLINE std::int32_t high_product(std::int32_t x, std::int32_t mantissa) {
  if constexpr (kHasLongMultiply) return doubling_high_product(x, mantissa);
  const std::uint32_t x_low = x & 0xFFFF;
  const std::uint32_t low = mantissa & 0xFFFF;
  const std::int32_t high = mantissa >> 16;
  const std::int32_t cross = (x >> 16) * static_cast<std::int32_t>(low);
  const std::uint32_t rest = (x_low * low >> 16) + x_low * high + (cross & 0x7FFF) + (1 << 14);
  return static_cast<std::int32_t>(2U * ((x >> 16) * high) + (cross >> 15) + (rest >> 15));
}

/// Twice R(x), rounded down, for a shift of at least 2, or 1 if that is all. A rectified result does not care how
/// negatives round.
template <Ending kEnding>
TREFOIL_MICRO_INLINE std::int32_t half_steps(std::int32_t x, std::int32_t mantissa, std::int32_t shift) {
  const std::int32_t sign = kEnding == Ending::Rectified ? 0 : x >> 31;
  if constexpr (only_shifts(kEnding)) return (rounded_half(x) + sign) >> (shift - 1);
  if constexpr (!kHasLongMultiply) return (high_product(x, mantissa) + sign) >> (shift - 1);
  const auto nudge = static_cast<std::int64_t>(std::uint64_t{static_cast<std::uint32_t>(sign)} << 32 |
                                               (static_cast<std::uint32_t>(sign) << 30 | 1U << 30));
  return static_cast<std::int32_t>((std::int64_t{x} * mantissa + nudge) >> 32) >> (shift - 2);
}

[[gnu::noinline]] inline std::int32_t finish_any(std::int32_t sum, Multiplier factor, const OutputStage& stage) {
  return stage.finish(rescale(sum, factor));
}

/// From a channel's sums to stored values.
template <Ending kEnding>
class Finisher {
 public:
  TREFOIL_MICRO_INLINE explicit Finisher(const OutputStage& stage)
      : stage_(stage), rounder_(2 * stage.zero_point + 1) {}

  template <int kCount>
  TREFOIL_MICRO_INLINE void operator()(std::int32_t (&sums)[kCount], std::int32_t mantissa,
                                       std::int32_t exponent) const {
    if (!only_shifts(kEnding) && __builtin_expect(exponent > -2, 0)) {
      TREFOIL_MICRO_UNROLL
      for (std::int32_t& sum : sums) sum = finish_any(sum, {mantissa, exponent}, stage_);
      return;
    }
    TREFOIL_MICRO_UNROLL
    for (std::int32_t& sum : sums) sum = from_half_steps(half_steps<kEnding>(sum, mantissa, -exponent));
  }

  TREFOIL_MICRO_INLINE std::int32_t from_half_steps(std::int32_t halves) const {
    const std::int32_t value = (halves + (kEnding == Ending::Rectified ? 2 * INT8_MIN + 1 : rounder_)) >> 1;
    if constexpr (is_clamped(kEnding)) return std::min(std::max(value, stage_.min), stage_.max);
#ifdef __ARM_FEATURE_SAT
    return static_cast<std::int32_t>(__builtin_arm_ssat(value, 8));
#else
    return value == static_cast<std::int8_t>(value) ? value : (value >> 31) ^ INT8_MAX;
#endif
  }

 private:
  const OutputStage& stage_;
  std::int32_t rounder_;
};

/// The terms for the zero point may wrap on the way to a sum that fits.
TREFOIL_MICRO_INLINE std::int32_t wrapping_add(std::int32_t a, std::uint32_t b) {
  return static_cast<std::int32_t>(static_cast<std::uint32_t>(a) + b);
}

/// Calls visit with each number below `count`. A kCount above 0 is that count, and unrolls the loop.
template <int kCount, class Visit>
TREFOIL_MICRO_INLINE void repeat(std::int32_t count, Visit visit) {
  if constexpr (kCount > 0) {
    TREFOIL_MICRO_UNROLL
    for (std::int32_t i = 0; i < kCount; ++i) visit(i);
  } else {
    for (std::int32_t i = 0; i < count; ++i) visit(i);
  }
}

/// Pixels side by side of a depthwise convolution, and some groups of their channels.
struct DepthwiseRun {
  const std::int8_t* const* taps;  ///< the first pixel's inputs
  std::int32_t tap_count;
  std::int32_t pixels;
  std::int32_t input_step;  ///< between pixels
  std::int32_t output_step;
  std::int32_t first_channel;
  std::int32_t last_channel;
  const std::int32_t* packed;
  std::int8_t* output;
};

/// A kTaps above 0 is the number of taps.
template <int kLanes, int kTaps, Ending kEnding>
[[gnu::noinline]] void scalar_depthwise(const DepthwiseRun& run, const OutputStage& stage) {
  const Finisher<kEnding> finish(stage);
  const std::int32_t taps = kTaps > 0 ? kTaps : run.tap_count;
  for (std::int32_t pixel = 0; pixel < run.pixels; ++pixel) {
    const std::int32_t* group = run.packed;
    std::int8_t* output = run.output + pixel * run.output_step + run.first_channel;
    const std::int32_t end = pixel * run.input_step + run.last_channel;
    for (std::int32_t at = pixel * run.input_step + run.first_channel; at < end; at += kLanes) {
      const auto* weights = reinterpret_cast<const std::int8_t*>(group + kHeaderWords * kLanes);
      std::int32_t sums[kLanes][1];
      TREFOIL_MICRO_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) sums[lane][0] = group[lane];
      for (const std::int8_t* const* tap = run.taps; tap != run.taps + taps; ++tap, weights += kLanes) {
        TREFOIL_MICRO_UNROLL
        for (int lane = 0; lane < kLanes; ++lane) {
          sums[lane][0] = wrapping_add(sums[lane][0], (*tap)[at + lane] * weights[lane]);
        }
      }
      TREFOIL_MICRO_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        finish(sums[lane], group[kLanes + lane], group[2 * kLanes + lane]);
        *output++ = static_cast<std::int8_t>(sums[lane][0]);
      }
      group += kHeaderWords * kLanes + (taps * kLanes + 3) / 4;
    }
  }
}

/// The part of a pooling window that lies inside the image.
struct PoolWindow {
  const std::int8_t* first;
  std::int32_t rows;
  std::int32_t row_stride;
  std::int32_t row_bytes;  ///< that the window covers
  std::int32_t channels;

  /// Calls visit with each pixel, from a channel on.
  template <class Visit>
  TREFOIL_MICRO_INLINE void for_each(std::int32_t channel, Visit visit) const {
    for (std::int32_t y = 0; y < rows; ++y) {
      const std::int8_t* row = first + y * row_stride + channel;
      for (std::int32_t at = 0; at < row_bytes; at += channels) visit(row + at);
    }
  }
};

inline void scalar_maxima(const PoolWindow& window, std::int32_t channel, const OutputStage& stage,
                          std::int8_t* output) {
  for (; channel < window.channels; ++channel) {
    std::int32_t best = stage.min;
    window.for_each(channel, [&](const std::int8_t* pixel) { best = std::max<std::int32_t>(best, *pixel); });
    output[channel] = static_cast<std::int8_t>(std::min(best, stage.max));
  }
}

/// Sums four neighbouring channels over a window.
inline void scalar_add_four(const PoolWindow& window, std::int32_t channel, std::int32_t (&sums)[4]) {
  std::int32_t own[4] = {};
  window.for_each(channel, [&](const std::int8_t* pixel) {
    TREFOIL_MICRO_UNROLL
    for (int i = 0; i < 4; ++i) own[i] += pixel[i];
  });
  std::copy_n(own, 4, sums);
}

/// Whether an addition's factors are powers of two, and those of its inputs lose no bits.
constexpr bool adds_by_shifts(const BinaryPlan& plan) {
  const auto is_exact = [](Multiplier factor) { return factor.is_power_of_two() && factor.exponent >= -19; };
  return plan.factor.is_power_of_two() && is_exact(plan.input_factors[0]) && is_exact(plan.input_factors[1]);
}

/// For BinaryPlan's addition, which adds by shifts or has every exponent below 0.
/// `Product` is doubling_high_product for values below 2^30.
template <Ending kEnding, class Product>
TREFOIL_MICRO_INLINE void scalar_add(const BinaryPlan& plan, const std::int8_t* a, const std::int8_t* b,
                                     std::int8_t* output, Product product) {
  const auto halves = [&](std::int32_t x, Multiplier factor) {
    return ((only_shifts(kEnding) ? rounded_half(x) : product(x, factor.mantissa)) + (x >> 31)) >> ~factor.exponent;
  };
  const Finisher<kEnding> finish(plan.stage);
  const Multiplier factors[] = {plan.input_factors[0], plan.input_factors[1], plan.factor};
  const std::int32_t zeros[] = {plan.zero_points[0], plan.zero_points[1]};
  const auto scaled = [&](std::int32_t x, int which) {
    if constexpr (only_shifts(kEnding)) {
      return static_cast<std::int32_t>(static_cast<std::uint32_t>(x - zeros[which]) << (19 + factors[which].exponent));
    }
    return (halves((x - zeros[which]) * (1 << 20), factors[which]) + 1) >> 1;
  };
  for (const std::int8_t* end = a + plan.loop.inner().extent; a != end;) {
    const std::int32_t sum = scaled(*a++, 0) + scaled(*b++, 1);
    *output++ = static_cast<std::int8_t>(finish.from_half_steps(halves(sum, factors[2])));
  }
}

}  // namespace trefoil::micro

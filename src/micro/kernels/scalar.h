// What the kernels do one element at a time: all of the portable ones, and the channels that vectors leave over.
#pragma once

#include <cstring>
#include <limits>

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
  const std::int32_t sign = is_rectified(kEnding) ? 0 : x >> 31;
  if constexpr (only_shifts(kEnding)) return (rounded_half(x) + sign) >> (shift - 1);
  if constexpr (kEnding == Ending::RoundedOnce) {
    if constexpr (kHasLongMultiply) return static_cast<std::int32_t>(std::int64_t{x} * mantissa >> 32) >> (shift - 2);
    return ((x >> 16) * (mantissa >> 16) + ((x & 0xFFFF) * (mantissa >> 16) >> 16)) >> (shift - 2);
  }
  if constexpr (!kHasLongMultiply) return (high_product(x, mantissa) + sign) >> (shift - 1);
  const auto nudge = static_cast<std::int64_t>(std::uint64_t{static_cast<std::uint32_t>(sign)} << 32 |
                                               (static_cast<std::uint32_t>(sign) << 30 | 1U << 30));
  return static_cast<std::int32_t>((std::int64_t{x} * mantissa + nudge) >> 32) >> (shift - 2);
}

/// R(x) in 32 bits, for an exponent of -1 or more.
TREFOIL_MICRO_INLINE std::int32_t rescale_by_large_factor(std::int32_t x, Multiplier factor) {
  if (factor.exponent < 0) return (high_product(x, factor.mantissa) + (x >> 31) + 1) >> 1;
  const auto lifted = static_cast<std::int32_t>(static_cast<std::uint32_t>(x) << factor.exponent);
  return high_product(lifted >> factor.exponent == x ? lifted : (x >> 31) ^ INT32_MAX, factor.mantissa);
}

[[gnu::noinline]] inline std::int32_t finish_any(std::int32_t sum, Multiplier factor, const OutputStage& stage) {
  return stage.finish(rescale(sum, factor));
}

/// From a channel's sums to stored values.
template <Ending kEnding, class T = std::int8_t>
class Finisher {
 public:
  TREFOIL_MICRO_INLINE explicit Finisher(const OutputStage& stage)
      : stage_(stage), rounder_(2 * stage.zero_point + 1) {}

  template <int kCount>
  TREFOIL_MICRO_INLINE void operator()(std::int32_t (&sums)[kCount], std::int32_t mantissa,
                                       std::int32_t exponent) const {
    if constexpr (kEnding == Ending::Unscaled) return;
    if (!has_small_factors(kEnding) && __builtin_expect(exponent > -2, 0)) {
      TREFOIL_MICRO_UNROLL
      for (std::int32_t& sum : sums) {
        // Such factors are rare, except on the way into a gate.
        sum = kEnding == Ending::Unclamped ? rescale_by_large_factor(sum, {mantissa, exponent})
                                           : finish_any(sum, {mantissa, exponent}, stage_);
      }
      return;
    }
    TREFOIL_MICRO_UNROLL
    for (std::int32_t& sum : sums) sum = from_half_steps(half_steps<kEnding>(sum, mantissa, -exponent));
  }

  TREFOIL_MICRO_INLINE std::int32_t from_half_steps(std::int32_t halves) const {
    if constexpr (kEnding == Ending::Unclamped) return (halves + 1) >> 1;
    const std::int32_t value = (halves + (is_rectified(kEnding) ? 2 * kLeast + 1 : rounder_)) >> 1;
    if constexpr (is_clamped(kEnding)) return std::min(std::max(value, stage_.min), stage_.max);
#ifdef __ARM_FEATURE_SAT
    if constexpr (std::is_unsigned_v<T>) return static_cast<std::int32_t>(__builtin_arm_usat(value, 8));
    return static_cast<std::int32_t>(__builtin_arm_ssat(value, 8 * sizeof(T)));
#else
    return value == static_cast<T>(value) ? value : (value >> 31) ^ std::numeric_limits<T>::max();
#endif
  }

 private:
  static constexpr std::int32_t kLeast = std::numeric_limits<T>::min();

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

/// The walks count in bytes, whatever the elements are.
template <class T>
TREFOIL_MICRO_INLINE const T* elements(const void* bytes) {
  return static_cast<const T*>(bytes);
}
template <class T>
TREFOIL_MICRO_INLINE T* elements(void* bytes) {
  return static_cast<T*>(bytes);
}

/// Volatile, or the compiler could join neighbours into one store at any address.
template <class T, class Value>
TREFOIL_MICRO_INLINE void store_alone(T* to, Value value) {
  *static_cast<volatile T*>(to) = static_cast<T>(value);
}

/// The output channels of one or two pixels.
struct Products {
  const std::int8_t* patches[2];
  std::int32_t depth;  ///< in whole steps
  std::int32_t* staged;
  const std::int32_t* packed;
  std::int32_t groups;  ///< of channels
  std::int8_t* outputs[2];
  std::int32_t weight_zero_point;  ///< of uint8 weights, as they are stored
};

/// Pixels side by side whose windows meet no padding, for a kernel that gathers their patches itself. It counts bytes.
struct PatchRun {
  std::int32_t pixels;
  const std::int8_t* corner;  ///< of the first window
  std::int32_t step;          ///< to the next
  std::int32_t rows;          ///< to copy, or 0 if the patch lies in one piece
  std::int32_t row_step;
  std::int32_t row_bytes;
  std::int8_t* room;
};

template <class T, int kBits>
inline constexpr bool kHasWeightZeroPoint = std::is_unsigned_v<T> || kBits == 4;

template <int kBits>
TREFOIL_MICRO_INLINE std::int32_t weight_zero_point(const Products& products) {
  return kBits == 4 ? 8 : products.weight_zero_point;
}

/// An optimisation barrier for pointers that a loop advances. Clang would work each out anew from one counter.
template <class... Values>
TREFOIL_MICRO_INLINE void keep_advancing([[maybe_unused]] Values&... values) {
#ifdef __clang__
  [[maybe_unused]] const auto hide = [](auto& value) __attribute__((always_inline)) { asm volatile("" : "+r"(value)); };
  (hide(values), ...);
#endif
}

/// Clang does not fuse floats on Cortex-M4 by itself.
template <class T>
TREFOIL_MICRO_INLINE T multiply_add(T sum, T a, T b) {
#if defined(__clang__) && defined(__thumb__) && defined(__ARM_FEATURE_FMA)
  if constexpr (std::is_same_v<T, float>) {
    asm("vfma.f32 %0, %1, %2" : "+t"(sum) : "t"(a), "t"(b));
    return sum;
  }
#endif
  return sum + a * b;
}

/// A tile of floats or of int16, with each depth's weights side by side.
template <class T, int kChannels, int kPixels, Ending kEnding>
[[gnu::noinline]] void scalar_multiply(const Products& products, const OutputStage& stage) {
  constexpr bool kIsFloat = std::is_same_v<T, float>;
  using Sum = std::conditional_t<kIsFloat, float, std::int32_t>;
  using Weight = std::conditional_t<kIsFloat, float, std::int8_t>;
  const Sum* group = elements<Sum>(products.packed);
  for (std::int32_t channel = 0; channel < kChannels * products.groups; channel += kChannels) {
    Sum sums[kChannels][kPixels];
    TREFOIL_MICRO_UNROLL
    for (int i = 0; i < kChannels * kPixels; ++i) sums[i / kPixels][i % kPixels] = group[i / kPixels];
    const Weight* weights = elements<Weight>(group + kChannels * (kIsFloat ? 1 : kHeaderWords));
    const T* inputs[] = {elements<T>(products.patches[0]), elements<T>(products.patches[kPixels - 1])};
    const T* const end = inputs[0] + products.depth;
    do {
      TREFOIL_MICRO_UNROLL
      for (int p = 0; p < kPixels; ++p) {
        const Sum input = *inputs[p]++;
        TREFOIL_MICRO_UNROLL
        for (int c = 0; c < kChannels; ++c) sums[c][p] = multiply_add(sums[c][p], input, static_cast<Sum>(weights[c]));
      }
      weights += kChannels;
    } while (inputs[0] != end);
    TREFOIL_MICRO_UNROLL
    for (int c = 0; c < kChannels; ++c) {
      if constexpr (!kIsFloat) Finisher<kEnding, T>{stage}(sums[c], group[kChannels + c], group[2 * kChannels + c]);
      TREFOIL_MICRO_UNROLL
      for (int p = 0; p < kPixels; ++p) {
        store_alone(elements<OutputOf<T, kEnding>>(products.outputs[p]) + channel + c,
                    kIsFloat ? stage.finish(sums[c][p]) : sums[c][p]);
      }
    }
    group = elements<Sum>(weights);
  }
}

/// Pixels side by side of a depthwise convolution, and some groups of their channels. Steps count elements.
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
template <class T, class Weight, int kLanes, int kTaps, Ending kEnding>
[[gnu::noinline]] void scalar_depthwise(const DepthwiseRun& run, const OutputStage& stage) {
  constexpr bool kIsFloat = std::is_same_v<T, float>;
  constexpr std::int32_t kHeader = kIsFloat ? 1 : kHeaderWords;
  using Sum = std::conditional_t<kIsFloat, float, std::int32_t>;
  const std::int32_t taps = kTaps > 0 ? kTaps : run.tap_count;
  for (std::int32_t pixel = 0; pixel < run.pixels; ++pixel) {
    const Sum* group = elements<Sum>(run.packed);
    T* output = elements<T>(run.output) + pixel * run.output_step + run.first_channel;
    const std::int32_t end = pixel * run.input_step + run.last_channel;
    for (std::int32_t at = pixel * run.input_step + run.first_channel; at < end; at += kLanes) {
      const Weight* weights = elements<Weight>(group + kHeader * kLanes);
      Sum sums[kLanes][1];
      TREFOIL_MICRO_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) sums[lane][0] = group[lane];
      const std::int8_t* const* pointers = run.taps;
      repeat<kTaps>(
          taps, [&](std::int32_t tap) __attribute__((always_inline)) {
            TREFOIL_MICRO_UNROLL
            for (int lane = 0; lane < kLanes; ++lane) {
              const Sum product = elements<T>(pointers[tap])[at + lane] * weights[tap * kLanes + lane];
              if constexpr (kIsFloat) {
                sums[lane][0] += product;
              } else {
                sums[lane][0] = wrapping_add(sums[lane][0], product);
                // Or the compiler makes all the products first, and keeps them on the stack.
                asm("" : "+r"(sums[lane][0]));
              }
            }
          });
      TREFOIL_MICRO_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        if constexpr (!kIsFloat)
          Finisher<kEnding, T>{stage}(sums[lane], group[kLanes + lane], group[2 * kLanes + lane]);
        store_alone(output++, kIsFloat ? stage.finish(sums[lane][0]) : sums[lane][0]);
      }
      group += words_in_group(kLanes, kHeader, taps, 8 * sizeof(Weight));
    }
  }
}

/// The part of a pooling window that lies inside the image.
template <class T>
struct PoolWindow {
  const T* first;
  std::int32_t rows;
  std::int32_t row_stride;
  std::int32_t row_length;  ///< that the window covers
  std::int32_t channels;

  /// Calls visit with each pixel, from a channel on.
  template <class Visit>
  TREFOIL_MICRO_INLINE void for_each(std::int32_t channel, Visit visit) const {
    for (std::int32_t y = 0; y < rows; ++y) {
      const T* row = first + y * row_stride + channel;
      for (std::int32_t at = 0; at < row_length; at += channels) visit(row + at);
    }
  }
};

template <class T>
void scalar_maxima(const PoolWindow<T>& window, std::int32_t channel, const OutputStage& stage, T* output) {
  for (; channel < window.channels; ++channel) {
    std::int32_t best = stage.min;
    window.for_each(channel, [&](const T* pixel) { best = std::max<std::int32_t>(best, *pixel); });
    output[channel] = static_cast<T>(std::min(best, stage.max));
  }
}

/// Sums four neighbouring channels over a window.
template <class T>
void scalar_add_four(const PoolWindow<T>& window, std::int32_t channel, std::int32_t (&sums)[4]) {
  std::int32_t own[4] = {};
  window.for_each(channel, [&](const T* pixel) {
    TREFOIL_MICRO_UNROLL
    for (int i = 0; i < 4; ++i) own[i] += pixel[i];
  });
  std::copy_n(own, 4, sums);
}

/// BinaryPlan's headroom, as a constant.
template <class T>
inline constexpr int kHeadroom = sizeof(T) == 1 ? 20 : 15;

/// Whether an addition's factors are powers of two, and those of its inputs lose no bits.
constexpr bool adds_by_shifts(const BinaryPlan& plan) {
  const auto is_exact = [&](Multiplier factor) { return factor.is_power_of_two() && factor.exponent > -plan.headroom; };
  return plan.factor.is_power_of_two() && is_exact(plan.input_factors[0]) && is_exact(plan.input_factors[1]);
}

/// For BinaryPlan's addition, which adds by shifts or has every exponent below 0.
/// `Product` is doubling_high_product for values below 2^30.
template <Ending kEnding, class T, class Product>
TREFOIL_MICRO_INLINE void scalar_add(const BinaryPlan& plan, const T* a, const T* b, T* output, Product product) {
  const auto halves = [&](std::int32_t x, Multiplier factor) {
    return ((only_shifts(kEnding) ? rounded_half(x) : product(x, factor.mantissa)) + (x >> 31)) >> ~factor.exponent;
  };
  const Finisher<kEnding, T> finish(plan.stage);
  const Multiplier factors[] = {plan.input_factors[0], plan.input_factors[1], plan.factor};
  const std::int32_t zeros[] = {plan.zero_points[0], plan.zero_points[1]};
  const auto scaled = [&](std::int32_t x, int which) {
    if constexpr (only_shifts(kEnding)) {
      return static_cast<std::int32_t>(static_cast<std::uint32_t>(x - zeros[which])
                                       << (kHeadroom<T> - 1 + factors[which].exponent));
    }
    return (halves((x - zeros[which]) * (1 << kHeadroom<T>), factors[which]) + 1) >> 1;
  };
  for (const T* end = a + plan.loop.inner().extent; a != end;) {
    const std::int32_t sum = scaled(*a++, 0) + scaled(*b++, 1);
    *output++ = static_cast<T>(finish.from_half_steps(halves(sum, factors[2])));
  }
}

}  // namespace trefoil::micro

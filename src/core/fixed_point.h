// The integer arithmetic that every backend must reproduce to the bit.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace trefoil {

/// The real factor mantissa * 2^(exponent - 31), with the exponent in [-31, 31].
struct Multiplier {
  std::int32_t mantissa = 0;
  std::int32_t exponent = 0;

  /// Gives a |mantissa| in [2^30, 2^31). Factors too small to move any int32 become 0, and those that saturate every
  /// int32 are capped.
  static Multiplier from(double factor);

  constexpr bool is_power_of_two() const { return mantissa == 1 << 30; }
};

constexpr std::int32_t saturate(std::int64_t value) {
  return static_cast<std::int32_t>(value < INT32_MIN ? INT32_MIN : value > INT32_MAX ? INT32_MAX : value);
}

/// a * b / 2^31 with ties rounded up: Arm's SQRDMULH. The operands are never both INT32_MIN.
constexpr std::int32_t doubling_high_product(std::int32_t a, std::int32_t b) {
  return static_cast<std::int32_t>((std::int64_t{a} * b + (std::int64_t{1} << 30)) >> 31);
}

/// doubling_high_product with the mantissa of a power of two, which spares small cores a 64-bit multiply.
constexpr std::int32_t rounded_half(std::int32_t value) { return value - (value >> 1); }

/// value / 2^shift with ties rounded away from zero, for a shift of 0 to 31.
constexpr std::int32_t rounding_shift(std::int32_t value, int shift) {
  if (shift == 0) return value;
  return static_cast<std::int32_t>((std::int64_t{value} + (std::int64_t{1} << (shift - 1)) - (value < 0 ? 1 : 0)) >>
                                   shift);
}

/// R(value, factor): the one way in which a 32-bit integer changes its scale.
constexpr std::int32_t rescale(std::int32_t value, Multiplier factor) {
  if (factor.exponent > 0) value = saturate(value * (std::int64_t{1} << factor.exponent));
  value = factor.is_power_of_two() ? rounded_half(value) : doubling_high_product(value, factor.mantissa);
  return factor.exponent > 0 ? value : rounding_shift(value, -factor.exponent);
}

/// The same for the 64-bit sums of int16 x int8: a 16-bit mantissa and one rounding. Sums saturate at 48 bits.
constexpr std::int32_t rescale_wide(std::int64_t sum, Multiplier factor) {
  constexpr std::int64_t kLimit = std::int64_t{1} << 47;
  const std::int64_t mantissa = factor.mantissa < 0x7FFF0000 ? (factor.mantissa + (1 << 15)) >> 16 : 0x7FFF;
  const std::int64_t bounded = sum < -kLimit ? -kLimit : sum >= kLimit ? kLimit - 1 : sum;
  const std::int64_t scaled = factor.is_power_of_two() ? bounded * (1 << 14) : bounded * mantissa;
  const int shift = factor.exponent < 15 ? 15 - factor.exponent : 0;
  return saturate(shift == 0 ? scaled : (scaled + (std::int64_t{1} << (shift - 1))) >> shift);
}

/// R for a 64-bit sum. Only one that has outgrown 32 bits takes the shorter mantissa of rescale_wide.
constexpr std::int32_t rescale_any(std::int64_t sum, Multiplier factor) {
  return sum == saturate(sum) ? rescale(static_cast<std::int32_t>(sum), factor) : rescale_wide(sum, factor);
}

/// sum / count with ties rounded away from zero.
constexpr std::int32_t rounding_divide(std::int32_t sum, std::int32_t count) {
  return (sum < 0 ? sum - count / 2 : sum + count / 2) / count;
}

/// a * one real factor + b * another, held in 64 bits so that it is rounded only once.
struct WeightedSum {
  std::int32_t lifts[2] = {};    ///< each input is shifted left by this, and must then be within +-2^30
  std::int32_t weights[2] = {};  ///< within +-2^30
  std::int32_t shift = 2;        ///< the total's fractional bits, 2 to 62

  constexpr std::int64_t total(std::int32_t a, std::int32_t b) const {
    return a * (std::int64_t{1} << lifts[0]) * weights[0] + b * (std::int64_t{1} << lifts[1]) * weights[1];
  }
  /// Ties go away from zero.
  constexpr std::int32_t rounded(std::int64_t total) const {
    return saturate((total + (std::int64_t{1} << (shift - 1)) - (total < 0 ? 1 : 0)) >> shift);
  }
};

/// The last step of every operator: the activation's bounds, and for integers the zero point.
struct OutputStage {
  float lower = 0;
  float upper = 0;
  std::int32_t zero_point = 0;
  std::int32_t min = 0;  ///< as stored, so with the zero point
  std::int32_t max = 0;

  /// NaN stays NaN.
  constexpr float finish(float value) const { return value < lower ? lower : value > upper ? upper : value; }
  constexpr std::int32_t finish(std::int32_t value) const {
    return value < min - zero_point ? min : value > max - zero_point ? max : value + zero_point;
  }
};

/// round(value / scale) + zero_point within the stage's bounds, by default with ties away from zero. NaN gives the zero
/// point.
inline std::int32_t quantize(float value, float scale, const OutputStage& stage, bool ties_to_even = false) {
  constexpr float kBeyondAnyType = 1 << 20;
  const float steps = std::isnan(value) ? 0 : std::clamp(value / scale, -kBeyondAnyType, kBeyondAnyType);
  const float nearest = std::round(steps);
  const auto whole = static_cast<std::int32_t>(nearest);
  const bool goes_back = ties_to_even && whole % 2 != 0 && std::fabs(nearest - steps) == 0.5F;
  return stage.finish(!goes_back ? whole : whole < 0 ? whole + 1 : whole - 1);
}

}  // namespace trefoil

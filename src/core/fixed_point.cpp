#include "core/fixed_point.h"

#include <algorithm>
#include <cmath>

namespace trefoil {

Multiplier Multiplier::from(double factor) {
  constexpr double kCap = 1 << 30;
  if (factor == 0 || std::isnan(factor)) return {};
  int exponent = 0;
  // This rounds as llround does, as the number is positive and the half loses no bit of it that matters. A model has
  // thousands of multipliers, and the library's calls would slow its start.
  const double scaled = std::frexp(std::min(std::fabs(factor), kCap), &exponent) * 0x1p31;
  auto mantissa = static_cast<std::int64_t>(scaled + 0.5);  // NOLINT(bugprone-incorrect-roundings)
  if (mantissa > INT32_MAX) {
    mantissa /= 2;
    ++exponent;
  }
  if (exponent < -31) return {};
  return {static_cast<std::int32_t>(factor < 0 ? -mantissa : mantissa), exponent};
}

}  // namespace trefoil

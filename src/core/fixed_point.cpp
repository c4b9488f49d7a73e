#include "core/fixed_point.h"

#include <algorithm>
#include <cmath>

namespace trefoil {

Multiplier Multiplier::from(double factor) {
  constexpr double kCap = 1 << 30;
  if (factor == 0 || std::isnan(factor)) return {};
  int exponent = 0;
  auto mantissa = std::llround(std::ldexp(std::frexp(std::min(std::fabs(factor), kCap), &exponent), 31));
  if (mantissa > INT32_MAX) {
    mantissa /= 2;
    ++exponent;
  }
  if (exponent < -31) return {};
  return {static_cast<std::int32_t>(factor < 0 ? -mantissa : mantissa), exponent};
}

}  // namespace trefoil

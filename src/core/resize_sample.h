#pragma once

#include <cstdint>

namespace trefoil {

inline constexpr int kResizeFractionBits = 14;

/// Where an output row or column comes from: `low`, moved towards `high` by a fraction. Nearest uses only `low`,
/// and Area all from `low` to `high`.
struct ResizeSample {
  std::int32_t low;
  std::int32_t high;
  float fraction;
  std::int32_t fixed_fraction;
};

}  // namespace trefoil

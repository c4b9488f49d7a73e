// A transposed convolution of stride s is s * s ordinary ones. Each writes every s-th pixel of every s-th row, and
// uses only the taps that can reach those, so that no zero is ever multiplied. An ordinary convolution is one phase.
#pragma once

#include <vector>

#include "core/types.h"
#include "ops/plans.h"

namespace trefoil::cpu {

struct AxisPhase {
  WindowAxis window;
  std::int32_t first_output = 0;
  std::int32_t output_step = 1;
  /// Tap i of `window` is tap first_tap + i * tap_step of the filter. One past the filter's end has zero weights.
  std::int32_t first_tap = 0;
  std::int32_t tap_step = 1;
};

/// Their number and taps depend only on the filter and the stride. Some may have no outputs.
inline std::vector<AxisPhase> phases_of(const WindowAxis& axis, bool transposed) {
  if (!transposed) return {{axis}};
  std::vector<AxisPhase> phases;
  for (std::int32_t lowest_tap = 0; lowest_tap < axis.stride; ++lowest_tap) {
    const std::int32_t first = ((lowest_tap - axis.padding) % axis.stride + axis.stride) % axis.stride;
    const std::int32_t taps = std::max(divide_up(axis.size - lowest_tap, axis.stride), 1);
    WindowAxis window;
    window.input = lowest_tap < axis.size ? axis.input : 0;
    window.output = std::max(divide_up(axis.output - first, axis.stride), 0);
    window.size = taps;
    window.padding = taps - 1 - (first + axis.padding - lowest_tap) / axis.stride;
    phases.push_back({window, first, axis.stride, lowest_tap + (taps - 1) * axis.stride, -axis.stride});
  }
  return phases;
}

}  // namespace trefoil::cpu

#pragma once

#include <cmath>

#include "ops/general_plans.h"

namespace trefoil::reference::typed {

// The rounding error of a large mean would pass for a deviation, and the division would then magnify it. So the mean is
// measured from the row's first element, which makes it no larger than the spread. The variance takes a pass of its
// own, because E[x^2] - E[x]^2 cancels in the same way.
template <class T>
void normalize_row(const NormalizePlan& plan, const T* input, const T* scale, const T* shift, T* output) {
  const auto length = static_cast<float>(plan.length);
  const float origin = plan.centres ? static_cast<float>(input[0]) : 0;
  float sum = 0;
  for (std::int32_t i = 0; plan.centres && i < plan.length; ++i) sum += static_cast<float>(input[i]) - origin;
  const float mean = sum / length;
  const auto deviation = [&](std::int32_t i) { return static_cast<float>(input[i]) - origin - mean; };

  float squares = 0;
  for (std::int32_t i = 0; i < plan.length; ++i) squares += deviation(i) * deviation(i);
  const float factor = 1 / std::sqrt(squares / length + plan.epsilon);

  for (std::int32_t i = 0; i < plan.length; ++i) {
    float result = deviation(i) * factor;
    if (plan.has_scale) result *= static_cast<float>(scale[i]);
    if (plan.has_shift) result += static_cast<float>(shift[i]);
    output[i] = static_cast<T>(result);
  }
}

template <class T>
void normalize(const NormalizePlan& plan, const T* input, const T* scale, const T* shift, T* output) {
  for (std::int32_t row = 0; row < plan.rows; ++row) {
    normalize_row(plan, input + row * plan.length, scale, shift, output + row * plan.length);
  }
}

}  // namespace trefoil::reference::typed

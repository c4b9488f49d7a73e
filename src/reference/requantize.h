#pragma once

#include <algorithm>
#include <limits>

#include "ops/recurrent_plans.h"

namespace trefoil::reference::typed {

template <class In, class Out>
void requantize(const RequantizePlan& plan, const In* input, Out* output) {
  using Limits = std::numeric_limits<Out>;
  for (std::int32_t i = 0; i < plan.count; ++i) {
    const std::int64_t steps = rescale(input[i] - plan.input_zero_point, plan.factor);
    output[i] =
        static_cast<Out>(std::clamp<std::int64_t>(steps + plan.output_zero_point, Limits::min(), Limits::max()));
  }
}

}  // namespace trefoil::reference::typed

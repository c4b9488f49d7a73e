#pragma once

#include "ops/recurrent_plans.h"
#include "reference/dot.h"
#include "reference/gate_functions.h"

namespace trefoil::reference::typed {

/// For float and std::int8_t. The next state may be the current one.
template <class T>
void svdf(const SvdfPlan& plan, const T* input, const T* feature_weights, const MemoryOf<T>* time_weights,
          const SumOf<T>* bias, const MemoryOf<T>* state, T* output, MemoryOf<T>* next_state) {
  for (std::int32_t row = 0; row < plan.batch; ++row, input += plan.depth) {
    for (std::int32_t unit = 0; unit < plan.units; ++unit) {
      SumOf<T> sum = bias != nullptr ? bias[unit] : 0;
      for (std::int32_t filter = unit * plan.rank; filter < (unit + 1) * plan.rank; ++filter) {
        SumOf<T> feature = dot(0, feature_weights + filter * plan.depth, input, plan.depth, plan.input_zero_point);
        if constexpr (std::is_integral_v<T>) feature = saturate16(rescale(feature, plan.feature_factor));
        for (std::int32_t age = 1; age < plan.memory; ++age) next_state[age - 1] = state[age];
        next_state[plan.memory - 1] = static_cast<MemoryOf<T>>(feature);
        sum = dot(sum, time_weights + filter * plan.memory, next_state, plan.memory);
        state += plan.memory;
        next_state += plan.memory;
      }
      if constexpr (std::is_integral_v<T>) sum = rescale(sum, plan.factor);
      *output++ = static_cast<T>(plan.stage.finish(sum));
    }
  }
}

}  // namespace trefoil::reference::typed

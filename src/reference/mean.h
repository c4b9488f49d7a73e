#pragma once

#include <type_traits>

#include "reference/reference.h"

namespace trefoil::reference::typed {

template <class T>
T real_mean(const MeanPlan& plan, const T* first) {
  float sum = 0;
  plan.reduced.for_each(
      [&](std::int32_t /*index*/, const Loop::Offsets& at) { sum += static_cast<float>(first[at[0]]); });
  return static_cast<T>(plan.is_sum ? sum : sum / static_cast<float>(plan.reduced.count()));
}

template <class T>
T quantized_mean(const MeanPlan& plan, const T* first) {
  std::int64_t sum = 0;
  plan.reduced.for_each(
      [&](std::int32_t /*index*/, const Loop::Offsets& at) { sum += first[at[0]] - plan.input.zero_point; });
  return static_cast<T>(plan.stage.finish(rescale(static_cast<std::int32_t>(sum >> plan.sum_shift), plan.factor)));
}

template <class T>
void mean(const MeanPlan& plan, const T* input, T* output) {
  plan.kept.for_each([&](std::int32_t index, const Loop::Offsets& at) {
    if constexpr (std::is_integral_v<T>) {
      output[index] = quantized_mean(plan, input + at[0]);
    } else {
      output[index] = real_mean(plan, input + at[0]);
    }
  });
}

}  // namespace trefoil::reference::typed

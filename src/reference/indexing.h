#pragma once

#include <algorithm>
#include <cstring>

#include "reference/formula.h"

namespace trefoil::reference::typed {

constexpr std::int64_t from_start(std::int64_t index, std::int32_t length) {
  return index < 0 ? index + length : index;
}

template <class Index>
void gather(const GatherPlan& plan, const void* input, const Index* indices, void* output) {
  const auto* from = static_cast<const std::uint8_t*>(input);
  auto* to = static_cast<std::uint8_t*>(output);
  for (std::int32_t outer = 0; outer < plan.outer; ++outer, from += plan.length * plan.row_bytes) {
    for (std::int32_t i = 0; i < plan.count; ++i, to += plan.row_bytes) {
      const std::int64_t row = std::clamp<std::int64_t>(from_start(indices[i], plan.length), 0, plan.length - 1);
      std::memcpy(to, from + row * plan.row_bytes, plan.row_bytes);
    }
  }
}

template <class T, class Index>
void scatter(const ScatterPlan& plan, const T* input, const Index* indices, const T* updates, T* output) {
  std::copy_n(input, plan.length * plan.inner, output);
  for (std::int32_t i = 0; i < plan.count; ++i, updates += plan.inner) {
    const std::int64_t row = from_start(indices[i], plan.length);
    if (row < 0 || row >= plan.length) continue;
    T* to = output + row * plan.inner;
    for (std::int32_t k = 0; k < plan.inner; ++k) {
      const auto update = static_cast<NumberOf<T>>(updates[k]);
      to[k] = static_cast<T>(plan.replaces ? update : evaluated(plan.formula, static_cast<NumberOf<T>>(to[k]), update));
    }
  }
}

}  // namespace trefoil::reference::typed

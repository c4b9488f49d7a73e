#pragma once

#include <algorithm>
#include <cstring>

#include "reference/formula.h"

namespace trefoil::reference::typed {

/// The first index that the plan does not accept, or null.
template <class Index>
const Index* find_bad_index(const GatherPlan& plan, const Index* indices) {
  const std::int32_t least = least_index(plan.range, plan.length);
  for (std::int32_t i = 0; i < plan.count; ++i) {
    if (indices[i] < least || indices[i] >= plan.length) return indices + i;
  }
  return nullptr;
}

/// Reporting a bad index is up to the caller. The clamp only keeps every read inside the input.
template <class Index>
void gather(const GatherPlan& plan, const void* input, const Index* indices, void* output) {
  const auto* from = static_cast<const std::uint8_t*>(input);
  auto* to = static_cast<std::uint8_t*>(output);
  for (std::int32_t outer = 0; outer < plan.outer; ++outer, from += plan.length * plan.row_bytes) {
    for (std::int32_t i = 0; i < plan.count; ++i, to += plan.row_bytes) {
      const Index row = std::clamp<Index>(indices[i] < 0 ? indices[i] + plan.length : indices[i], 0, plan.length - 1);
      // Not memcpy: newlib's makes unaligned accesses, which fault in some RAM.
      std::memmove(to, from + row * plan.row_bytes, plan.row_bytes);
    }
  }
}

template <class T>
void scatter(const ScatterPlan& plan, const T* input, const std::int32_t* rows, const T* updates, T* output) {
  std::copy_n(input, plan.length * plan.inner, output);
  for (std::int32_t i = 0; i < plan.count; ++i, updates += plan.inner) {
    T* to = output + rows[i] * plan.inner;
    for (std::int32_t k = 0; k < plan.inner; ++k) {
      const auto update = static_cast<NumberOf<T>>(updates[k]);
      to[k] = static_cast<T>(plan.replaces ? update : evaluated(plan.formula, static_cast<NumberOf<T>>(to[k]), update));
    }
  }
}

}  // namespace trefoil::reference::typed

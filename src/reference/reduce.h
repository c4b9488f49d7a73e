#pragma once

#include "reference/formula.h"

namespace trefoil::reference::typed {

template <class T>
void reduce(const ReducePlan& plan, const T* input, T* output) {
  plan.kept.for_each([&](std::int32_t index, const Loop::Offsets& start) {
    NumberOf<T> total = 0;
    plan.reduced.for_each([&](std::int32_t term, const Loop::Offsets& at) {
      const auto x = static_cast<NumberOf<T>>(input[start[0] + at[0]]);
      total = term == 0 ? x : evaluated(plan.formula, total, x);
    });
    output[index] = static_cast<T>(total);
  });
}

/// Whether element i of a line comes before element j. No two are ever level.
template <class T>
bool ranks_before(const RankPlan& plan, const T* line, std::int32_t i, std::int32_t j) {
  const auto a = static_cast<NumberOf<T>>(line[i * plan.inner]);
  const auto b = static_cast<NumberOf<T>>(line[j * plan.inner]);
  if (a < b || b < a) return (b < a) == plan.greatest;
  if constexpr (!std::is_integral_v<T>) {
    if (std::isnan(a) != std::isnan(b)) return std::isnan(a);
  }
  return plan.last_wins_ties ? i > j : i < j;
}

/// A pass over the line for each place, which needs no scratch memory.
template <class T>
void rank(const RankPlan& plan, const T* input, std::int32_t* output) {
  for (std::int32_t outer = 0; outer < plan.outer; ++outer) {
    for (std::int32_t inner = 0; inner < plan.inner; ++inner) {
      const T* line = input + outer * plan.length * plan.inner + inner;
      for (std::int32_t place = 0, previous = -1; place < plan.count; ++place) {
        std::int32_t best = -1;
        for (std::int32_t i = 0; i < plan.length; ++i) {
          if (best >= 0 && !ranks_before(plan, line, i, best)) continue;
          if (previous < 0 || ranks_before(plan, line, previous, i)) best = i;
        }
        output[(outer * plan.count + place) * plan.inner + inner] = previous = best;
      }
    }
  }
}

}  // namespace trefoil::reference::typed

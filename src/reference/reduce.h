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

template <class T>
void cumulative_sum(const CumulativeSumPlan& plan, const T* input, T* output) {
  for (std::int32_t outer = 0; outer < plan.outer; ++outer) {
    for (std::int32_t inner = 0; inner < plan.inner; ++inner) {
      NumberOf<T> total = 0;
      for (std::int32_t i = 0; i < plan.length; ++i) {
        const std::int32_t at = (outer * plan.length + (plan.backwards ? plan.length - 1 - i : i)) * plan.inner + inner;
        const NumberOf<T> before = total;
        total = evaluated(Formula::Add, total, static_cast<NumberOf<T>>(input[at]));
        output[at] = static_cast<T>(plan.is_exclusive ? before : total);
      }
    }
  }
}

/// Whether element i of a line comes before element j. No two are ever level.
template <class T>
bool ranks_before(const TopKPlan& plan, const T* line, std::int32_t i, std::int32_t j) {
  const auto a = static_cast<NumberOf<T>>(line[i * plan.inner]);
  const auto b = static_cast<NumberOf<T>>(line[j * plan.inner]);
  if (a < b || b < a) return (b < a) == plan.greatest;
  if constexpr (!std::is_integral_v<T>) {
    if (std::isnan(a) != std::isnan(b)) return std::isnan(a);
  }
  return plan.last_wins_ties ? i > j : i < j;
}

/// Puts `element` in the free place `hole` of a heap whose root ranks last. The heap's entries are positions in the
/// line, and lie `plan.inner` apart.
template <class T>
void sift_down(const TopKPlan& plan, const T* line, std::int32_t* heap, std::int32_t size, std::int32_t hole,
               std::int32_t element) {
  const auto at = [&](std::int32_t place) -> std::int32_t& { return heap[place * plan.inner]; };
  for (std::int32_t child = 2 * hole + 1; child < size; hole = child, child = 2 * hole + 1) {
    if (child + 1 < size && ranks_before(plan, line, at(child), at(child + 1))) ++child;
    if (ranks_before(plan, line, at(child), element)) break;
    at(hole) = at(child);
  }
  at(hole) = element;
}

/// A partial heapsort, in length x log(count) steps. The heap of the best elements so far lives in the output, so no
/// scratch memory is needed. std::partial_sort would need the positions of the whole line.
template <class T>
void top_k(const TopKPlan& plan, const T* input, std::int32_t* output) {
  for (std::int32_t outer = 0; outer < plan.outer; ++outer) {
    for (std::int32_t inner = 0; inner < plan.inner; ++inner) {
      const T* line = input + outer * plan.length * plan.inner + inner;
      std::int32_t* heap = output + outer * plan.count * plan.inner + inner;
      for (std::int32_t i = plan.count - 1; i >= 0; --i) sift_down(plan, line, heap, plan.count, i, i);
      for (std::int32_t i = plan.count; i < plan.length; ++i) {
        if (ranks_before(plan, line, i, heap[0])) sift_down(plan, line, heap, plan.count, 0, i);
      }
      for (std::int32_t size = plan.count - 1; size > 0; --size) {
        const std::int32_t displaced = heap[size * plan.inner];
        heap[size * plan.inner] = heap[0];
        sift_down(plan, line, heap, size, 0, displaced);
      }
    }
  }
}

}  // namespace trefoil::reference::typed

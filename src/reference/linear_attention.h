#pragma once

#include "ops/transformer_plans.h"

namespace trefoil::reference::typed {

/// The columns of a state do not affect each other, so it takes them one at a time.
template <class T>
void linear_attention(const LinearAttentionPlan& plan, const T* queries, const T* keys, const T* values,
                      const T* decays, const T* state, const T* rates, T* output, T* next_state) {
  const std::int32_t rows = plan.key_depth, width = plan.value_depth;
  const std::int32_t readers = plan.output_heads() / plan.heads;
  for (std::int32_t i = 0; i < plan.batch * plan.heads * rows * width; ++i) next_state[i] = state[i];
  for (std::int32_t token = 0; token < plan.batch * plan.tokens; ++token) {
    for (std::int32_t head = 0; head < plan.heads; ++head) {
      const std::int32_t at = token * plan.heads + head;
      const T* key = keys + (token * plan.key_heads + plan.head_for(head, plan.heads, plan.key_heads)) * rows;
      for (std::int32_t x = 0; x < width; ++x) {
        T* column = next_state + (token / plan.tokens * plan.heads + head) * rows * width + x;
        const auto read = [&](const T* by) {
          T sum = 0;
          for (std::int32_t y = 0; y < rows; ++y) sum += by[y] * column[y * width];
          return sum;
        };
        for (std::int32_t y = 0; y < rows && plan.decays > 0; ++y) {
          column[y * width] *= decays[at * plan.decays + y % plan.decays];
        }
        const T value = values[at * width + x];
        const T change = plan.has_delta_rule ? rates[at] * (value - read(key)) : value;
        for (std::int32_t y = 0; y < rows; ++y) column[y * width] += key[y] * change;
        for (std::int32_t reader = head * readers; reader < (head + 1) * readers; ++reader) {
          const std::int32_t query = plan.head_for(reader, plan.output_heads(), plan.query_heads);
          output[(token * plan.output_heads() + reader) * width + x] =
              plan.scale * read(queries + (token * plan.query_heads + query) * rows);
        }
      }
    }
  }
}

}  // namespace trefoil::reference::typed

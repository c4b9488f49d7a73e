#pragma once

#include <cfloat>
#include <cmath>

#include "ops/transformer_plans.h"

namespace trefoil::reference::typed {

/// Of two weights in a byte, the first is in the low bits.
inline std::int32_t stored_weight(const std::uint8_t* row, std::int32_t bits, std::int32_t index) {
  return bits == 8 ? row[index] : row[index / 2] >> (index % 2 * 4) & 15;
}

/// It never quantises the input.
template <class T>
void low_bit_dense(const LowBitDensePlan& plan, const T* input, const std::uint8_t* weights, const T* scales,
                   const std::uint8_t* zero_points, const T* bias, T* output) {
  for (std::int32_t row = 0; row < plan.rows; ++row, input += plan.depth) {
    for (std::int32_t channel = 0; channel < plan.outputs; ++channel) {
      T sum = plan.has_bias ? bias[channel] : 0;
      for (std::int32_t i = 0; i < plan.depth; ++i) {
        const std::int32_t block = channel * plan.blocks() + i / plan.block_size;
        const std::int32_t zero_point = plan.has_zero_points ? zero_points[block] : plan.default_zero_point();
        const std::int32_t level = stored_weight(weights + channel * plan.row_bytes, plan.bits, i) - zero_point;
        sum += input[i] * (static_cast<T>(level) * scales[block]);
      }
      *output++ = plan.stage.finish(sum);
    }
  }
}

// Each score is computed twice, which saves storing them.
template <class T>
void attend(const AttentionPlan& plan, std::int32_t token, const T* query, const T* keys, const T* values,
            const T* mask, T* output) {
  const auto score = [&](std::int32_t key) {
    if (plan.has_mask && mask[key] <= AttentionPlan::kHidingMask) return mask[key];
    T sum = 0;
    for (std::int32_t i = 0; i < plan.depth; ++i) sum += query[i] * keys[key * plan.key_strides[2] + i];
    sum *= plan.scale;
    if (plan.soft_cap > 0) sum = plan.soft_cap * std::tanh(sum / plan.soft_cap);
    return plan.has_mask ? sum + mask[key] : sum;
  };
  T largest = -FLT_MAX;
  for (std::int32_t key = plan.first_key(token); key < plan.end_key(token); ++key) {
    largest = std::fmax(largest, score(key));
  }

  T total = 0;
  for (std::int32_t i = 0; i < plan.value_depth; ++i) output[i] = 0;
  for (std::int32_t key = plan.first_key(token); key < plan.end_key(token); ++key) {
    const T weight = std::exp(score(key) - largest);
    total += weight;
    for (std::int32_t i = 0; i < plan.value_depth; ++i) output[i] += weight * values[key * plan.value_strides[2] + i];
  }
  const bool is_zero = plan.zeroes_hidden_rows && !(total > 0);
  for (std::int32_t i = 0; i < plan.value_depth; ++i) output[i] = is_zero ? 0 : output[i] / total;
}

template <class T>
void attention(const AttentionPlan& plan, const T* query, const T* key, const T* value, const T* mask, T* output) {
  for (std::int32_t batch = 0; batch < plan.batches; ++batch) {
    for (std::int32_t head = 0; head < plan.heads; ++head) {
      for (std::int32_t token = 0; token < plan.queries; ++token) {
        attend(plan, token, query + AttentionPlan::offset(plan.query_strides, batch, head, token),
               key + AttentionPlan::offset(plan.key_strides, batch, head / plan.group, 0),
               value + AttentionPlan::offset(plan.value_strides, batch, head / plan.group, 0),
               mask + AttentionPlan::offset(plan.mask_strides, batch, head, token),
               output + AttentionPlan::offset(plan.output_strides, batch, head, token));
      }
    }
  }
}

template <class T>
void rotary(const RotaryPlan& plan, const T* input, const T* cosines, const T* sines, T* output) {
  for (std::int32_t row = 0; row < plan.rows(); ++row, input += plan.depth, output += plan.depth) {
    for (std::int32_t pair = 0; pair < plan.pairs; ++pair) {
      const std::int32_t first = plan.is_interleaved ? 2 * pair : pair;
      const std::int32_t second = first + (plan.is_interleaved ? 1 : plan.pairs);
      const std::int32_t angle = plan.table_offset(row) + pair;
      const std::int32_t other = angle + plan.second_angles;
      output[first] = input[first] * cosines[angle] - input[second] * sines[angle];
      output[second] = input[second] * cosines[other] + input[first] * sines[other];
    }
    for (std::int32_t i = 2 * plan.pairs; i < plan.depth; ++i) output[i] = input[i];
  }
}

}  // namespace trefoil::reference::typed

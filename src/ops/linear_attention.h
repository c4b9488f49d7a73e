// Linear attention, which hybrid language models such as Qwen3.5 use in most of their layers. In place of a cache that
// grows, each head has a state S of a fixed size, {key depth, value depth}. For each token in turn:
//
//     S = decay * S
//     S = S + outer(key, change)
//     output = scale * query S
//
// The change is the token's value. Under the *delta rule* it is instead rate * (value - key S), which moves what the
// state holds for that key towards the value (Yang et al., "Gated Delta Networks", 2024).
#pragma once

#include "ops/ops.h"

namespace trefoil {

/// It has the tensors of ops::LinearAttention. The next state may be the current one.
struct LinearAttentionPlan {
  enum Input : std::uint8_t { kQuery, kKey, kValue, kDecay, kState, kRate };

  constexpr std::int32_t output_heads() const { return query_heads > heads ? query_heads : heads; }
  /// Of the `count` heads that a tensor has, the one that goes with one of `among`. The more numerous share the others.
  static constexpr std::int32_t head_for(std::int32_t head, std::int32_t among, std::int32_t count) {
    return head / (among / count);
  }

  std::int32_t batch = 1;
  std::int32_t tokens = 1;
  std::int32_t heads = 1;  ///< of the values and the state
  std::int32_t query_heads = 1;
  std::int32_t key_heads = 1;
  std::int32_t key_depth = 1;
  std::int32_t value_depth = 1;
  std::int32_t decays = 0;  ///< for each head: none, one, or one for each row of its state
  bool has_delta_rule = false;
  float scale = 1;

  TREFOIL_FIELDS(batch, tokens, heads, query_heads, key_heads, key_depth, value_depth, decays, has_delta_rule, scale)
};

namespace ops {

/// (query, key, value, decay, state, rate) -> (output, next state), all F32. The state is {batch, heads, key depth,
/// value depth}, and the others are {batch, tokens, heads, depth}. The decay may be null, and its depth is 1 or the
/// key's. A rate has a depth of 1, and brings in the delta rule. The key may have fewer heads than the state, and the
/// query fewer or more.
struct LinearAttention {
  float scale = 1;
};

Status infer(const LinearAttention& op, Inputs inputs, Span<TensorInfo> outputs);
LinearAttentionPlan lower(const LinearAttention& op, Inputs inputs, const TensorInfo& output);

}  // namespace ops
}  // namespace trefoil

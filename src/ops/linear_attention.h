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
#include "ops/transformer_plans.h"

namespace trefoil::ops {

/// (query, key, value, decay, state, rate) -> (output, next state), all F32. The state is {batch, heads, key depth,
/// value depth}, and the others are {batch, tokens, heads, depth}. The decay may be null, and its depth is 1 or the
/// key's. A rate has a depth of 1, and brings in the delta rule. The key may have fewer heads than the state, and the
/// query fewer or more.
struct LinearAttention {
  float scale = 1;
};

Status infer(const LinearAttention& op, Inputs inputs, Span<TensorInfo> outputs);
LinearAttentionPlan lower(const LinearAttention& op, Inputs inputs, const TensorInfo& output);

}  // namespace trefoil::ops

// The layers of transformers that have kernels of their own. compound_ops.h documents their public forms.
#pragma once

#include "ops/ops.h"
#include "ops/transformer_plans.h"

namespace trefoil::ops {

/// (input, weights, scales, zero points, bias) -> output, as op::LowBitFullyConnected.
struct LowBitFullyConnected {
  std::int32_t bits = 4;
  std::int32_t block_size = 32;
  InputPrecision precision = InputPrecision::Float;
  Activation activation = {};  ///< a clamp
};

/// (query, key, value, mask) -> output, as op::Attention. The first three may be strided on all axes but the last.
/// The key and the value may both be F16, and all else is F32.
struct Attention {
  float scale = 1;
  bool is_causal = false;
  std::int32_t window = 0;
  float soft_cap = 0;
  /// Whether a query whose weights are NaN, as when all its keys are hidden, gives zeros instead.
  bool zeroes_hidden_rows = true;
  /// For the query, the key and the value: it is {batch, tokens, heads, depth}, as a projection writes it. The output
  /// follows the query.
  bool has_tokens_first[3] = {};
};

/// (input of rank 4, cosines, sines) -> output, as op::RotaryEmbedding. The tables have rank 4 too.
struct RotaryEmbedding {
  bool is_interleaved = false;
  /// The tables have an angle for each element and not for each pair, as PyTorch's models write them.
  bool has_angle_per_element = false;
};

Status infer(const LowBitFullyConnected& op, Inputs inputs, TensorInfo& output);
Status infer(const Attention& op, Inputs inputs, TensorInfo& output);
Status infer(const RotaryEmbedding& op, Inputs inputs, TensorInfo& output);
LowBitDensePlan lower(const LowBitFullyConnected& op, Inputs inputs, const TensorInfo& output);
AttentionPlan lower(const Attention& op, Inputs inputs, const TensorInfo& output);
RotaryPlan lower(const RotaryEmbedding& op, Inputs inputs, const TensorInfo& output);

}  // namespace trefoil::ops

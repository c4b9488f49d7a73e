// The primitives behind ops/transformer.h and ops/linear_attention.h. Activations are F32, and strides count elements.
#pragma once

#include "ops/plans.h"

namespace trefoil {

/// How far a low-bit layer may round its input.
enum class InputPrecision : std::uint8_t {
  Float,
  Half,  ///< The model computes in 16-bit floats, or says that it may.
  Int8,
  /// The file rounds the whole input with one scale. A scale for each 32 is as accurate with a bit less.
  CoarseInt8,
};

/// Inputs: input {rows, depth}, U8 weights {outputs, row_bytes}, scales {outputs, blocks}, U8 zero points likewise,
/// bias {outputs}.
struct LowBitDensePlan {
  constexpr std::int32_t blocks() const { return (depth - 1) / block_size + 1; }
  constexpr std::int32_t default_zero_point() const { return 1 << (bits - 1); }

  std::int32_t rows = 0;
  std::int32_t depth = 1;
  std::int32_t outputs = 0;
  std::int32_t bits = 4;
  std::int32_t row_bytes = 0;
  std::int32_t block_size = 1;  ///< no more than the depth
  bool has_zero_points = false;
  bool has_bias = false;
  InputPrecision precision = InputPrecision::Float;
  bool constant_weights = false;  ///< and all that comes with them
  OutputStage stage;

  TREFOIL_FIELDS(rows, depth, outputs, bits, row_bytes, block_size, has_zero_points, has_bias, precision,
                 constant_weights, stage)
};

/// Inputs: query, key, value, mask. Each tensor has strides between batches, heads and tokens, and dense rows.
struct AttentionPlan {
  /// A mask of this or less takes the place of the score, so that a hidden key's NaN or infinity does no harm.
  static constexpr float kHidingMask = -1e30F;

  /// The keys that a query sees are from `first_key` up to, and without, `end_key`.
  constexpr std::int32_t end_key(std::int32_t query) const {
    const std::int32_t end = is_causal ? keys - (queries - 1 - query) : keys;
    return end > 0 ? end : 0;
  }
  constexpr std::int32_t first_key(std::int32_t query) const {
    return window > 0 && end_key(query) > window ? end_key(query) - window : 0;
  }
  static constexpr std::int32_t offset(const std::int32_t (&strides)[3], std::int32_t batch, std::int32_t head,
                                       std::int32_t token) {
    return batch * strides[0] + head * strides[1] + token * strides[2];
  }

  std::int32_t batches = 1;
  std::int32_t heads = 1;
  std::int32_t group = 1;  ///< heads that share keys and values
  std::int32_t queries = 0;
  std::int32_t keys = 0;
  std::int32_t depth = 0;
  std::int32_t value_depth = 0;
  std::int32_t query_strides[3] = {};
  std::int32_t key_strides[3] = {};
  std::int32_t value_strides[3] = {};
  std::int32_t mask_strides[3] = {};
  std::int32_t output_strides[3] = {};
  float scale = 1;
  float soft_cap = 0;
  std::int32_t window = 0;
  bool is_causal = false;
  bool has_mask = false;
  bool zeroes_hidden_rows = false;
  DataType cache_type = DataType::F32;  ///< of the keys and the values

  TREFOIL_FIELDS(batches, heads, group, queries, keys, depth, value_depth, query_strides, key_strides, value_strides,
                 mask_strides, output_strides, scale, soft_cap, window, is_causal, has_mask, zeroes_hidden_rows,
                 cache_type)
};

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

/// Inputs: input {extents..., depth}, cosines, sines.
struct RotaryPlan {
  constexpr std::int32_t rows() const { return extents[0] * extents[1] * extents[2]; }
  constexpr std::int32_t table_offset(std::int32_t row) const {
    return row / extents[2] / extents[1] * table_strides[0] + row / extents[2] % extents[1] * table_strides[1] +
           row % extents[2] * table_strides[2];
  }

  std::int32_t extents[3] = {};
  std::int32_t table_strides[3] = {};
  std::int32_t depth = 0;
  std::int32_t pairs = 0;
  std::int32_t second_angles = 0;  ///< where those of each pair's second element start in a table's row
  bool is_interleaved = false;

  TREFOIL_FIELDS(extents, table_strides, depth, pairs, second_angles, is_interleaved)
};

}  // namespace trefoil

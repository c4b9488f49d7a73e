#include "ops/transformer.h"

#include <algorithm>
#include <cmath>

#include "ops/checks.h"

namespace trefoil::ops {
namespace {

Status check_tensor(const char* name, const TensorInfo* info, DataType type, int rank) {
  TREFOIL_TRY(check_input(name, info));
  TREFOIL_TRY(check_type(name, *info, type));
  return check_rank(name, *info, rank);
}

Status check_exact_shape(const char* name, const TensorInfo* info, DataType type, const Shape& shape) {
  TREFOIL_TRY(check_tensor(name, info, type, shape.rank()));
  return info->shape() == shape ? Status() : invalid("wrong shape", name, " is ", info->shape(), "; expected ", shape);
}

// All axes but the last may also be 1.
Status check_rows_broadcast(const char* name, const TensorInfo* info, const Shape& shape) {
  TREFOIL_TRY(check_tensor(name, info, DataType::F32, 4));
  for (int axis = 0; axis < 4; ++axis) {
    if (info->shape()[axis] == shape[axis] || (axis < 3 && info->shape()[axis] == 1)) continue;
    return invalid("wrong shape", name, " is ", info->shape(), "; expected ", shape, ", or 1 on any axis but the last");
  }
  return {};
}

std::int32_t whole_block(const LowBitFullyConnected& op, std::int32_t depth) {
  return op.block_size == 0 ? depth : std::min(op.block_size, depth);
}

Dims heads_first(const Dims& entries, bool has_tokens_first) {
  return has_tokens_first ? Dims{entries[0], entries[2], entries[1], entries[3]} : entries;
}

void copy_leading(const Dims& from, std::int32_t (&to)[3]) { std::copy_n(from.begin(), 3, to); }

}  // namespace

Status infer(const LowBitFullyConnected& op, Inputs inputs, TensorInfo& output) {
  // Kernels pad each block to 32 weights.
  constexpr std::int32_t kLeastBlock = 16;
  if (op.bits != 4 && op.bits != 8)
    return unsupported("unsupported number of bits", "got ", op.bits, "; accepted: 4, 8");
  if (op.block_size != 0 && op.block_size < kLeastBlock) {
    return unsupported("unsupported block size", "got ", op.block_size, "; accepted: 0, or ", kLeastBlock, " or more");
  }
  TREFOIL_TRY(check_input("input", inputs[0]));
  TREFOIL_TRY(check_type("input", *inputs[0], DataType::F32));
  TREFOIL_TRY(check_tensor("weights", inputs[1], DataType::U8, 2));
  Shape shape = inputs[0]->shape();
  const std::int32_t depth = last_extent(shape);
  const std::int32_t outputs = inputs[1]->shape()[0];
  if (shape.rank() == 0 || depth == 0 || inputs[1]->shape()[1] < divide_up(depth, 8 / op.bits)) {
    return invalid("the weights do not fit the input", "input is ", shape, " and weights of ", op.bits, " bits are ",
                   inputs[1]->shape(), " bytes");
  }
  const Shape per_block{outputs, divide_up(depth, whole_block(op, depth))};
  TREFOIL_TRY(check_exact_shape("scales", inputs[2], DataType::F32, per_block));
  if (inputs[3] != nullptr) TREFOIL_TRY(check_exact_shape("zero points", inputs[3], DataType::U8, per_block));
  if (inputs[4] != nullptr) TREFOIL_TRY(check_exact_shape("bias", inputs[4], DataType::F32, {outputs}));
  shape[shape.rank() - 1] = outputs;
  return settle_output(output, shape, DataType::F32);
}

LowBitDensePlan lower(const LowBitFullyConnected& op, Inputs inputs, const TensorInfo& output) {
  LowBitDensePlan plan;
  plan.rows = product(output.shape(), 0, output.shape().rank() - 1);
  plan.depth = last_extent(inputs[0]->shape());
  plan.outputs = inputs[1]->shape()[0];
  plan.bits = op.bits;
  plan.row_bytes = inputs[1]->shape()[1];
  plan.block_size = whole_block(op, plan.depth);
  plan.has_zero_points = inputs[3] != nullptr;
  plan.has_bias = inputs[4] != nullptr;
  plan.precision = op.precision;
  plan.stage = output_stage(output, op.activation);
  plan.constant_weights = std::all_of(inputs.begin() + 1, inputs.end(),
                                      [](const TensorInfo* info) { return info == nullptr || info->is_constant(); });
  return plan;
}

Status infer(const Attention& op, Inputs inputs, TensorInfo& output) {
  if (!std::isfinite(op.scale) || !std::isfinite(op.soft_cap) || op.soft_cap < 0) {
    return invalid("the scale must be finite, and the soft cap too and not negative", "got ", op.scale, " and ",
                   op.soft_cap);
  }
  if (op.window < 0 || (op.window > 0 && !op.is_causal)) {
    return invalid("a window is for causal attention, and is not negative", "got ", op.window);
  }
  TREFOIL_TRY(check_tensor("query", inputs[0], DataType::F32, 4));
  const bool has_halves = inputs[1] != nullptr && inputs[1]->data_type() == DataType::F16;
  TREFOIL_TRY(check_tensor("key", inputs[1], has_halves ? DataType::F16 : DataType::F32, 4));
  TREFOIL_TRY(check_tensor("value", inputs[2], inputs[1]->data_type(), 4));
  const Shape query = heads_first(inputs[0]->shape(), op.has_tokens_first[0]);
  const Shape key = heads_first(inputs[1]->shape(), op.has_tokens_first[1]);
  const Shape value = heads_first(inputs[2]->shape(), op.has_tokens_first[2]);
  if (key[0] != query[0] || key[1] == 0 || query[1] % key[1] != 0 || key[3] != query[3] || key[3] == 0 ||
      value != Shape{key[0], key[1], key[2], value[3]}) {
    return invalid("the query, key and value do not fit each other", "as {batch, heads, tokens, depth} they are ",
                   query, ", ", key, " and ", value);
  }
  if (inputs[3] != nullptr)
    TREFOIL_TRY(check_rows_broadcast("mask", inputs[3], {query[0], query[1], query[2], key[2]}));
  Shape shape = inputs[0]->shape();
  shape[3] = value[3];
  return settle_output(output, shape, DataType::F32);
}

AttentionPlan lower(const Attention& op, Inputs inputs, const TensorInfo& output) {
  const Shape query = heads_first(inputs[0]->shape(), op.has_tokens_first[0]);
  const Shape key = heads_first(inputs[1]->shape(), op.has_tokens_first[1]);
  AttentionPlan plan;
  plan.batches = query[0];
  plan.heads = query[1];
  plan.group = query[1] / key[1];
  plan.queries = query[2];
  plan.keys = key[2];
  plan.depth = query[3];
  plan.value_depth = output.shape()[3];
  copy_leading(heads_first(inputs[0]->strides(), op.has_tokens_first[0]), plan.query_strides);
  copy_leading(heads_first(inputs[1]->strides(), op.has_tokens_first[1]), plan.key_strides);
  copy_leading(heads_first(inputs[2]->strides(), op.has_tokens_first[2]), plan.value_strides);
  copy_leading(heads_first(output.strides(), op.has_tokens_first[0]), plan.output_strides);
  plan.has_mask = inputs[3] != nullptr;
  if (plan.has_mask) copy_leading(broadcast_strides(*inputs[3], 4), plan.mask_strides);
  plan.scale = op.scale;
  plan.soft_cap = op.soft_cap;
  plan.window = op.window;
  plan.is_causal = op.is_causal;
  plan.zeroes_hidden_rows = op.zeroes_hidden_rows || plan.keys == 0;
  plan.cache_type = inputs[1]->data_type();
  return plan;
}

Status infer(const RotaryEmbedding& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_tensor("input", inputs[0], DataType::F32, 4));
  TREFOIL_TRY(check_tensor("cosines", inputs[1], DataType::F32, 4));
  const Shape& shape = inputs[0]->shape();
  const std::int32_t angles = inputs[1]->shape()[3];
  TREFOIL_TRY(check_rows_broadcast("cosines", inputs[1], {shape[0], shape[1], shape[2], angles}));
  TREFOIL_TRY(check_exact_shape("sines", inputs[2], DataType::F32, inputs[1]->shape()));
  const bool fits =
      op.has_angle_per_element ? angles <= shape[3] && angles % 2 == 0 && !op.is_interleaved : angles <= shape[3] / 2;
  if (!fits) return invalid("the angles do not fit the input", "got ", angles, " for ", shape);
  return settle_output(output, shape, DataType::F32);
}

RotaryPlan lower(const RotaryEmbedding& op, Inputs inputs, const TensorInfo& output) {
  RotaryPlan plan;
  copy_leading(output.shape(), plan.extents);
  copy_leading(broadcast_strides(*inputs[1], 4), plan.table_strides);
  plan.depth = output.shape()[3];
  plan.pairs = inputs[1]->shape()[3] / (op.has_angle_per_element ? 2 : 1);
  plan.second_angles = op.has_angle_per_element ? plan.pairs : 0;
  plan.is_interleaved = op.is_interleaved;
  return plan;
}

}  // namespace trefoil::ops

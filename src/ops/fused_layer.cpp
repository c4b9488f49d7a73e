#include "ops/fused_layer.h"

#include "ops/checks.h"

namespace trefoil {

const PostOpPlan* FusedPlan::find(BinaryPlan::Kind kind) const {
  for (const PostOpPlan& post_op : post_ops) {
    if (post_op.step.kind == kind) return &post_op;
  }
  return nullptr;
}

namespace ops {
namespace {

BinaryPlan lower_post_op(const op::Add& op, const TensorInfo& input, const TensorInfo& addend,
                         const TensorInfo& output) {
  const TensorInfo with_all_channels(input.shape(), addend.data_type(), addend.quantization());
  return lower(op, {&input, &with_all_channels}, output);
}

BinaryPlan lower_post_op(const op::PRelu& op, const TensorInfo& input, const TensorInfo& slopes,
                         const TensorInfo& output) {
  return lower(op, {&input, &slopes}, output);
}

/// Calls visit(layer, inputs) as if the weights were of the input's type, where that is F32.
template <class Visit>
auto with_plain_layer(const FusedLayer& op, Inputs inputs, const Visit& visit) {
  const TensorInfo floats = TensorInfo(inputs[1]->shape(), DataType::F32).as_constant(inputs[1]->is_constant());
  const TensorInfo* const operands[] = {inputs[0], inputs[0]->data_type() == DataType::F32 ? &floats : inputs[1],
                                        inputs[2]};
  return std::visit([&](const auto& layer) { return visit(layer, Inputs(operands)); }, op.layer);
}

}  // namespace

Status infer(const FusedLayer& op, Inputs inputs, TensorInfo& output) {
  return with_plain_layer(op, inputs, [&](const auto& layer, Inputs plain) { return infer(layer, plain, output); });
}

FusedPlan lower(const FusedLayer& op, Inputs inputs, const TensorInfo& output) {
  const auto result_after = [&](std::size_t steps) {
    if (steps == op.post_ops.size()) return output;
    return TensorInfo(output.shape(), output.data_type(), op.post_ops[steps].input_quantization);
  };
  FusedPlan plan{with_plain_layer(
      op, inputs, [&](const auto& layer, Inputs plain) { return lower(layer, plain, result_after(0)); })};
  plan.convolution.weight_type = inputs[1]->data_type();
  plan.convolution.weight_quantization = inputs[1]->quantization();
  // Each image has a scale of its own, and so must each row of a dense layer.
  if (plan.is_dynamic() && std::holds_alternative<op::FullyConnected>(op.layer)) {
    plan.convolution.batch = plan.convolution.x.input;
    plan.convolution.x = {};
  }
  for (std::size_t i = 0; i < op.post_ops.size(); ++i) {
    const PostOp& post_op = op.post_ops[i];
    const TensorInfo& operand = *inputs[post_op.operand];
    const BinaryPlan step =
        std::visit([&](const auto& each) { return lower_post_op(each, result_after(i), operand, result_after(i + 1)); },
                   post_op.op);
    plan.post_ops.push_back({step, post_op.operand, last_extent(operand.shape())});
  }
  return plan;
}

}  // namespace ops
}  // namespace trefoil

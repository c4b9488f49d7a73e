#include "ops/chained_convolution.h"

namespace trefoil::ops {

Status infer(const ChainedConvolution& op, Inputs inputs, TensorInfo& output) {
  return std::visit([&](const auto& head) { return infer(head, inputs, output); }, op.head);
}

ChainedPlan lower(const ChainedConvolution& op, Inputs inputs, const TensorInfo& output) {
  const TensorInfo convolved(output.shape(), output.data_type(), op.head_quantization);
  const TensorInfo sum(output.shape(), output.data_type(), op.sum_quantization);
  ChainedPlan plan{std::visit([&](const auto& head) { return lower(head, inputs, convolved); }, op.head)};
  if (inputs[3] != nullptr) plan.add = lower(op.add, {&convolved, inputs[3]}, sum);
  if (inputs[4] != nullptr) plan.prelu = lower(op::PRelu{}, {plan.add ? &sum : &convolved, inputs[4]}, output);
  return plan;
}

}  // namespace trefoil::ops

#include "ops/fused_convolution.h"

namespace trefoil::ops {

Status infer(const FusedConvolution& op, Inputs inputs, TensorInfo& output) {
  return infer(op.convolution, inputs, output);
}

ConvolutionPlan lower(const FusedConvolution& op, Inputs inputs, const TensorInfo& output) {
  ConvolutionPlan plan = lower(op.convolution, inputs, output);
  plan.addend_channels = inputs[3] != nullptr ? inputs[3]->shape()[3] : 0;
  plan.has_slopes = inputs[4] != nullptr;
  plan.constant_weights = plan.constant_weights && (!plan.has_slopes || inputs[4]->is_constant());
  return plan;
}

}  // namespace trefoil::ops

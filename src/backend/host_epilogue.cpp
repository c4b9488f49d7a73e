#include "backend/host_epilogue.h"

#include "core/types.h"

namespace trefoil::host {
namespace {

bool absorb(const PostOpPlan& post_op, ConvolutionPlan& layer) {
  const bool is_depthwise = layer.groups > 1 && layer.group_inputs == 1;
  if (!is_float(layer.input.type) || layer.transposed || is_depthwise) return false;
  // Nothing but the clamp can follow PReLU, and nothing at all the clamp.
  if (layer.has_slopes || layer.stage.lower != Activation{}.lower || layer.stage.upper != Activation{}.upper) {
    return false;
  }
  if (post_op.step.kind == BinaryPlan::Kind::Add && layer.addend_channels == 0) {
    layer.addend_channels = post_op.channels;
    layer.addend_input = post_op.operand;
  } else if (post_op.step.kind == BinaryPlan::Kind::PRelu) {
    layer.has_slopes = true;
    layer.slopes_input = post_op.operand;
  } else {
    return false;
  }
  layer.stage = post_op.step.stage;
  return true;
}

}  // namespace

FusedPlan absorb_post_ops(const FusedPlan& plan) {
  FusedPlan rest{plan.convolution};
  for (const PostOpPlan& post_op : plan.post_ops) {
    if (!rest.post_ops.empty() || !absorb(post_op, rest.convolution)) rest.post_ops.push_back(post_op);
  }
  return rest;
}

}  // namespace trefoil::host

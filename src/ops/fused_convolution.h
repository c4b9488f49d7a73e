#pragma once

#include "ops/ops.h"

namespace trefoil::ops {

/// (input, weights, bias, addend, slopes) -> clamp(PReLU(convolution + addend)), in floats. The last three may be
/// null, and the addend may lack the last channels. Only rewrite passes make it, from nodes that were validated.
struct FusedConvolution {
  op::Convolution convolution;
};

Status infer(const FusedConvolution& op, Inputs inputs, TensorInfo& output);
ConvolutionPlan lower(const FusedConvolution& op, Inputs inputs, const TensorInfo& output);

}  // namespace trefoil::ops

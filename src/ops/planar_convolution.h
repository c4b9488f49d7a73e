// A convolution whose input and output are *planar*: each channel is an image of its own, as in NCHW.
#pragma once

#include "ops/ops.h"

namespace trefoil {

/// Inputs: image, weights, bias. The weights are laid out as for the same layer in NHWC.
struct PlanarPlan {
  ConvolutionPlan convolution;  ///< in F32, and with no post-operations
};

namespace ops {

/// (input, weights, bias). Only a pass for the CPU makes it, from a node of fixed shapes that was validated. The plan
/// has all the sizes, so the input and output may have any shape with the right number of elements.
struct PlanarConvolution {
  PlanarPlan plan;
};

inline Status infer(const PlanarConvolution& /*op*/, Inputs /*inputs*/, TensorInfo& /*output*/) { return {}; }
inline PlanarPlan lower(const PlanarConvolution& op, Inputs /*inputs*/, const TensorInfo& /*output*/) {
  return op.plan;
}

}  // namespace ops
}  // namespace trefoil

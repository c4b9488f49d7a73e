// The post-operations that the convolution kernels of the CPU and of the reference take.
//
// Their epilogue is fixed: add an operand, apply PReLU, clamp. It works on floats, and only in the kernels that are
// matrix products, so it is not for depthwise or transposed layers.
#pragma once

#include "ops/fused_layer.h"

namespace trefoil::host {

/// Moves the first post-operations, as many as that epilogue can do, into the convolution's own plan.
FusedPlan absorb_post_ops(const FusedPlan& plan);

/// Whether it can do them all.
inline bool takes_post_ops(const FusedPlan& plan) { return absorb_post_ops(plan).post_ops.empty(); }

}  // namespace trefoil::host

#pragma once

#include "backend/kernel_table.h"
#include "ops/planar_convolution.h"

namespace trefoil::cpu {

/// Has no reference candidate, and may accept nothing. `prefers_planes` says when it can be relied on.
KernelTable<PlanarPlan> planar_table(Device& device);

/// Whether a layer whose input and output are planar should run on them as they are, and not be transposed to NHWC and
/// back.
bool prefers_planes(Device& device, const ConvolutionPlan& plan);

}  // namespace trefoil::cpu

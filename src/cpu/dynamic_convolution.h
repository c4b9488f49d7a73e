#pragma once

#include "cpu/cpu_device.h"

namespace trefoil::cpu {

/// For plans with an F32 input and 8-bit weights. It has no reference candidate, and may accept nothing.
/// `prefers_integers` says when it can be relied on.
KernelTable<ConvolutionPlan> dynamic_table(Device& device);

/// Whether such a layer should quantise its input, and not run on floats made from its weights.
bool prefers_integers(Device& device, const ConvolutionPlan& plan);

}  // namespace trefoil::cpu

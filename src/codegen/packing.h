// Writes the constants of the tuned int8 kernels, as src/micro/kernels/packing.h lays them out.
#pragma once

#include <vector>

#include "micro/kernels/packing.h"
#include "ops/plans.h"

namespace trefoil::codegen {

/// `bias` may be null.
std::vector<std::int32_t> pack_convolution(const micro::Layout& layout, const ConvolutionPlan& plan,
                                           const std::int8_t* weights, const std::int32_t* bias);
std::vector<std::int32_t> pack_depthwise(const micro::Layout& layout, const ConvolutionPlan& plan,
                                         const std::int8_t* weights, const std::int32_t* bias);

}  // namespace trefoil::codegen

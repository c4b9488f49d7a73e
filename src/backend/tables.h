// The reference's tables in vectors, for any backend that has a heap. Each is empty where the plan needs none.
#pragma once

#include <vector>

#include "reference/reference.h"

namespace trefoil {

std::vector<Multiplier> make_table(const ConvolutionPlan& plan);
std::vector<std::int16_t> make_table(const MapPlan& plan);
std::vector<std::int32_t> make_table(const SoftmaxPlan& plan);
std::vector<ResizeSample> make_table(const ResizePlan& plan);

}  // namespace trefoil

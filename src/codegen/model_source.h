#pragma once

#include "codegen/calls.h"
#include "codegen/compile.h"
#include "codegen/placement.h"

namespace trefoil::codegen {

/// NAME.cpp. Fills in `needs` and `reports`.
Result<std::string> write_source(const LayerList& list, const Segmentation& segmentation, const Placement& placement,
                                 const Options& options, Needs& needs, std::vector<LayerReport>& reports);

}  // namespace trefoil::codegen

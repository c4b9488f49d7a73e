#pragma once

#include "codegen/compile.h"
#include "graph/graph.h"

namespace trefoil::codegen {

/// Roughly how many instructions a layer takes, which shows where the time of a run goes.
std::int64_t estimate_instructions(const graph::Graph& graph, const graph::Node& node, const Target& target,
                                   bool is_tuned);

}  // namespace trefoil::codegen

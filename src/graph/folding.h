// Nodes whose inputs are all constant are computed once, and not in each run.
#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

bool can_fold(const Graph& graph, const Node& node);

/// Makes the node's output a constant.
Status fold(Graph& graph, const Node& node);

}  // namespace trefoil::graph

#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Has element-wise nodes change places with those that only move data, where that helps the passes that follow.
void exchange_nodes(Graph& graph);

}  // namespace trefoil::graph

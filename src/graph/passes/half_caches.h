#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Lets attention layers read keys and values of F16 where they lie.
void read_half_caches(Graph& graph);

}  // namespace trefoil::graph

#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Halves the memory of large float tables that lose nothing as BF16. It fails only if the model's file cannot be read.
Status narrow_tables(Graph& graph);

}  // namespace trefoil::graph

// Passes that make a graph cheaper. None changes an integer result, or removes a value that is an output.
#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Drops nodes that no output needs, then fuses clamps into their producers and padding into convolutions.
void simplify(Graph& graph);

}  // namespace trefoil::graph

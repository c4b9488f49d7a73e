#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Has a convolution read and write planes where that is cheaper on this CPU than the transposes around it.
void keep_planes(Graph& graph, Device& cpu);

}  // namespace trefoil::graph

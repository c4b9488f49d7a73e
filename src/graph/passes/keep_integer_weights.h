#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// For the CPU. Nothing can be fused into a layer after this.
Status keep_integer_weights(Graph& graph, Device& cpu);

}  // namespace trefoil::graph

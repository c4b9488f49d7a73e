#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Replaces the whole layers that TFLite has no operators for by their decompositions.
Status expand_layers(Graph& graph);

}  // namespace trefoil::graph

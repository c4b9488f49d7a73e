#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Only for the CPU. Pools or resizes an image whose channels come first, and stay first, without transposing it there
/// and back.
void batch_planes(Graph& graph);

}  // namespace trefoil::graph

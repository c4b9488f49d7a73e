#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Adds copies so that no output or next state is a constant or lies in the memory of a current state.
/// States can then be updated in any order once the nodes have run, and before the outputs are read.
void isolate_states(Graph& graph);

}  // namespace trefoil::graph

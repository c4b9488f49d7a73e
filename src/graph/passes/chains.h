#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Has any layer with weights, of any type, take over a residual addition and a PReLU that follow it. That pays on a
/// GPU, where each node is a launch. It comes after fuse_epilogues, whose result the CPU runs faster.
void fuse_chains(Graph& graph);

}  // namespace trefoil::graph

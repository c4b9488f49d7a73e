#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Only for the CPU. Makes one node of F32 steps that quantise a tensor and dequantise it again.
void fuse_round_trips(Graph& graph);

}  // namespace trefoil::graph

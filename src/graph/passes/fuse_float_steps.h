#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Only for the CPU. Makes one node of each batch, instance or group norm and each log-softmax in F32.
void fuse_float_steps(Graph& graph);

}  // namespace trefoil::graph

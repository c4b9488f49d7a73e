#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Has float convolutions add their residual and apply PReLU while the sums are still in registers.
/// Only the CPU backend has kernels for the result.
void fuse_epilogues(Graph& graph);

}  // namespace trefoil::graph

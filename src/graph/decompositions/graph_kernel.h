#pragma once

#include "graph/graph.h"

namespace trefoil::decompositions {

/// A small graph as one kernel, on the caller's tensors and workspace. Each output must be a reshape of its result.
/// What follows only from inputs that are marked constant is computed once, by `prepare`.
Result<KernelPointer> graph_kernel(const graph::Graph& graph, Device& device);

}  // namespace trefoil::decompositions

#pragma once

#include <trefoil/network.h>

#include "graph/graph.h"

namespace trefoil::graph {

/// Applies to a graph, as it was imported, every pass that suits the backend, so that a Program can run it.
/// Given the device that it will run on, passes may also weigh the costs of its kernels.
Status prepare(Graph& graph, Backend backend, const NetworkOptions& options, const std::vector<Tie>& ties = {},
               Device* device = nullptr);
/// The same for a model's graph with fixed shapes.
Result<Graph> prepare_graph(Backend backend, const Model& model, const NetworkOptions& options);

}  // namespace trefoil::graph

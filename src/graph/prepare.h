#pragma once

#include <trefoil/network.h>

#include "graph/graph.h"

namespace trefoil::graph {

/// A model's graph after every rewrite pass that suits the backend.
Result<Graph> prepare_graph(Backend backend, const Model& model, const NetworkOptions& options);

}  // namespace trefoil::graph

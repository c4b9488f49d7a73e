// Nodes whose inputs are all constant are computed once, and not in each run.
//
//     weights -> Permute -> FullyConnected      becomes      permuted weights -> FullyConnected
#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Makes the node's output a constant, and says so, if its inputs are constant and the graph's budget can pay for it.
/// Otherwise the node is left to each run, so that no small file can make `validate` slow or large.
Result<bool> try_to_fold(Graph& graph, const Node& node);

/// Runs one operator on the calling thread. An input with no contents was left out.
Result<Memory> evaluate(const Operation& operation, const std::vector<Constant>& inputs, const TensorInfo& output);

}  // namespace trefoil::graph

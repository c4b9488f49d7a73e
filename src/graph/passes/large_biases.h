// An 8-bit layer keeps half of the range of its 32-bit sums for the bias. Converters give a larger bias to a channel
// whose weights have withered, and a sum that is added to it may wrap around.
#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Whether some input would make that happen with the node's constant weights and bias.
bool bias_can_overflow(const Graph& graph, const Node& node);

/// Makes those biases S64, which gives their layers 64-bit sums.
void widen_large_biases(Graph& graph);

}  // namespace trefoil::graph

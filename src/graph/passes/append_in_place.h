// A key-value cache is exported as a concatenation whose output is the next run's input:
//
//     past {1, heads, n, depth} -> Concatenate(., new) -> present {1, heads, n + 1, depth}
//
// Run as it is written, that copies the whole cache for each token. This pass gives `past` and `present` the same
// memory, with room for more: both get the strides of {1, heads, capacity, depth}. What is there then stays where it
// is, and the concatenation writes only the new part. The capacity doubles when it is used up, so a token is copied
// twice on average, however long the text.
//
// The usual readers of a cache take strides. The others get a dense copy.
#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Lists in Graph::appends those of the ties that have this form. The ports must be isolated.
void append_in_place(Graph& graph, const std::vector<Tie>& ties);

/// Gives the reshapes of strided values their strides, or else a dense copy to read.
void pass_strides_on(Graph& graph);

/// Whether the node is such a concatenation.
bool is_append(const Graph& graph, const Node& node);

}  // namespace trefoil::graph

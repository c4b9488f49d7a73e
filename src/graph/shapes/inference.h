#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Gives the outputs of a node, whose examples are already inferred, their symbolic shapes.
///
/// The common operators have a rule here, so that later nodes know which axes are fixed and which are equal. Any other
/// operator needs none: each of its extents becomes a variable, which its `infer` sets when the network is resized.
/// That also checks every rule's answer then, so a wrong rule could cost an import, but not give a wrong result.
void infer_symbolic_shapes(Graph& graph, const Node& node);

/// The extent that two give when they broadcast. It may add a guard to the graph.
Dim broadcast_extent(Graph& graph, Dim a, Dim b);
SymbolicShape broadcast_shape(Graph& graph, const SymbolicShape& a, const SymbolicShape& b);

/// A shape with its -1, if it has one, replaced so that it has as many elements as `from`.
SymbolicShape with_free_axis(Graph& graph, SymbolicShape shape, const SymbolicShape& from);

/// The operation with these values of its Node::sizes.
Operation with_sizes(const Operation& operation, Span<const std::int64_t> sizes);

}  // namespace trefoil::graph

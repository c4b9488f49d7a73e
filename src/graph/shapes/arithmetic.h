// Exporters compute shapes with ordinary nodes on short integer tensors:
//
//     Shape(x) -> Gather(1) -> Unsqueeze -> Concat(., [12, 32]) -> Reshape(x, .)
//
// Half of a transformer's nodes are of this kind. The importer *traces* them: it runs them on Dims, so that they leave
// nothing in the graph but the sizes of the Reshape, {n, 12, 32}.
#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Longer tensors are data, and not arithmetic on shapes.
inline constexpr std::size_t kMostTracedElements = 64;

/// Makes the node's output a literal, if its inputs are literals and constants and it only moves or combines them.
Result<bool> try_to_trace(Graph& graph, const Node& node);

/// The elements of a short tensor that a node needs as its parameters. Those that come from data become variables,
/// which a run reads before it goes on. Their example is `guess`, unless an earlier run has shown them.
Result<std::vector<Dim>> elements_of(Graph& graph, ValueId id, std::int64_t guess);

}  // namespace trefoil::graph

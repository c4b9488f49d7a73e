#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Roughly what one run of a node costs. Doubles, as a hostile model's counts fit no integer.
struct Work {
  double multiply_adds = 0;
  double bytes = 0;  ///< read and written
  double steps = 0;  ///< of the reference's innermost loops
};

Work work_of(const Operation& operation, ops::Inputs inputs, Span<const TensorInfo> outputs);
/// For the graph's example shapes.
Work work_of(const Graph& graph, const Node& node);

}  // namespace trefoil::graph

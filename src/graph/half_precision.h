#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Makes F32 nodes work in `type`, F16 or BF16. Inputs, outputs and what a Lambda or a change of type sees stay F32.
Status use_half_precision(Graph& graph, DataType type);

}  // namespace trefoil::graph

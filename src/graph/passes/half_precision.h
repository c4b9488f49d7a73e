// The two passes that divide a graph between half and float, as float_range.h decides.
#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Makes F32 nodes work in `type`, F16 or BF16, unless they need float's range. Inputs, outputs and what a Lambda or a
/// change of type sees stay F32.
Status use_half_precision(Graph& graph, DataType type);

/// The reverse, for a model that is stored in F16: makes the nodes that need float's range work in F32.
Status keep_float_range(Graph& graph);

}  // namespace trefoil::graph

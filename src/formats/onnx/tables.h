// Models often make a mask or a table of positions for the longest sequence, and then slice it to the real length.
// When the whole table is more than the budget for folding can pay for, each run would have to compute it.
#pragma once

#include "graph/graph.h"

namespace trefoil::onnx {

/// Turns slice(f(a, b)) into f(slice(a), slice(b)), where f works on each element and comes only from constants.
Status slice_tables_first(graph::Graph& graph);

}  // namespace trefoil::onnx

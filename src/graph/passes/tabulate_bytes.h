#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Replaces each chain of element-wise nodes that leads from one 8-bit tensor to another by a table. Only the CPU
/// backend can run the result.
Status tabulate_bytes(Graph& graph);

}  // namespace trefoil::graph

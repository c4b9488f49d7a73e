#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Removes the channels of 8-bit layers that cannot affect any output. It leaves a multiple of `lanes`, since a kernel
/// gains nothing from a vector that is partly empty. It comes after `simplify`, and before layers are fused.
Status drop_dead_channels(Graph& graph, std::int32_t lanes);

}  // namespace trefoil::graph

#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Only for the CPU. Joins the small groups of a quantised convolution into fewer, if that is estimated to be cheaper.
void merge_groups(Graph& graph, Device& cpu);

}  // namespace trefoil::graph

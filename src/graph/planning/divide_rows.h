#pragma once

#include "graph/planning/placement.h"

namespace trefoil::graph {

/// How many rows of a node the two devices can share out, or 1 if it cannot be divided.
std::int32_t divisible_rows(const Graph& graph, const Node& node);

/// Divides each node whose place has a `cpu_share`, which is rounded to whole rows.
void divide_rows(Graph& graph, Placement& places);

}  // namespace trefoil::graph

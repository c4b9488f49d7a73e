// Three ways to choose each node's side, from what it costs on either. They only estimate: placement.cpp times the
// result.
#pragma once

#include "graph/planning/placement.h"

namespace trefoil::graph {

/// What each node would cost, in milliseconds.
struct Costs {
  double home;  ///< infinite for a node that must be on the CPU
  double cpu;
  double crossing;  ///< if the node before it is on the other side
};

/// What it costs for a tensor to reach the other side.
struct Link {
  double ms(double bytes) const { return latency_ms + ms_per_byte * bytes; }

  double latency_ms;
  double ms_per_byte;
};

/// For sides that take turns: those with the least total for nodes in a row, starting and ending at home.
std::vector<Side> cheapest_sides(const std::vector<Costs>& nodes, double last_crossing);

/// For sides that work at once. This is list scheduling: work is taken in the graph's order, and goes to the side that
/// would finish it first. With `Branches` it is given out a whole unbranched chain at a time, which leaves the other
/// side free for the next chain. With `Rows` it is given out by the node, and both sides may take some of its rows.
enum class Parallelism { Branches, Rows };
Placement earliest_finishes(const Graph& graph, const std::vector<Costs>& costs, const Link& link,
                            Parallelism parallelism);

}  // namespace trefoil::graph

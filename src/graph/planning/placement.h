// Which nodes of an OpenCL network run on the CPU.
#pragma once

#include <trefoil/network.h>

#include "graph/graph.h"
#include "graph/planning/transfers.h"

namespace trefoil::graph {

struct Place {
  Side side = Side::Home;
  std::string reason{};  ///< empty where there was no choice to make
};

/// One for each node.
using Placement = std::vector<Place>;

struct Environment;

/// Only those nodes are on the CPU that have no OpenCL kernel.
Placement required_places(const Context& context, const Graph& graph);
/// As the options ask. With `place_by_timing` this runs the graph.
Result<Placement> place_nodes(Environment& environment, const Graph& graph);

/// What each node would cost, in milliseconds.
struct Costs {
  double home;
  double cpu;
  double crossing;  ///< if the node before it is on the other side
};

/// The sides with the least total for nodes in a row, starting and ending at home.
std::vector<Side> cheapest_sides(const std::vector<Costs>& nodes, double last_crossing);

}  // namespace trefoil::graph

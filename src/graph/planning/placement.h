// Which nodes of an OpenCL network run on the CPU.
#pragma once

#include <trefoil/network.h>

#include "graph/graph.h"
#include "graph/planning/transfers.h"

namespace trefoil::graph {

struct Place {
  Side side = Side::Home;
  std::string reason{};  ///< empty where there was no choice to make
  float cpu_share = 0;   ///< of a node that is divided, or is to be
  /// Placement may divide nodes and change their order. Apps see them as they were before, and this is that index.
  std::size_t origin = 0;
  bool is_listed = true;  ///< false for the slices and the concatenation around the parts of a divided node
};

/// One for each node.
using Placement = std::vector<Place>;

struct Environment;

/// Only those nodes are on the CPU that have no OpenCL kernel.
Placement required_places(const Context& context, const Graph& graph);
/// As the options ask. That may divide the graph's nodes and reorder them. With `place_by_timing` this runs the graph.
Result<Placement> place_nodes(Environment& environment, Graph& graph);

}  // namespace trefoil::graph

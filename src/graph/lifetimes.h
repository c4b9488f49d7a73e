// When each value is needed, and which values are the same bytes. Every planner of memory on a host starts from this.
#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// From the step that writes a value to the last that reads it, both included. Steps are the graph's nodes, and what is
/// needed after a run lasts until one past the last.
struct Lifetime {
  int first = 0;
  int last = -1;

  bool is_empty() const { return last < first; }
};

/// A network leaves its inputs as they are. Firmware, which is short of RAM, reuses their bytes once it has read them.
enum class InputMemory { Kept, Reused };

/// By value. It is empty for one that the graph does not use. Kept inputs, current states and literals last throughout.
std::vector<Lifetime> find_lifetimes(const Graph& graph, InputMemory inputs = InputMemory::Kept);

/// Whether a node only gives its input another shape, so that there is nothing to run.
bool is_view(const Graph& graph, const Node& node);
/// By value, the one whose bytes it is: itself, unless it comes from a view.
std::vector<ValueId> find_view_roots(const Graph& graph);
/// Extends the lifetime of each root to the last use of any of its views.
std::vector<Lifetime> extend_to_views(std::vector<Lifetime> lifetimes, const std::vector<ValueId>& roots);

}  // namespace trefoil::graph

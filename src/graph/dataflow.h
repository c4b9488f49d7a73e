#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Who writes and reads each value. Valid until the graph's list of nodes changes.
class Dataflow {
 public:
  explicit Dataflow(Graph& graph);

  /// Null for inputs, current states and constants.
  Node* producer(ValueId id) const { return producers_[id]; }
  /// The producer of a value that is read just once and is no output, so that fusion may do away with it. Else null.
  Node* private_producer(ValueId id) const { return readers_[id] == 1 ? producers_[id] : nullptr; }

  /// Has `survivor` write what `absorbed` wrote. That node is left for remove_unused.
  void take_over_output(Node& survivor, Node& absorbed);

 private:
  std::vector<Node*> producers_;
  std::vector<int> readers_;
};

inline bool adds_zeros(const op::Pad& pad) { return pad.border == op::Pad::Border::Constant && pad.value == 0; }

/// By the id of each variable, the value that it is an extent or an element of, or kNoValue. Of the values that share
/// an extent, that is the first.
std::vector<ValueId> variable_sources(const Graph& graph);

/// Drops the nodes and observations that no output, state or guard needs.
void remove_unused(Graph& graph);

}  // namespace trefoil::graph

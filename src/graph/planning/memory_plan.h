#pragma once

#include "graph/lifetimes.h"

namespace trefoil::graph {

/// Which values share a block of memory, and for how long each block is needed. It holds for all shapes, and leaves the
/// blocks' sizes and places to each of them. Constants are in no block.
///
/// Values share a block where that saves a copy or cache. A reshape is its input. A slice that is one run of bytes lies
/// in its input, and so do the inputs of a concatenation in its output. The same goes for those that are not one run,
/// if passes/strided_views.cpp has given them strides. An element-wise result replaces an input that nothing reads
/// later. A port is the root of its block or a view of it, and fills it. The ports must be isolated.
class MemoryPlan {
 public:
  /// A block is named by its `root`, a value that fills it.
  struct Home {
    ValueId root = kNoValue;
    std::size_t offset = 0;
  };

  explicit MemoryPlan(const Graph& graph);

  /// Whether sharing has left a node nothing to do.
  bool is_free(std::size_t node) const { return is_free_[node]; }
  Home home_of(ValueId id) const { return homes_[id]; }
  /// Empty unless the value is a root.
  const Lifetime& lifetime(ValueId root) const { return lifetimes_[root]; }
  /// Whether something other than the graph's kernels fills the block or keeps it: it has a port, a literal or the
  /// output of a call. It then cannot lie in an arena.
  bool stands_alone(ValueId root) const { return stands_alone_[root]; }

 private:
  Home find_root(ValueId id);
  void nest(ValueId root, ValueId parent, std::size_t offset);
  bool fills_its_block(const Graph& graph, ValueId id);
  bool share_slice(const Graph& graph, const Node& node);
  bool share_channels(const Graph& graph, const Node& node);
  bool share_concatenation(const Graph& graph, const Node& node);
  void share_elementwise(const Graph& graph, const Node& node, int step);

  /// While the plan is made, a value may lie in one that is not a root.
  std::vector<Home> homes_;
  std::vector<Lifetime> lifetimes_;
  std::vector<bool> stands_alone_;
  std::vector<bool> is_free_;
};

}  // namespace trefoil::graph

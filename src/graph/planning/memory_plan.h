#pragma once

#include "graph/graph.h"
#include "graph/planning/arena.h"

namespace trefoil::graph {

/// Where in one arena each value lives. Constants stay outside it.
///
/// Values share memory where that saves a copy or cache: a reshape is its input, the inputs of a concatenation are
/// written straight into its output where each is one run of bytes, and an element-wise result replaces an input
/// that nothing reads later. The graph's inputs are never overwritten. Each current state has a block to itself,
/// for good, and next states last to the end.
class MemoryPlan {
 public:
  explicit MemoryPlan(const Graph& graph);

  /// Whether sharing has left a node nothing to do.
  bool is_free(std::size_t node) const { return is_free_[node]; }

  /// Lays out the values together with each node's temporary workspace. Returns the arena's size.
  std::uint64_t place(const std::vector<std::size_t>& temporary_bytes);

  /// These need `place`.
  std::size_t value_offset(ValueId id) const;
  std::size_t temporary_offset(std::size_t node) const { return blocks_[homes_.size() + node].offset; }
  /// One for each value, then one for each node's workspace. A value that lies in another's block has no bytes.
  const std::vector<ArenaBlock>& blocks() const { return blocks_; }

 private:
  /// A value lies at `offset` inside `parent`, or has a block of its own.
  struct Home {
    ValueId parent = kNoValue;
    std::size_t offset = 0;
  };

  Home root_of(ValueId id) const;
  void nest(ValueId root, ValueId parent, std::size_t offset);
  bool fills_its_block(const Graph& graph, ValueId id) const;
  bool share_concatenation(const Graph& graph, const Node& node);
  void share_elementwise(const Graph& graph, const Node& node, int step);

  mutable std::vector<Home> homes_;
  std::vector<ArenaBlock> blocks_;  ///< one per value, then one per node
  std::vector<bool> is_free_;
  std::vector<bool> is_current_state_;
};

}  // namespace trefoil::graph

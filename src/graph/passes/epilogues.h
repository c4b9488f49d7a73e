#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Has float convolutions add their residual and apply PReLU while the sums are still in registers.
void fuse_epilogues(Graph& graph);

// The rest is shared with fuse_chains.

/// The stages of an epilogue, as inputs of the fused node.
inline constexpr std::size_t kAddend = 3;
inline constexpr std::size_t kSlopes = 4;

/// Whether a node already has that stage, or a later one.
bool has_reached(const Node& node, std::size_t stage);
/// Null unless the node adds two tensors of one shape.
const op::Add* residual_addition(const Graph& graph, const Node& node);
/// Whether the node is PReLU with a constant slope for each channel.
bool is_prelu_by_channel(const Graph& graph, const Node& node);
/// The fused node takes the later one's place, where all its inputs exist. The producer is then unused.
void absorb(Node& node, const Node& producer, Operation fused, std::size_t stage, ValueId operand);

}  // namespace trefoil::graph

#include "graph/planning/memory_plan.h"

#include <algorithm>
#include <utility>

#include "ops/checks.h"

namespace trefoil::graph {

MemoryPlan::MemoryPlan(const Graph& graph)
    : homes_(graph.values.size()),
      blocks_(graph.values.size()),
      is_free_(graph.nodes.size()),
      is_current_state_(graph.values.size()) {
  const auto end = static_cast<int>(graph.nodes.size());
  for (int step = 0; step < end; ++step) {
    const Node& node = graph.nodes[step];
    for (const ValueId id : node.outputs) blocks_[id] = {graph.values[id].info.byte_size(), step, step};
    for (const ValueId id : node.inputs) {
      if (id != kNoValue) blocks_[id].last = step;
    }
  }
  for (const ValueId id : graph.inputs) blocks_[id] = {graph.values[id].info.byte_size(), 0, end};
  for (const ValueId id : graph.outputs) blocks_[id] = {graph.values[id].info.byte_size(), blocks_[id].first, end};
  for (const State& state : graph.states) {
    blocks_[state.current] = {graph.values[state.current].info.byte_size(), 0, end};
    blocks_[state.next].last = end;
    is_current_state_[state.current] = true;
  }

  for (int step = 0; step < end; ++step) {
    const Node& node = graph.nodes[step];
    if (node.operation.binding().sharing == Sharing::SameBytes) {
      const Home home = root_of(node.inputs[0]);
      nest(node.outputs[0], home.parent, home.offset);
      is_free_[step] = true;
    } else if (node.operation.binding().sharing == Sharing::Elementwise) {
      share_elementwise(graph, node, step);
    } else if (node.operation.as<op::Concatenate>() != nullptr) {
      is_free_[step] = share_concatenation(graph, node);
    }
  }
}

MemoryPlan::Home MemoryPlan::root_of(ValueId id) const {
  Home root{id, 0};
  while (homes_[root.parent].parent != kNoValue) {
    root = {homes_[root.parent].parent, root.offset + homes_[root.parent].offset};
  }
  // Concatenations may lie inside each other as deep as the graph is long, so the way there is shortened.
  for (Home at{id, root.offset}; at.parent != root.parent;) {
    const Home next = std::exchange(homes_[at.parent], {root.parent, at.offset});
    at = {next.parent, at.offset - next.offset};
  }
  return root;
}

// A block is needed for as long as anything inside it is.
void MemoryPlan::nest(ValueId root, ValueId parent, std::size_t offset) {
  homes_[root] = {parent, offset};
  blocks_[parent].first = std::min(blocks_[parent].first, blocks_[root].first);
  blocks_[parent].last = std::max(blocks_[parent].last, blocks_[root].last);
  blocks_[root].bytes = 0;
}

bool MemoryPlan::fills_its_block(const Graph& graph, ValueId id) const {
  const Value& value = graph.values[id];
  return !value.contents && blocks_[root_of(id).parent].bytes == value.info.byte_size();
}

bool MemoryPlan::share_concatenation(const Graph& graph, const Node& node) {
  const TensorInfo& output = graph.values[node.outputs[0]].info;
  const int axis = ops::wrap_axis(node.operation.as<op::Concatenate>()->axis, output.shape().rank());
  if (product(output.shape(), 0, axis) != 1) return false;

  std::vector<ValueId> roots;
  for (const ValueId id : node.inputs) {
    if (!fills_its_block(graph, id) || graph.values[id].info.quantization() != output.quantization()) return false;
    roots.push_back(root_of(id).parent);
    // Updating the state would change the result, which may be an output or a next state.
    if (is_current_state_[roots.back()]) return false;
  }
  std::vector<ValueId> sorted = roots;
  std::sort(sorted.begin(), sorted.end());
  if (std::adjacent_find(sorted.begin(), sorted.end()) != sorted.end()) return false;

  std::size_t offset = 0;
  for (const ValueId root : roots) {
    const std::size_t bytes = blocks_[root].bytes;
    nest(root, node.outputs[0], offset);
    offset += bytes;
  }
  return true;
}

void MemoryPlan::share_elementwise(const Graph& graph, const Node& node, int step) {
  const TensorInfo& output = graph.values[node.outputs[0]].info;
  const auto is_replaceable = [&](ValueId id) {
    return fills_its_block(graph, id) && may_share(node.operation.binding(), graph.values[id].info, output);
  };
  for (const ValueId id : node.inputs) {
    if (id == kNoValue || !is_replaceable(id)) continue;
    const ValueId root = root_of(id).parent;
    const auto is_clobbered = [&](ValueId other) {
      return other != kNoValue && root_of(other).parent == root && !is_replaceable(other);
    };
    if (blocks_[root].last > step || std::any_of(node.inputs.begin(), node.inputs.end(), is_clobbered)) continue;
    return nest(node.outputs[0], root, 0);
  }
}

std::uint64_t MemoryPlan::place(const std::vector<std::size_t>& temporary_bytes) {
  blocks_.resize(homes_.size());
  int step = 0;
  for (const std::size_t bytes : temporary_bytes) {
    blocks_.push_back({bytes, step, step});
    ++step;
  }
  return place_blocks(blocks_);
}

std::size_t MemoryPlan::value_offset(ValueId id) const {
  const Home root = root_of(id);
  return blocks_[root.parent].offset + root.offset;
}

}  // namespace trefoil::graph

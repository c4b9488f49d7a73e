#include "graph/planning/memory_plan.h"

#include <algorithm>
#include <utility>

#include "graph/control_flow.h"
#include "graph/passes/append_in_place.h"
#include "graph/passes/strided_views.h"
#include "ops/checks.h"

namespace trefoil::graph {
namespace {

// Whether a slice is whole and in order within the first axis of which it takes more than one place.
bool is_one_run(const op::StridedSlice& slice, const Shape& input, const Shape& output) {
  bool is_inside = false;
  for (int axis = 0; axis < output.rank(); ++axis) {
    const bool is_in_order = output[axis] == 1 || axis >= slice.step.rank() || slice.step[axis] == 1;
    if (!is_in_order || (is_inside && output[axis] != input[axis])) return false;
    is_inside |= output[axis] > 1;
  }
  return true;
}

}  // namespace

MemoryPlan::MemoryPlan(const Graph& graph)
    : lifetimes_(find_lifetimes(graph)), stands_alone_(graph.values.size()), is_free_(graph.nodes.size()) {
  for (ValueId id = 0; id < static_cast<ValueId>(graph.values.size()); ++id) {
    homes_.push_back({id, 0});
    stands_alone_[id] = graph.values[id].literal != Literal::No;
  }
  for (const ValueId id : graph.inputs) stands_alone_[id] = true;
  for (const ValueId id : graph.outputs) stands_alone_[id] = true;
  // Views come first, so that each block knows all its readers before anything is written over it.
  for (std::size_t step = 0; step < graph.nodes.size(); ++step) {
    const Node& node = graph.nodes[step];
    for (const ValueId id : node.outputs) stands_alone_[id] = stands_alone_[id] || node.operation.as<Call>() != nullptr;
    is_free_[step] = is_view(graph, node);
    if (is_free_[step] || is_append(graph, node)) nest(node.outputs[0], find_root(node.inputs[0]).root, 0);
  }
  for (std::size_t step = 0; step < graph.nodes.size(); ++step) {
    if (graph.nodes[step].operation.as<op::StridedSlice>() != nullptr)
      is_free_[step] = share_slice(graph, graph.nodes[step]);
  }

  for (std::size_t step = 0; step < graph.nodes.size(); ++step) {
    const Node& node = graph.nodes[step];
    if (node.operation.binding().sharing == Sharing::Elementwise) {
      share_elementwise(graph, node, static_cast<int>(step));
    } else if (node.operation.as<op::Concatenate>() != nullptr) {
      is_free_[step] = share_concatenation(graph, node);
    }
  }
  for (ValueId id = 0; id < static_cast<ValueId>(homes_.size()); ++id) find_root(id);
}

MemoryPlan::Home MemoryPlan::find_root(ValueId id) {
  Home home{id, 0};
  while (homes_[home.root].root != home.root) home = {homes_[home.root].root, home.offset + homes_[home.root].offset};
  // Concatenations may lie inside each other as deep as the graph is long, so the way there is shortened.
  for (Home at{id, home.offset}; at.root != home.root;) {
    const Home next = std::exchange(homes_[at.root], {home.root, at.offset});
    at = {next.root, at.offset - next.offset};
  }
  return home;
}

// A block is needed for as long as anything inside it is.
void MemoryPlan::nest(ValueId root, ValueId parent, std::size_t offset) {
  homes_[root] = {parent, offset};
  const Lifetime inner = std::exchange(lifetimes_[root], {});
  lifetimes_[parent] = {std::min(lifetimes_[parent].first, inner.first), std::max(lifetimes_[parent].last, inner.last)};
  stands_alone_[parent] = stands_alone_[parent] || stands_alone_[root];
}

// Only values of fixed shapes are parts of a block, so the examples can tell.
bool MemoryPlan::fills_its_block(const Graph& graph, ValueId id) {
  const Value& value = graph.values[id];
  return !value.contents && graph.values[find_root(id).root].info.byte_size() == value.info.byte_size();
}

// A slice of everything is how a pass asks for a copy.
bool MemoryPlan::share_slice(const Graph& graph, const Node& node) {
  const Value& input = graph.values[node.inputs[0]];
  const Value& output = graph.values[node.outputs[0]];
  const std::size_t whole = input.info.byte_size(), part = output.info.byte_size();
  if (input.contents || !input.open_shape.empty() || !input.strides.empty() || !node.sizes.empty() ||
      stands_alone_[node.outputs[0]] || part == whole || is_small_slice(part, whole)) {
    return false;
  }
  const MapPlan copy = ops::lower(*node.operation.as<op::StridedSlice>(), {&input.info}, output.info);
  if (output.strides.empty() &&
      !is_one_run(*node.operation.as<op::StridedSlice>(), input.info.shape(), output.info.shape())) {
    return false;
  }
  const Home home = find_root(node.inputs[0]);
  nest(node.outputs[0], home.root, home.offset + copy.input_offset * (whole / input.info.element_count()));
  return true;
}

// A strided part that is still a root is no view of another value, so its layer was meant to write into the whole. The
// concatenation's kernel passes over what is in its place already.
bool MemoryPlan::share_channels(const Graph& graph, const Node& node) {
  bool has_all = true;
  std::size_t offset = 0;
  for (const ValueId id : node.inputs) {
    const Value& part = graph.values[id];
    const bool is_placed = !part.strides.empty() && homes_[id].root == id && !stands_alone_[id];
    if (is_placed) nest(id, node.outputs[0], offset);
    has_all &= is_placed;
    offset += ops::last_extent(part.info.shape()) * element_size(part.info.data_type());
  }
  return has_all;
}

bool MemoryPlan::share_concatenation(const Graph& graph, const Node& node) {
  const TensorInfo& output = graph.values[node.outputs[0]].info;
  const int axis = ops::wrap_axis(node.operation.as<op::Concatenate>()->axis, output.shape().rank());
  if (!graph.values[node.outputs[0]].open_shape.empty()) return false;
  if (product(output.shape(), 0, axis) != 1) return share_channels(graph, node);

  std::vector<ValueId> roots;
  for (const ValueId id : node.inputs) {
    const ValueId root = roots.emplace_back(find_root(id).root);
    if (!fills_its_block(graph, id) || stands_alone_[root] || !graph.values[root].open_shape.empty() ||
        graph.values[id].info.quantization() != output.quantization()) {
      return false;
    }
  }
  std::vector<ValueId> sorted = roots;
  std::sort(sorted.begin(), sorted.end());
  if (std::adjacent_find(sorted.begin(), sorted.end()) != sorted.end()) return false;

  std::size_t offset = 0;
  for (const ValueId root : roots) {
    nest(root, node.outputs[0], offset);
    offset += graph.values[root].info.byte_size();
  }
  return true;
}

void MemoryPlan::share_elementwise(const Graph& graph, const Node& node, int step) {
  const Value& output = graph.values[node.outputs[0]];
  const auto is_replaceable = [&](ValueId id) {
    const Value& input = graph.values[id];
    return fills_its_block(graph, id) && input.open_shape == output.open_shape &&
           may_share(node.operation.binding(), input.info, output.info);
  };
  for (const ValueId id : node.inputs) {
    if (id == kNoValue || !is_replaceable(id)) continue;
    const ValueId root = find_root(id).root;
    const auto is_clobbered = [&](ValueId other) {
      return other != kNoValue && find_root(other).root == root && !is_replaceable(other);
    };
    if (lifetimes_[root].last > step || std::any_of(node.inputs.begin(), node.inputs.end(), is_clobbered)) continue;
    return nest(node.outputs[0], root, 0);
  }
}

}  // namespace trefoil::graph

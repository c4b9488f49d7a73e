#include "graph/passes/append_in_place.h"

#include <algorithm>
#include <utility>

#include "graph/control_flow.h"
#include "graph/dataflow.h"
#include "graph/passes/isolate.h"
#include "ops/checks.h"

namespace trefoil::graph {
namespace {

// The room is made before any layer is planned, so the length must follow from the inputs' shapes directly.
std::vector<bool> symbols_known_at_once(const Graph& graph) {
  std::vector<bool> is_known(graph.symbols->size());
  for (const ValueId id : graph.inputs) {
    for (const Dim extent : graph.values[id].open_shape) {
      if (!extent.is_fixed()) is_known[extent.id()] = true;
    }
  }
  for (int id = 0; id < static_cast<int>(is_known.size()); ++id) {
    const std::vector<int> operands = graph.symbols->operands_of(id);
    const auto is_operand_known = [&](int operand) { return is_known[operand]; };
    if (!operands.empty()) is_known[id] = std::all_of(operands.begin(), operands.end(), is_operand_known);
  }
  return is_known;
}

/// The first of Graph::appends with each length and number of bytes for a step of it.
using Capacities = std::map<std::vector<std::int64_t>, int>;

// States that grow alike share their capacity. They then have the same strides, and so their layers share kernels.
void make_room(Graph& graph, const Tie& tie, int axis, Capacities& capacities) {
  const ValueId past = graph.inputs[tie.input];
  const ValueId present = graph.outputs[tie.output];
  SymbolicShape room = graph.shape_of(past);
  const auto element_bytes = static_cast<std::int64_t>(element_size(graph.values[past].info.data_type()));
  const Dim length = graph.shape_of(present)[axis];
  room[axis] = element_bytes;
  const Dim step_bytes = room.product();
  const auto [first, is_new] = capacities.emplace(
      std::vector<std::int64_t>{length.id(), step_bytes.id(), step_bytes.example()}, graph.appends.size());
  const Dim capacity = is_new ? graph.symbols->add_variable({Symbols::Kind::Setting, /*example=*/0})
                              : graph.appends[first->second].capacity;
  room[axis] = capacity;
  SymbolicShape strides;
  for (int outer = 0; outer < room.rank(); ++outer) strides.push_back(room.product(outer + 1, room.rank()));
  graph.values[past].strides = graph.values[present].strides = strides;
  graph.appends.push_back({tie, length, capacity, capacity * step_bytes});
}

// Nothing if the reshape does more than add and remove axes of extent 1, and split fixed ones.
std::optional<SymbolicShape> strides_after_reshape(const Graph& graph, const Node& node) {
  const SymbolicShape from = graph.shape_of(node.inputs[0]);
  SymbolicShape strides;
  int axis = 0;
  const auto skip_ones = [&] {
    while (axis < from.rank() && from[axis] == 1) ++axis;
  };
  Dim left = 1;  // of the axis that was taken last
  for (const Dim extent : graph.shape_of(node.outputs[0])) {
    if (extent == 1) {
      strides.push_back(1);
      continue;
    }
    if (left == 1) skip_ones();
    if (left == 1 && axis < from.rank()) left = from[axis++];
    const bool splits = left.is_fixed() && extent.is_fixed() && extent != 0 && left.example() % extent.example() == 0;
    if (left != extent && !splits) return std::nullopt;
    left = splits ? left.example() / extent.example() : 1;
    strides.push_back(graph.values[node.inputs[0]].strides[axis - 1] * left);
  }
  skip_ones();
  return axis == from.rank() && left == 1 ? std::optional(strides) : std::nullopt;
}

}  // namespace

// A kernel that cannot take strides is given a copy by make_kernel. Views and calls have no kernel to do that.
void pass_strides_on(Graph& graph) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    const bool is_reshape = node.operation.binding().sharing == Sharing::SameBytes;
    for (ValueId& id : node.inputs) {
      if (id == kNoValue || graph.values[id].strides.empty()) continue;
      if (const std::optional<SymbolicShape> strides = is_reshape ? strides_after_reshape(graph, node) : std::nullopt) {
        graph.values[node.outputs[0]].strides = *strides;
      } else if (is_reshape || node.operation.as<Call>() != nullptr) {
        id = add_copy(graph, id);
      }
    }
    graph.nodes.push_back(std::move(node));
  }
}

void append_in_place(Graph& graph, const std::vector<Tie>& ties) {
  if (ties.empty() || graph.is_unfinished) return;
  const Dataflow flow(graph);
  const std::vector<bool> is_known = symbols_known_at_once(graph);
  Capacities capacities;
  for (const Tie& tie : ties) {
    const ValueId past = graph.inputs[tie.input];
    const ValueId present = graph.outputs[tie.output];
    const Node* node = flow.producer(present);
    const op::Concatenate* joined = node != nullptr ? node->operation.as<op::Concatenate>() : nullptr;
    if (joined == nullptr || node->inputs[0] != past) continue;
    const SymbolicShape shape = graph.shape_of(present);
    const int axis = ops::wrap_axis(joined->axis, shape.rank());
    const auto is_alike = [&](ValueId id) {
      return graph.values[id].info.quantization() == graph.values[present].info.quantization();
    };
    if (!shape[axis].is_fixed() && is_known[shape[axis].id()] &&
        std::all_of(node->inputs.begin(), node->inputs.end(), is_alike)) {
      make_room(graph, tie, axis, capacities);
    }
  }
  pass_strides_on(graph);
}

bool is_append(const Graph& graph, const Node& node) {
  return node.operation.as<op::Concatenate>() != nullptr && !graph.values[node.outputs[0]].strides.empty();
}

}  // namespace trefoil::graph

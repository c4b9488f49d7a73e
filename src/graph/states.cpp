#include "graph/states.h"

namespace trefoil::graph {
namespace {

// Not through add_node, which would fold the copy of a constant.
ValueId add_copy(Graph& graph, ValueId id) {
  const ValueId copy = graph.add_value({graph.values[id].name, graph.values[id].info});
  graph.nodes.push_back({Operation(op::StridedSlice{}), {id}, {copy}});
  return copy;
}

}  // namespace

void isolate_states(Graph& graph) {
  std::vector<bool> is_overwritten(graph.values.size());
  for (const State& state : graph.states) is_overwritten[state.current] = true;
  for (const Node& node : graph.nodes) {
    if (node.operation.binding().sharing == Sharing::SameBytes) {
      is_overwritten[node.outputs[0]] = is_overwritten[node.inputs[0]];
    }
  }
  const auto isolate = [&](ValueId& id) {
    if (is_overwritten[id] || graph.values[id].contents) id = add_copy(graph, id);
  };
  for (ValueId& id : graph.outputs) isolate(id);
  for (State& state : graph.states) isolate(state.next);
}

}  // namespace trefoil::graph

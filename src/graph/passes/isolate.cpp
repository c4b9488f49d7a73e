#include "graph/passes/isolate.h"

#include "graph/lifetimes.h"

namespace trefoil::graph {

// Not through add_node, which would fold the copy of a constant.
ValueId add_copy(Graph& graph, ValueId id) {
  const ValueId copy = graph.add_value({graph.values[id].name, graph.values[id].info});
  graph.values[copy].open_shape = graph.values[id].open_shape;
  graph.nodes.push_back({Operation(op::StridedSlice{}), {id}, {copy}});
  return copy;
}

void isolate_states(Graph& graph) {
  const std::vector<ValueId> roots = find_view_roots(graph);
  std::vector<bool> is_overwritten(graph.values.size());
  for (const State& state : graph.states) is_overwritten[state.current] = true;
  const auto isolate = [&](ValueId& id) {
    if (is_overwritten[roots[id]] || graph.values[id].contents) id = add_copy(graph, id);
  };
  for (ValueId& id : graph.outputs) isolate(id);
  for (State& state : graph.states) isolate(state.next);
}

void isolate_ports(Graph& graph) {
  for (const State& state : graph.states) {
    graph.inputs.push_back(state.current);
    if (!graph.is_unfinished) graph.outputs.push_back(state.next);
  }
  const std::vector<ValueId> roots = find_view_roots(graph);
  std::vector<bool> is_taken(graph.values.size());
  for (const ValueId id : graph.inputs) is_taken[id] = true;
  for (ValueId& id : graph.outputs) {
    const ValueId root = roots[id];
    const bool needs_copy = is_taken[root] || graph.values[root].contents || graph.values[root].literal != Literal::No;
    is_taken[root] = true;
    if (needs_copy) id = add_copy(graph, id);
  }
}

}  // namespace trefoil::graph

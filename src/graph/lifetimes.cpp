#include "graph/lifetimes.h"

#include <algorithm>
#include <numeric>

namespace trefoil::graph {

std::vector<Lifetime> find_lifetimes(const Graph& graph, InputMemory inputs) {
  std::vector<Lifetime> lifetimes(graph.values.size());
  const auto end = static_cast<int>(graph.nodes.size());
  for (int step = 0; step < end; ++step) {
    for (const ValueId id : graph.nodes[step].outputs) lifetimes[id] = {step, step};
    for (const ValueId id : graph.nodes[step].inputs) {
      if (id != kNoValue) lifetimes[id].last = graph.values[id].literal != Literal::No ? end : step;
    }
  }
  const auto keep = [&](const std::vector<ValueId>& ids) {
    for (const ValueId id : ids) {
      if (id != kNoValue) lifetimes[id].last = end;
    }
  };
  if (inputs == InputMemory::Kept) keep(graph.inputs);
  keep(graph.outputs);
  for (const State& state : graph.states) lifetimes[state.current].last = lifetimes[state.next].last = end;
  for (const Observation& observation : graph.observations) {
    if (observation.kind == Observation::Kind::Elements) lifetimes[observation.value].last = end;
  }
  return lifetimes;
}

// A constant has no place among the tensors that its view could share.
bool is_view(const Graph& graph, const Node& node) {
  return node.operation.binding().sharing == Sharing::SameBytes && !graph.values[node.inputs[0]].contents;
}

std::vector<ValueId> find_view_roots(const Graph& graph) {
  std::vector<ValueId> roots(graph.values.size());
  std::iota(roots.begin(), roots.end(), 0);
  for (const Node& node : graph.nodes) {
    if (is_view(graph, node)) roots[node.outputs[0]] = roots[node.inputs[0]];
  }
  return roots;
}

std::vector<Lifetime> extend_to_views(std::vector<Lifetime> lifetimes, const std::vector<ValueId>& roots) {
  for (std::size_t id = 0; id < roots.size(); ++id) {
    lifetimes[roots[id]].last = std::max(lifetimes[roots[id]].last, lifetimes[id].last);
  }
  return lifetimes;
}

}  // namespace trefoil::graph

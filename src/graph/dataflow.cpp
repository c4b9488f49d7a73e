#include "graph/dataflow.h"

#include <algorithm>

namespace trefoil::graph {
namespace {

// A value is also needed if a variable comes from it, even where nothing reads its elements.
class Needs {
 public:
  explicit Needs(const Graph& graph)
      : graph_(graph),
        values_(graph.values.size()),
        symbols_(graph.symbols->size()),
        sources_(variable_sources(graph)) {}

  bool has(ValueId id) const { return values_[id]; }

  void add(ValueId id) {
    if (id == kNoValue || values_[id]) return;
    values_[id] = true;
    const Value& value = graph_.values[id];
    add(value.open_shape);
    if (value.literal == Literal::Elements) add(value.elements);
  }

  void add(const std::vector<Dim>& dims) {
    std::vector<int> pending;
    for (const Dim dim : dims) {
      if (!dim.is_fixed()) pending.push_back(dim.id());
    }
    while (!pending.empty()) {
      const int id = pending.back();
      pending.pop_back();
      if (symbols_[id]) continue;
      symbols_[id] = true;
      if (sources_[id] != kNoValue) values_[sources_[id]] = true;
      for (const int operand : graph_.symbols->operands_of(id)) pending.push_back(operand);
    }
  }

  bool has_any(const std::vector<Dim>& dims) const {
    return std::any_of(dims.begin(), dims.end(), [&](Dim dim) { return !dim.is_fixed() && symbols_[dim.id()]; });
  }

 private:
  const Graph& graph_;
  std::vector<bool> values_;
  std::vector<bool> symbols_;
  std::vector<ValueId> sources_;
};

}  // namespace

Dataflow::Dataflow(Graph& graph) : producers_(graph.values.size()), readers_(graph.values.size()) {
  for (Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) producers_[id] = &node;
    for (const ValueId id : node.inputs) {
      if (id != kNoValue) ++readers_[id];
    }
  }
  for (const ValueId id : graph.outputs) ++readers_[id];
  for (const State& state : graph.states) ++readers_[state.next];
  for (const Observation& observation : graph.observations) ++readers_[observation.value];
}

void Dataflow::take_over_output(Node& survivor, Node& absorbed) {
  survivor.outputs = std::move(absorbed.outputs);
  absorbed.outputs.clear();
  producers_[survivor.outputs[0]] = &survivor;
}

std::vector<ValueId> variable_sources(const Graph& graph) {
  std::vector<ValueId> sources(graph.symbols->size(), kNoValue);
  const auto claim = [&](const std::vector<Dim>& dims, ValueId id, Symbols::Kind kind) {
    for (const Dim dim : dims) {
      if (!dim.is_fixed() && (*graph.symbols)[dim.id()].kind == kind && sources[dim.id()] == kNoValue)
        sources[dim.id()] = id;
    }
  };
  for (const Observation& observation : graph.observations) {
    claim(observation.dims, observation.value, Symbols::Kind::Observed);
  }
  for (const ValueId id : graph.inputs) {
    if (id != kNoValue) claim(graph.values[id].open_shape, id, Symbols::Kind::Extent);
  }
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) claim(graph.values[id].open_shape, id, Symbols::Kind::Extent);
  }
  return sources;
}

void remove_unused(Graph& graph) {
  Needs needs(graph);
  needs.add(graph.guards);
  for (const ValueId id : graph.outputs) needs.add(id);
  for (const State& state : graph.states) needs.add(state.next);
  for (const Observation& observation : graph.observations) {
    if (!graph.is_unfinished) break;
    needs.add(observation.value);
    needs.add(observation.dims);
  }
  std::vector<Node> kept;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::none_of(node->outputs.begin(), node->outputs.end(), [&](ValueId id) { return needs.has(id); })) continue;
    needs.add(node->sizes);
    for (const ValueId id : node->inputs) needs.add(id);
    for (const ValueId id : node->outputs) {
      needs.add(id);
      needs.add(graph.values[id].open_shape);
    }
    kept.push_back(std::move(*node));
  }
  std::reverse(kept.begin(), kept.end());
  graph.nodes = std::move(kept);
  const auto is_unused = [&](const Observation& observation) {
    return observation.kind == Observation::Kind::Shape ? !needs.has(observation.value)
                                                        : !needs.has_any(observation.dims);
  };
  std::vector<Observation>& observations = graph.observations;
  observations.erase(std::remove_if(observations.begin(), observations.end(), is_unused), observations.end());
}

}  // namespace trefoil::graph

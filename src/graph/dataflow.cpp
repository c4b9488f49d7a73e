#include "graph/dataflow.h"

#include <algorithm>

namespace trefoil::graph {

Dataflow::Dataflow(Graph& graph) : producers_(graph.values.size()), readers_(graph.values.size()) {
  for (Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) producers_[id] = &node;
    for (const ValueId id : node.inputs) {
      if (id != kNoValue) ++readers_[id];
    }
  }
  for (const ValueId id : graph.outputs) ++readers_[id];
  for (const State& state : graph.states) ++readers_[state.next];
}

void Dataflow::take_over_output(Node& survivor, Node& absorbed) {
  survivor.outputs = std::move(absorbed.outputs);
  absorbed.outputs.clear();
  producers_[survivor.outputs[0]] = &survivor;
}

void remove_unused(Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (const ValueId id : graph.outputs) needed[id] = true;
  for (const State& state : graph.states) needed[state.next] = true;
  std::vector<Node> kept;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::none_of(node->outputs.begin(), node->outputs.end(), [&](ValueId id) { return needed[id]; })) continue;
    for (const ValueId id : node->inputs) {
      if (id != kNoValue) needed[id] = true;
    }
    kept.push_back(std::move(*node));
  }
  std::reverse(kept.begin(), kept.end());
  graph.nodes = std::move(kept);
}

}  // namespace trefoil::graph

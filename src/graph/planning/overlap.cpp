#include "graph/planning/overlap.h"

#include <algorithm>

#include "graph/control_flow.h"
#include "graph/dataflow.h"

namespace trefoil::graph {
namespace {

// A node may then need an extent from another without reading its tensor.
bool has_shapes_from_nodes(const Graph& graph) {
  const std::vector<ValueId> sources = variable_sources(graph);
  return !graph.observations.empty() || std::any_of(sources.begin(), sources.end(), [&](ValueId id) {
    return id != kNoValue && std::find(graph.inputs.begin(), graph.inputs.end(), id) == graph.inputs.end();
  });
}

int latest_among(const std::vector<ValueId>& ids, const std::vector<int>& by_value, int least) {
  for (const ValueId id : ids) least = id != kNoValue ? std::max(least, by_value[id]) : least;
  return least;
}

}  // namespace

void enqueue_early(Graph& graph, Placement& places) {
  if (has_shapes_from_nodes(graph)) return;
  // Each round but the first opens with a node of the CPU.
  std::vector<std::vector<std::size_t>> rounds(1);
  std::vector<int> round_of(graph.values.size());
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    const Node& node = graph.nodes[i];
    // A loop or a branch may hold custom operators, which must stay in order too.
    const bool keeps_order = places[i].side == Side::Cpu || node.operation.as<Call>() != nullptr;
    if (keeps_order) rounds.emplace_back();
    const int round = keeps_order ? static_cast<int>(rounds.size() - 1) : latest_among(node.inputs, round_of, 0);
    rounds[round].push_back(i);
    for (const ValueId id : node.outputs) round_of[id] = round;
  }
  const std::vector<Node> nodes = std::exchange(graph.nodes, {});
  const Placement before = std::exchange(places, {});
  for (const std::vector<std::size_t>& round : rounds) {
    for (const std::size_t i : round) {
      graph.nodes.push_back(nodes[i]);
      places.push_back(before[i]);
    }
  }
}

std::vector<int> last_steps_of_cpu_blocks(const Graph& graph, const Schedule& schedule, const Schedule::Stage& stage,
                                          const std::vector<Side>& sides) {
  std::vector<int> last_steps(graph.values.size(), -1);
  std::vector<int> last_kernels(graph.values.size(), -1);  // by root, the last step of the device that touches it
  std::vector<int> writers(graph.values.size(), -1);       // by value, the last step of the device that writes to it
  std::vector<int> awaited;                                // by step, the last kernel that the CPU has waited for
  int last_kernel = -1;
  bool overlaps = false;
  for (int step = stage.first_node; step < stage.end_node; ++step) {
    const Node& node = graph.nodes[step];
    const int needed = latest_among(node.inputs, writers, -1);
    awaited.push_back(awaited.empty() ? -1 : awaited.back());
    if (schedule.memory.is_free(step)) {
      writers[node.outputs[0]] = needed;
      continue;
    }
    const bool is_on_cpu = sides[step - stage.first_node] == Side::Cpu;
    for (const std::vector<ValueId>* ids : {&node.inputs, &node.outputs}) {
      for (const ValueId id : *ids) {
        if (id != kNoValue) (is_on_cpu ? last_steps : last_kernels)[schedule.memory.home_of(id).root] = step;
      }
    }
    if (is_on_cpu) {
      awaited.back() = std::max(awaited.back(), needed);
      overlaps |= awaited.back() < last_kernel;
    } else {
      for (const ValueId id : node.outputs) writers[id] = step;
      last_kernel = step;
    }
  }
  if (!overlaps) return {};
  for (const ValueId root : stage.arena_blocks) {
    if (last_steps[root] < 0) continue;
    const auto first_safe = std::lower_bound(awaited.begin(), awaited.end(), last_kernels[root]) - awaited.begin();
    last_steps[root] =
        std::max(schedule.memory.lifetime(root).last, stage.first_node + static_cast<int>(first_safe) - 1);
  }
  return last_steps;
}

}  // namespace trefoil::graph

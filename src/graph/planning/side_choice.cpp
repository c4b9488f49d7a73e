#include "graph/planning/side_choice.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "graph/planning/divide_rows.h"
#include "graph/planning/memory_plan.h"

namespace trefoil::graph {
namespace {

// By node, the next in its chain, or -1: the only reader of its result, if that reads no other tensor but constants.
std::vector<int> chain_links(const Graph& graph, const std::vector<Costs>& costs) {
  std::vector<int> readers(graph.values.size());
  std::vector<int> producers(graph.values.size(), -1);
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.inputs) {
      if (id != kNoValue) ++readers[id];
    }
  }
  std::vector<int> next(graph.nodes.size(), -1);
  for (int i = 0; i < static_cast<int>(next.size()); ++i) {
    const Node& node = graph.nodes[i];
    if (std::isinf(costs[i].home)) continue;
    if (node.outputs.size() == 1) producers[node.outputs[0]] = i;
    const auto is_computed = [&](ValueId id) { return id != kNoValue && !graph.values[id].contents; };
    if (std::count_if(node.inputs.begin(), node.inputs.end(), is_computed) != 1) continue;
    const ValueId input = *std::find_if(node.inputs.begin(), node.inputs.end(), is_computed);
    if (readers[input] == 1 && producers[input] >= 0) next[producers[input]] = i;
  }
  return next;
}

/// A time on each side.
struct Times {
  double home = 0;
  double cpu = 0;

  Times later(Times other) const { return {std::max(home, other.home), std::max(cpu, other.cpu)}; }
};

}  // namespace

std::vector<Side> cheapest_sides(const std::vector<Costs>& nodes, double last_crossing) {
  // The least total so far that ends on each side, and for each node whether that came from the other side.
  double home = 0;
  double cpu = std::numeric_limits<double>::infinity();
  std::vector<std::array<bool, 2>> has_crossed;
  has_crossed.reserve(nodes.size());
  for (const Costs& node : nodes) {
    has_crossed.push_back({cpu + node.crossing < home, home + node.crossing < cpu});
    const double next_home = std::min(home, cpu + node.crossing) + node.home;
    cpu = std::min(cpu, home + node.crossing) + node.cpu;
    home = next_home;
  }
  std::vector<Side> sides(nodes.size());
  bool is_on_cpu = cpu + last_crossing < home;
  for (std::size_t i = nodes.size(); i-- > 0;) {
    sides[i] = is_on_cpu ? Side::Cpu : Side::Home;
    if (has_crossed[i][is_on_cpu ? 1 : 0]) is_on_cpu = !is_on_cpu;
  }
  return sides;
}

Placement earliest_finishes(const Graph& graph, const std::vector<Costs>& costs, const Link& link,
                            Parallelism parallelism) {
  // Two parts cost more than the whole does, so a small gain on paper is none.
  constexpr double kWorthDividing = 0.85;
  const MemoryPlan memory(graph);
  const std::vector<int> next =
      parallelism == Parallelism::Branches ? chain_links(graph, costs) : std::vector<int>(costs.size(), -1);
  const auto bytes_of = [&](ValueId id) { return static_cast<double>(graph.values[id].info.byte_size()); };
  std::vector<Times> arrivals(graph.values.size());
  for (const ValueId id : graph.inputs) arrivals[id].cpu = link.ms(bytes_of(id));
  Times idle_from;
  Placement places(costs.size());
  std::vector<bool> is_placed(costs.size());
  for (int first = 0; first < static_cast<int>(costs.size()); ++first) {
    if (is_placed[first]) continue;
    const Node& node = graph.nodes[first];
    Times ready;
    for (const ValueId id : node.inputs) ready = id != kNoValue ? ready.later(arrivals[id]) : ready;
    if (memory.is_free(first)) {
      arrivals[node.outputs[0]] = ready;
      continue;
    }
    const Times start = ready.later(idle_from);
    Times finish = start;
    int last = first;
    for (int i = first; i >= 0; last = std::exchange(i, next[i])) {
      finish = {finish.home + costs[i].home, finish.cpu + costs[i].cpu};
    }
    const double best = std::min(finish.home, finish.cpu);

    if (parallelism == Parallelism::Rows && !std::isinf(finish.home) && divisible_rows(graph, node) > 1) {
      // With this share, both sides finish together.
      const double share = (finish.home - start.cpu) / (costs[first].home + costs[first].cpu);
      const double together = start.cpu + share * costs[first].cpu;
      const double joined = together + link.ms(bytes_of(node.outputs[0]) / 2);
      const double begin = std::min(start.home, start.cpu);
      if (share > 0 && share < 1 && joined - begin < kWorthDividing * (best - begin)) {
        places[first].cpu_share = static_cast<float>(share);
        idle_from = {together, together};
        arrivals[node.outputs[0]] = {joined, joined};
        continue;
      }
    }
    const Side side = finish.cpu < finish.home ? Side::Cpu : Side::Home;
    (side == Side::Cpu ? idle_from.cpu : idle_from.home) = best;
    for (int i = first; i >= 0; i = next[i]) {
      places[i].side = side;
      is_placed[i] = true;
    }
    for (const ValueId id : graph.nodes[last].outputs) {
      const double across = best + link.ms(bytes_of(id));
      arrivals[id] = side == Side::Cpu ? Times{across, best} : Times{best, across};
    }
  }
  return places;
}

}  // namespace trefoil::graph

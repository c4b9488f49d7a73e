#include "graph/planning/placement.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <limits>

#include "core/error.h"
#include "graph/execution/executable.h"
#include "graph/lifetimes.h"
#include "graph/planning/divide_rows.h"
#include "graph/planning/overlap.h"
#include "graph/planning/side_choice.h"
#include "graph/stopwatch.h"
#include "runtime/tensor_state.h"

namespace trefoil::graph {
namespace {

constexpr int kTimedRuns = 3;

struct Timings {
  double whole = 0;
  std::vector<double> nodes;
};

void arrange(Graph& graph, Placement& places) {
  divide_rows(graph, places);
  enqueue_early(graph, places);
}

// On zeros: memory as it comes may hold subnormals, which are slow.
Result<Timings> time_placement(Environment& environment, const Graph& graph, const Placement& places,
                               bool times_nodes) {
  const auto prepared = std::make_shared<PreparedGraph>(PreparedGraph{graph, places});
  arrange(prepared->graph, prepared->placement);
  Executable executable(environment, prepared);
  TREFOIL_TRY(executable.reshape());
  for (std::size_t i = 0; i + graph.states.size() < graph.inputs.size(); ++i) TREFOIL_TRY(clear(executable.input(i)));
  Timings timings;
  TREFOIL_LET(whole, least_ms(environment.device(), kTimedRuns, [&] { return executable.run(); }));
  timings.whole = whole;
  timings.nodes.assign(places.size(), std::numeric_limits<double>::max());
  for (int run = 0; times_nodes && run < kTimedRuns; ++run) {
    Timing timing{/*includes_transfers=*/false};
    TREFOIL_TRY(executable.run(&timing));
    const std::vector<double>& profile = timing.milliseconds;
    for (std::size_t i = 0; i < profile.size(); ++i) timings.nodes[i] = std::min(timings.nodes[i], profile[i]);
  }
  return timings;
}

// A node that is timed by itself includes a wait for the device, which in a whole run it does not have.
void remove_waits(Timings& timings) {
  double total = 0;
  for (const double ms : timings.nodes) total += ms;
  const double wait = std::max(total - timings.whole, 0.0) / static_cast<double>(timings.nodes.size());
  for (double& ms : timings.nodes) ms = std::max(ms - wait, ms / 4);
}

Result<Link> time_link(Device& device) {
  std::vector<std::byte> bytes(std::size_t{1} << 20);
  TREFOIL_LET(memory, device.allocate(bytes.size()));
  const auto there_and_back = [&](std::size_t size) {
    return least_ms(device, kTimedRuns, [&]() -> Status {
      TREFOIL_TRY(device.write(memory.address(), bytes.data(), size));
      return device.read(memory.address(), bytes.data(), size);
    });
  };
  TREFOIL_LET(small, there_and_back(1));
  TREFOIL_LET(large, there_and_back(bytes.size()));
  return Link{small / 2, std::max(large - small, 0.0) / 2 / static_cast<double>(bytes.size())};
}

// For the cut before each node, and the one after the last: the bytes that are made before it and needed after it.
std::vector<double> live_bytes(const Graph& graph) {
  const std::vector<Lifetime> lifetimes = find_lifetimes(graph);
  std::vector<double> live(graph.nodes.size() + 2);
  const auto count = [&](ValueId id, int first_cut) {
    const auto bytes = static_cast<double>(graph.values[id].info.byte_size());
    live[first_cut] += bytes;
    live[lifetimes[id].last + 1] -= bytes;
  };
  for (const ValueId id : graph.inputs) count(id, 0);
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) count(id, lifetimes[id].first + 1);
  }
  for (std::size_t i = 1; i < live.size(); ++i) live[i] += live[i - 1];
  return live;
}

std::string compared(const Costs& costs, const Place& place, bool is_parallel) {
  std::array<char, 96> text{};
  std::snprintf(text.data(), text.size(), "%.3f ms on opencl, %.3f on cpu", costs.home, costs.cpu);
  if (place.cpu_share > 0) return join({text.data(), "; each takes some of its rows"});
  if ((place.side == Side::Home) == (costs.home <= costs.cpu)) return text.data();
  return join({text.data(), is_parallel ? "; both are at work" : "; moving it would cost more than it saves"});
}

bool is_settled(const Place& place) { return place.side == Side::Cpu || place.cpu_share > 0; }

Result<Placement> place_by_timing(Environment& environment, const Graph& graph, const Placement& fixed) {
  Placement on_cpu(fixed.size(), {Side::Cpu});
  for (std::size_t i = 0; i < fixed.size(); ++i) on_cpu[i].origin = i;
  TREFOIL_LET(home, time_placement(environment, graph, fixed, /*times_nodes=*/true));
  TREFOIL_LET(cpu, time_placement(environment, graph, on_cpu, /*times_nodes=*/true));
  TREFOIL_LET(link, time_link(environment.device()));
  remove_waits(home);

  const std::vector<double> live = live_bytes(graph);
  std::vector<Costs> costs;
  costs.reserve(fixed.size());
  for (std::size_t i = 0; i < fixed.size(); ++i) {
    const bool is_barred = fixed[i].side == Side::Cpu;
    costs.push_back(
        {is_barred ? std::numeric_limits<double>::infinity() : home.nodes[i], cpu.nodes[i], link.ms(live[i])});
  }
  Placement in_turns;
  for (const Side side : cheapest_sides(costs, link.ms(live[fixed.size()]))) in_turns.push_back({side});
  std::array<Placement, 4> candidates{on_cpu, in_turns, earliest_finishes(graph, costs, link, Parallelism::Branches),
                                      earliest_finishes(graph, costs, link, Parallelism::Rows)};

  // The sum of the parts is only an estimate, so each candidate has to prove itself in a whole run.
  const auto is_same = [](const Placement& a, const Placement& b) {
    return std::equal(a.begin(), a.end(), b.begin(),
                      [](const Place& x, const Place& y) { return x.side == y.side && x.cpu_share == y.cpu_share; });
  };
  Placement best = fixed;
  double best_ms = home.whole;
  bool is_parallel = false;
  for (std::size_t c = 0; c < candidates.size(); ++c) {
    Placement& places = candidates[c];
    for (std::size_t i = 0; i < places.size(); ++i) {
      places[i].origin = i;
      if (is_settled(fixed[i])) places[i] = fixed[i];
    }
    const auto repeats = [&](const Placement& earlier) { return is_same(places, earlier); };
    if (repeats(fixed) || std::any_of(candidates.begin(), candidates.begin() + c, repeats)) continue;
    TREFOIL_LET(timed, repeats(on_cpu) ? cpu : time_placement(environment, graph, places, /*times_nodes=*/false));
    if (timed.whole >= best_ms) continue;
    best = places;
    best_ms = timed.whole;
    is_parallel = c >= 2;
  }
  for (std::size_t i = 0; i < best.size(); ++i) {
    if (!is_settled(fixed[i])) best[i].reason = compared(costs[i], best[i], is_parallel);
  }
  return best;
}

// The place of a node that could run on the device.
Result<Place> ask_app(const NetworkOptions& options, const Graph& graph, std::size_t index) {
  const Node& node = graph.nodes[index];
  const std::string& name = graph.values[node.outputs[0]].name;
  const bool is_whole = options.runs_on_cpu && options.runs_on_cpu(index, name, node.operation.name());
  const float share = is_whole ? 1 : options.cpu_share ? options.cpu_share(index, name, node.operation.name()) : 0;
  if (!(share >= 0 && share <= 1)) {
    return invalid("out of range", "cpu_share is ", share, " for ", place_of(graph, node), "; accepted: 0 to 1");
  }
  if (share == 0 || node.operation.as<Call>() != nullptr) return Place{Side::Home, "", 0, index};
  if (share == 1) return Place{Side::Cpu, "as asked", 0, index};
  if (divisible_rows(graph, node) > 1) return Place{Side::Home, "divided as asked", share, index};
  return Place{Side::Home, "it has no rows of a fixed number to divide", 0, index};
}

}  // namespace

Placement required_places(const Context& context, const Graph& graph) {
  Placement places(graph.nodes.size());
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (context.backend() == Backend::OpenCL && graph.nodes[i].operation.binding().stays_on_host) {
      places[i] = {Side::Cpu, "it has no OpenCL kernel"};
    }
    places[i].origin = i;
  }
  return places;
}

Result<Placement> place_nodes(Environment& environment, Graph& graph) {
  const NetworkOptions& options = environment.options;
  Placement places = required_places(environment.context, graph);
  if (environment.device().is_host()) return places;
  bool has_calls = false;
  bool is_asked = false;
  for (std::size_t i = 0; i < places.size(); ++i) {
    has_calls |= graph.nodes[i].operation.as<Call>() != nullptr;
    if (places[i].side == Side::Cpu) continue;
    TREFOIL_LET(place, ask_app(options, graph, i));
    places[i] = place;
    is_asked |= is_settled(place);
  }
  // Zeros say nothing of the time that loops, branches and shapes from data will take.
  const bool is_timed = options.place_by_timing && !graph.nodes.empty() && !has_calls && graph.observations.empty();
  if (is_timed) {
    Environment trial(environment.context, options, environment.limits);
    trial.reports_bad_indices = false;
    TREFOIL_LET(timed, place_by_timing(trial, graph, places));
    places = timed;
  }
  // Another order may need more memory, which an app that has not asked for both devices should not pay.
  if (is_asked || is_timed) arrange(graph, places);
  return places;
}

}  // namespace trefoil::graph

#include "graph/planning/placement.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <limits>

#include "core/error.h"
#include "graph/execution/executable.h"
#include "graph/lifetimes.h"
#include "graph/stopwatch.h"
#include "runtime/tensor_state.h"

namespace trefoil::graph {
namespace {

constexpr int kTimedRuns = 3;

struct Timings {
  double whole = 0;
  std::vector<double> nodes;
};

// On zeros: memory as it comes may hold subnormals, which are slow.
Result<Timings> time_placement(Environment& environment, const Graph& graph, const Placement& places) {
  Executable executable(environment, std::make_shared<const PreparedGraph>(PreparedGraph{graph, places}));
  TREFOIL_TRY(executable.reshape());
  for (std::size_t i = 0; i + graph.states.size() < graph.inputs.size(); ++i) TREFOIL_TRY(clear(executable.input(i)));
  Timings timings;
  TREFOIL_LET(whole, least_ms(environment.device(), kTimedRuns, [&] { return executable.run(); }));
  timings.whole = whole;
  timings.nodes.assign(places.size(), std::numeric_limits<double>::max());
  for (int run = 0; run < kTimedRuns; ++run) {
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

struct Link {
  double latency_ms;
  double ms_per_byte;
};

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

std::string compared(const Costs& costs, Side side) {
  std::array<char, 96> text{};
  std::snprintf(text.data(), text.size(), "%.3f ms on opencl, %.3f on cpu", costs.home, costs.cpu);
  const bool is_faster = (side == Side::Home) == (costs.home <= costs.cpu);
  return join({text.data(), is_faster ? "" : "; moving it would cost more than it saves"});
}

Result<Placement> place_by_timing(Environment& environment, const Graph& graph, const Placement& fixed) {
  Placement on_cpu(fixed.size(), {Side::Cpu});
  TREFOIL_LET(home, time_placement(environment, graph, fixed));
  TREFOIL_LET(cpu, time_placement(environment, graph, on_cpu));
  TREFOIL_LET(link, time_link(environment.device()));
  remove_waits(home);

  const std::vector<double> live = live_bytes(graph);
  const auto crossing = [&](std::size_t cut) { return link.latency_ms + link.ms_per_byte * live[cut]; };
  std::vector<Costs> costs;
  costs.reserve(fixed.size());
  for (std::size_t i = 0; i < fixed.size(); ++i) {
    const bool is_barred = fixed[i].side == Side::Cpu;
    costs.push_back({is_barred ? std::numeric_limits<double>::infinity() : home.nodes[i], cpu.nodes[i], crossing(i)});
  }
  Placement mixed;
  for (const Side side : cheapest_sides(costs, crossing(fixed.size()))) mixed.push_back({side});

  // The sum of the parts is only an estimate, so a split has to prove itself in a whole run.
  Placement best = home.whole <= cpu.whole ? fixed : on_cpu;
  const auto same_side = [](const Place& a, const Place& b) { return a.side == b.side; };
  if (!std::equal(mixed.begin(), mixed.end(), best.begin(), same_side)) {
    TREFOIL_LET(split, time_placement(environment, graph, mixed));
    if (split.whole < std::min(home.whole, cpu.whole)) best = mixed;
  }
  for (std::size_t i = 0; i < best.size(); ++i) {
    best[i].reason = fixed[i].side == Side::Cpu ? fixed[i].reason : compared(costs[i], best[i].side);
  }
  return best;
}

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

Placement required_places(const Context& context, const Graph& graph) {
  Placement places(graph.nodes.size());
  for (std::size_t i = 0; i < places.size() && context.backend() == Backend::OpenCL; ++i) {
    if (graph.nodes[i].operation.binding().stays_on_host) places[i] = {Side::Cpu, "it has no OpenCL kernel"};
  }
  return places;
}

Result<Placement> place_nodes(Environment& environment, const Graph& graph) {
  const NetworkOptions& options = environment.options;
  Placement places = required_places(environment.context, graph);
  if (environment.device().is_host()) return places;
  bool has_calls = false;
  for (std::size_t i = 0; i < places.size(); ++i) {
    const Node& node = graph.nodes[i];
    const bool is_asked = places[i].side == Side::Home && options.runs_on_cpu &&
                          options.runs_on_cpu(i, graph.values[node.outputs[0]].name, node.operation.name());
    const bool is_call = node.operation.as<Call>() != nullptr;
    if (is_asked && !is_call) places[i] = {Side::Cpu, "as asked"};
    has_calls |= is_call;
  }
  // Zeros say nothing of the time that loops, branches and shapes from data will take.
  if (!options.place_by_timing || graph.nodes.empty() || has_calls || !graph.observations.empty()) return places;
  Environment trial(environment.context, options, environment.limits);
  trial.reports_bad_indices = false;
  return place_by_timing(trial, graph, places);
}

}  // namespace trefoil::graph

#include "cli/bench/model_report.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "cli/bench/hardware_peaks.h"
#include "cli/bench/peaks.h"
#include "cli/bench/processor_name.h"
#include "cli/bench/setups.h"
#include "cli/bench/statistics.h"
#include "cli/random_data.h"
#include "cli/standard_layers.h"
#include "cli/terminal.h"
#include "runtime/access.h"

namespace trefoil::cli {
namespace {

/// For each measurement that only the page needs.
constexpr double kExtraMs = 2000;
constexpr std::size_t kSlowestNodes = 10;

/// Ties keep their order.
std::vector<Record> largest_first(const std::vector<Record>& records, const char* key) {
  std::multimap<double, const Record*, std::greater<>> ranked;
  for (const Record& record : records) ranked.emplace(record.number(key).value_or(0), &record);
  std::vector<Record> sorted;
  sorted.reserve(records.size());
  for (const auto& each : ranked) sorted.push_back(*each.second);
  return sorted;
}

std::vector<Record> describe_nodes(const ReadyNetwork& ready) {
  std::vector<Record> nodes;
  for (const Network::Node& node : ready.network.nodes()) {
    nodes.push_back({{{"node", nodes.size()},
                      {"name", node.name},
                      {"op", node.op},
                      {"backend", name_of(node.backend)},
                      {"kernel", node.kernel}}});
    const auto measured = ready.reasons.find(node.name);
    const std::string& reason = measured != ready.reasons.end() ? measured->second : node.reason;
    if (!reason.empty()) nodes.back().add({"reason", reason});
  }
  return nodes;
}

void add_profile(std::vector<Record>& nodes, const Profiles& profiles, const Statistics& statistics) {
  std::vector<double> medians;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    std::vector<double> times;
    for (const std::vector<double>& profile : profiles) times.push_back(profile[i]);
    medians.push_back(median(times));
  }
  const double total_ms = std::accumulate(medians.begin(), medians.end(), 0.0);
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const Statistics::Work& work = statistics.nodes[i];
    nodes[i].add_all({{{"median_ms", medians[i]},
                       {"share_of_time", total_ms > 0 ? medians[i] / total_ms : 0},
                       {"macs", work.macs},
                       {"bytes", work.bytes}}});
    nodes[i].add_all(describe_rates(work.macs, work.bytes, medians[i]));
  }
}

/// The sums over the profiled nodes of each operator, the slowest operator first.
std::vector<Record> total_by_operator(const std::vector<Record>& nodes) {
  std::map<std::string, std::vector<const Record*>> groups;
  for (const Record& node : nodes) groups[node.text("op")].push_back(&node);
  std::vector<Record> totals;
  for (const auto& group : groups) {
    const auto sum = [&](const char* key) {
      double total = 0;
      for (const Record* node : group.second) total += node->number(key).value_or(0);
      return total;
    };
    const auto macs = static_cast<std::int64_t>(sum("macs"));
    totals.push_back({{{"op", group.first},
                       {"nodes", group.second.size()},
                       {"total_ms", sum("median_ms")},
                       {"share_of_time", sum("share_of_time")},
                       {"macs", macs}}});
    totals.back().add_all(describe_rates(macs, static_cast<std::int64_t>(sum("bytes")), sum("median_ms")));
  }
  return largest_first(totals, "total_ms");
}

/// The standard type nearest to that of the node with the most arithmetic.
StandardType main_type(const Statistics& statistics) {
  Statistics::Work most{0, 0, DataType::F32};
  for (const Statistics::Work& work : statistics.nodes) {
    if (work.macs > most.macs) most = work;
  }
  const auto& [f32, f16, int8] = kStandardTypes;
  if (most.type == DataType::F16) return f16;
  return most.type == DataType::F32 || most.type == DataType::BF16 ? f32 : int8;
}

Result<std::vector<Record>> measure_roof(const Context& context, const StandardType& type) {
  TREFOIL_LET(compute, measure_compute(context, type.type, Deadline(kExtraMs)));
  TREFOIL_LET(bandwidth, measure_bandwidth(context));
  const Field backend{"backend", name_of(context.backend())};
  return std::vector<Record>{{{{"name", "compute"}, {"type", type.name}, backend, {"gmacs_per_s", compute.rate}}},
                             {{{"name", "bandwidth"}, {"type", "f32"}, backend, {"gb_per_s", bandwidth.rate}}}};
}

/// A model, and how it is configured and fed on any backend.
struct Workload {
  const Model& model;
  const NetworkOptions& options;
  const InputFiles& inputs;

  Status feed(Network& network) const {
    return inputs.arrays.empty() ? randomize_inputs(network) : write_inputs(inputs, network);
  }
};

Result<Record> measure_on(const Setup& setup, const Workload& workload, const BenchArguments& arguments) {
  Network network;
  TREFOIL_TRY(network.configure(setup.context, workload.model, workload.options));
  TREFOIL_TRY(workload.feed(network));
  const Sampling sampling{arguments.warmup, arguments.runs, kExtraMs};
  TREFOIL_LET(samples, sample(setup.context, sampling, [&] { return network.run(); }));
  Record row = setup.describe();
  row.add_all(describe_times(samples.times));
  return row;
}

/// One run of a large model can take the reference minutes, so it is timed only when it is named.
Result<std::vector<Record>> measure_backends(const Workload& workload, const BenchArguments& arguments) {
  TREFOIL_LET(setups, open_setups(arguments.target));
  std::vector<Record> rows;
  for (const Setup& setup : setups) {
    if (setup.context.backend() == Backend::Reference && !arguments.target.backend) continue;
    const Result<Record> row = measure_on(setup, workload, arguments);
    if (row.ok()) {
      rows.push_back(*row);
    } else {
      diagnose({"the page lacks ", setup.label(), ": ", row.status().message()});
    }
  }
  return rows;
}

}  // namespace

Result<Report> measure_model(const BenchArguments& arguments, const Model& model, const InputFiles& inputs,
                             double load_ms, Profiles& profiles) {
  NetworkOptions options = arguments.target.network_options();
  if (inputs.arrays.empty()) {
    TREFOIL_LET(shapes, require_shapes(model, arguments.shapes));
    options.input_shapes = std::move(shapes);
  } else {
    fit_options(inputs, options);
  }
  const Workload workload{model, options, inputs};
  const Stopwatch configuring;
  TREFOIL_LET(ready, configure_for_inputs(arguments.target, model, options, inputs));
  load_ms += configuring.elapsed_ms();

  Network& network = ready.network;
  const bool needs_profile = arguments.profile || arguments.trace || arguments.html;
  const auto run_once = [&]() -> Status {
    if (!needs_profile) return network.run();
    TREFOIL_LET(profile, network.profile());
    profiles.push_back(std::move(profile));
    return {};
  };
  TREFOIL_TRY(workload.feed(network));
  TREFOIL_LET(times, time_runs(ready.context, arguments.warmup, arguments.runs, run_once));

  Record summary{{{"model", arguments.model->substr(arguments.model->rfind('/') + 1)},
                  {"backend", name_of(ready.context.backend())},
                  {"device", ready.context.description()},
                  {"processor", processor_name(cpu::read_cores())},
                  {"warmup", arguments.warmup}}};
  summary.add_all(describe_times(times));
  summary.add_all({{{"max_ms", *std::max_element(times.begin(), times.end())},
                    {"load_ms", load_ms},
                    {"kernels_compiled", detail::Access::device(ready.context)->kernels_compiled()},
                    {"arena_bytes", network.arena_bytes()}}});
  std::vector<Record> nodes = describe_nodes(ready);
  if (!needs_profile) return Report{summary, {{"nodes", nodes}}};

  profiles.erase(profiles.begin(), profiles.begin() + arguments.warmup);
  // A run that meets new values may change the nodes. Only the runs of the last list can be reported with it.
  const auto is_outdated = [&](const std::vector<double>& profile) { return profile.size() != nodes.size(); };
  profiles.erase(profiles.begin(), std::find_if(profiles.rbegin(), profiles.rend(), is_outdated).base());
  const Statistics statistics = collect_statistics(network);
  add_profile(nodes, profiles, statistics);
  summary.add({"weight_bytes", statistics.weight_bytes});
  std::vector<Record> slowest = largest_first(nodes, "median_ms");
  slowest.resize(std::min(slowest.size(), kSlowestNodes));
  Report report{summary,
                {{"operators", total_by_operator(nodes)},
                 {"slowest_nodes", slowest},
                 {"nodes", nodes},
                 {"arena", statistics.arena}}};
  if (!arguments.html) return report;

  TREFOIL_LET(peaks, measure_roof(ready.context, main_type(statistics)));
  TREFOIL_LET(backends, measure_backends(workload, arguments));
  report.lists.push_back({"peaks", peaks});
  report.lists.push_back({"backends", backends});
  if (ready.context.backend() != Backend::Cpu) return report;

  const int threads = arguments.target.threads > 0 ? arguments.target.threads : cpu::usable_cores();
  TREFOIL_LET(hardware_peaks, measure_hardware_peaks(threads, kExtraMs));
  report.lists.push_back({"hardware_peaks", hardware_peaks});
  return report;
}

}  // namespace trefoil::cli

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "backend/device.h"
#include "cli/commands.h"
#include "cli/random_data.h"
#include "cli/standard_layers.h"
#include "cli/terminal.h"
#include "cli/timing.h"
#include "runtime/access.h"

namespace trefoil::cli {
namespace {

// A measurement is built as JSON, and the text for people is a view of that, so that the two cannot disagree.
using Json = nlohmann::ordered_json;

std::string text(const Json& value) {
  if (value.is_number_float()) return with_decimals(value.get<double>(), 3);
  return value.is_string() ? value.get<std::string>() : value.dump();
}

/// The given members of each of `objects`, under a heading.
void print_columns(const Json& objects, const std::vector<std::string>& keys) {
  Table table{keys};
  for (const Json& object : objects) {
    std::vector<std::string>& row = table.emplace_back();
    for (const std::string& key : keys) row.push_back(object.contains(key) ? text(object[key]) : "-");
  }
  print_table(table);
}

void print_json(const Json& report) { std::puts(report.dump(2, ' ', true, Json::error_handler_t::replace).c_str()); }

// ---- A model ----

/// `profiles` has every node's time for each timed run, or is empty.
Json describe_nodes(const ReadyNetwork& ready, const std::vector<std::vector<double>>& profiles) {
  Json nodes = Json::array();
  for (const Network::Node& node : ready.network.nodes()) {
    Json entry{{"node", nodes.size()},
               {"name", node.name},
               {"op", node.op},
               {"backend", name_of(node.backend)},
               {"kernel", node.kernel}};
    const auto measured = ready.reasons.find(node.name);
    const std::string& reason = measured != ready.reasons.end() ? measured->second : node.reason;
    if (!reason.empty()) entry["reason"] = reason;
    std::vector<double> times;
    times.reserve(profiles.size());
    for (const std::vector<double>& profile : profiles) times.push_back(profile[nodes.size()]);
    if (!times.empty()) entry["median_ms"] = median(times);
    nodes.push_back(std::move(entry));
  }
  return nodes;
}

Result<Json> measure_model(const BenchArguments& arguments) {
  const Stopwatch loading;
  TREFOIL_LET(model, Model::load(*arguments.model));
  TREFOIL_LET(ready, configure_for(arguments.target, model, arguments.target.network_options()));
  const double load_ms = loading.elapsed_ms();

  Network& network = ready.network;
  std::vector<std::vector<double>> profiles;
  const auto run_once = [&]() -> Status {
    if (!arguments.profile) return network.run();
    TREFOIL_LET(profile, network.profile());
    profiles.push_back(std::move(profile));
    return {};
  };
  TREFOIL_TRY(randomize_inputs(network));
  TREFOIL_LET(times, time_runs(ready.context, arguments.warmup, arguments.runs, run_once));
  if (arguments.profile) profiles.erase(profiles.begin(), profiles.begin() + arguments.warmup);

  return Json{
      {"backend", name_of(ready.context.backend())},
      {"device", ready.context.description()},
      {"warmup", arguments.warmup},
      {"runs", arguments.runs},
      {"median_ms", median(times)},
      {"min_ms", *std::min_element(times.begin(), times.end())},
      {"max_ms", *std::max_element(times.begin(), times.end())},
      {"load_ms", load_ms},
      {"kernels_compiled", detail::Access::device(ready.context)->kernels_compiled()},
      {"arena_bytes", network.arena_bytes()},
      {"nodes", describe_nodes(ready, profiles)},
  };
}

void print_model_report(const Json& report, bool has_profile) {
  const Json& nodes = report["nodes"];
  std::vector<std::string> columns{"node", "op", "backend", "kernel"};
  if (has_profile) columns.insert(columns.begin() + 1, "median_ms");
  if (std::any_of(nodes.begin(), nodes.end(), [](const Json& node) { return node.contains("reason"); })) {
    columns.emplace_back("reason");
  }
  columns.emplace_back("name");
  print_columns(nodes, columns);
  print({});

  Table summary;
  for (const auto& member : report.items()) {
    if (member.key() != "nodes") summary.push_back({member.key(), text(member.value())});
  }
  print_table(summary);
}

// ---- The standard layers ----

Result<std::vector<Context>> open_for_suite(const Target& target) {
  if (target.backend || target.is_automatic) return open_candidates(target);
  std::vector<Context> contexts;
  for (const Backend backend : kBackends) {
    const Result<Context> context = open_context(backend, target);
    if (context.ok()) {
      contexts.push_back(*context);
    } else {
      diagnose({name_of(backend), " is unavailable: ", context.status().message()});
    }
  }
  return contexts;
}

Result<Json> measure_layer(const Context& context, const StandardLayer& layer, const char* type,
                           const BenchArguments& arguments) {
  TREFOIL_LET(ready, configure_layer(context, layer));
  TREFOIL_LET(times, time_runs(context, arguments.warmup, arguments.runs, [&] { return ready.function.run(); }));
  const double median_ms = median(times);
  Json entry{{"name", layer.name},
             {"type", type},
             {"backend", name_of(context.backend())},
             {"kernel", ready.function.kernel()},
             {"median_ms", median_ms}};
  if (layer.macs > 0) entry["gmacs_per_s"] = static_cast<double>(layer.macs) / median_ms / 1e6;
  return entry;
}

Result<Json> measure_suite(const BenchArguments& arguments) {
  TREFOIL_LET(contexts, open_for_suite(arguments.target));
  Json layers = Json::array();
  for (const StandardType& type : kStandardTypes) {
    for (const StandardLayer& layer : standard_layers(type.type)) {
      for (const Context& context : contexts) {
        Result<Json> entry = measure_layer(context, layer, type.name, arguments);
        TREFOIL_TRY(within(join({layer.name, " in ", type.name, " on ", name_of(context.backend())}), entry.status()));
        layers.push_back(std::move(*entry));
      }
    }
  }
  return Json{{"warmup", arguments.warmup}, {"runs", arguments.runs}, {"layers", std::move(layers)}};
}

}  // namespace

Status bench(const BenchArguments& arguments) {
  TREFOIL_LET(report, arguments.model ? measure_model(arguments) : measure_suite(arguments));
  if (arguments.json) {
    print_json(report);
  } else if (arguments.model) {
    print_model_report(report, arguments.profile);
  } else {
    print_columns(report["layers"], {"name", "type", "backend", "median_ms", "gmacs_per_s", "kernel"});
  }
  return {};
}

}  // namespace trefoil::cli

#include "cli/backends.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "cli/files.h"
#include "cli/node_list.h"
#include "cli/random_data.h"
#include "cli/refusals.h"
#include "cli/terminal.h"
#include "cli/timing.h"
#include "ops/general.h"

namespace trefoil::cli {
namespace {

constexpr int kTrialWarmup = 1;
constexpr int kTrialRuns = 5;

std::string environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any
  return value != nullptr ? value : "";
}

std::string cache_folder() {
  if (std::string folder = environment("TREFOIL_CACHE_DIR"); !folder.empty()) return folder;
  if (const std::string folder = environment("XDG_CACHE_HOME"); !folder.empty()) return folder + "/trefoil";
  const std::string home = environment("HOME");
  return home.empty() ? "" : home + "/.cache/trefoil";
}

/// The library lists every node that it refuses, which for a large model hides how few causes there are.
Status group_refusals(const Status& refusal, const Model& model, const NetworkOptions& options) {
  if (std::strstr(refusal.message(), " nodes cannot run:") == nullptr) return refusal;
  const Result<std::vector<NodeSupport>> support = check_support(model, options);
  const Status grouped = support.ok() ? summarize_refusals(*support) : Status();
  return grouped.ok() ? refusal : grouped;
}

Result<ReadyNetwork> configure_quietly(const Context& context, const Target& target, const Model& model,
                                       const NetworkOptions& options) {
  Network network;
  TREFOIL_TRY(group_refusals(network.configure(context, model, options), model, options));
  if (context.backend() == Backend::OpenCL) TREFOIL_TRY(check_node_list(target.on_cpu, network));
  return ReadyNetwork{context, std::move(network)};
}

std::size_t nodes_on(Backend backend, const Network& network) {
  const Span<const Network::Node> nodes = network.nodes();
  return std::count_if(nodes.begin(), nodes.end(), [&](const Network::Node& node) { return node.backend == backend; });
}

void name_cpu_nodes(const ReadyNetwork& ready) {
  if (ready.context.backend() != Backend::OpenCL) return;
  const Span<const Network::Node> nodes = ready.network.nodes();
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i].backend == Backend::OpenCL) continue;
    diagnose({"node ", i, ", ", nodes[i].op, " '", printable(nodes[i].name), "', stays on the CPU: ", nodes[i].reason});
  }
}

Result<double> try_out(ReadyNetwork& ready) {
  TREFOIL_TRY(randomize_inputs(ready.network));
  TREFOIL_LET(times, time_runs(ready.context, kTrialWarmup, kTrialRuns, [&] { return ready.network.run(); }));
  // The real input must not meet the state that the trial left.
  TREFOIL_TRY(ready.network.reset());
  return median(times);
}

// A network on a CPU context has no copies at its ends, so the best placement must also beat that.
Result<ReadyNetwork> configure_fastest(const Context& cpu, const Context& opencl, const Target& target,
                                       const Model& model, NetworkOptions options) {
  TREFOIL_LET(plain, configure_quietly(cpu, target, model, options));
  options.place_by_timing = true;
  Result<ReadyNetwork> placed = configure_quietly(opencl, target, model, options);
  if (placed.status().code() == StatusCode::InvalidArgument) return placed;
  if (!placed.ok()) {
    diagnose({"auto chose cpu (opencl failed: ", placed.status().message(), ")"});
    return std::move(plain);
  }
  for (const Network::Node& node : placed->network.nodes()) plain.reasons[node.name] = node.reason;
  const std::size_t on_opencl = nodes_on(Backend::OpenCL, placed->network);
  if (on_opencl == 0) {
    diagnose({"auto chose cpu (no part of the model gains from opencl)"});
    return std::move(plain);
  }
  const Result<double> tried = try_out(plain);
  // The user's own input may well be valid.
  if (ops::is_bad_index(tried.status())) {
    diagnose({"auto chose cpu (no made-up input has valid indices, so there is no run to time)"});
    return std::move(plain);
  }
  TREFOIL_LET(cpu_ms, tried);
  TREFOIL_LET(placed_ms, try_out(*placed));
  diagnose({"auto chose ", cpu_ms <= placed_ms ? "cpu" : "opencl", " (cpu ", with_decimals(cpu_ms, 3), " ms; ",
            on_opencl, " of ", placed->network.nodes().size(), " nodes on opencl ", with_decimals(placed_ms, 3),
            " ms)"});
  if (cpu_ms <= placed_ms) return std::move(plain);
  name_cpu_nodes(*placed);
  return placed;
}

}  // namespace

NetworkOptions Target::network_options(const std::vector<Shape>& input_shapes) const {
  NetworkOptions options;
  options.half_precision = half_precision;
  options.input_shapes = input_shapes;
  options.runs_on_cpu = [words = on_cpu](std::size_t index, const std::string& name, const std::string& op) {
    return std::any_of(words.begin(), words.end(), [&](const auto& word) { return means_node(word, index, name, op); });
  };
  return options;
}

std::string Target::tuning_file() const {
  std::error_code ignored;
  return tuning.value_or(std::filesystem::exists(default_tuning_file(), ignored) ? default_tuning_file() : "");
}

std::string default_tuning_file() { return cache_folder().empty() ? "" : cache_folder() + "/tuning.txt"; }

Result<Context> open_context(Backend backend, const Target& target) {
  ContextOptions options;
  options.threads = target.threads;
  if (backend != Backend::OpenCL) return Context::create(backend, options);

  options.cache_directory = target.cache_directory.value_or(cache_folder());
  const std::string tuning = target.tuning_file();
  if (!tuning.empty()) {
    TREFOIL_LET(text, read_file(tuning));
    options.tuning = text;
  }
  Result<Context> context = Context::create(backend, options);
  return context.status().code() == StatusCode::BadFile ? within(tuning, context.status()) : context;
}

Result<std::vector<Context>> open_candidates(const Target& target) {
  const bool may_use_opencl = target.is_automatic || target.backend == Backend::OpenCL;
  if (!may_use_opencl && (!target.on_cpu.empty() || target.tuning)) {
    return invalid("--on-cpu and --tuning need --backend opencl or auto");
  }
  TREFOIL_LET(first, open_context(target.backend.value_or(Backend::Cpu), target));
  std::vector<Context> candidates{first};
  if (target.is_automatic) {
    const Result<Context> opencl = open_context(Backend::OpenCL, target);
    if (opencl.ok()) {
      candidates.push_back(*opencl);
    } else if (opencl.status().code() == StatusCode::BadFile) {
      return opencl.status();
    } else {
      diagnose({"auto chose cpu (", opencl.status().message(), ")"});
    }
  }
  return candidates;
}

Result<ReadyNetwork> configure_on(const Context& context, const Target& target, const Model& model,
                                  const NetworkOptions& options) {
  TREFOIL_LET(ready, configure_quietly(context, target, model, options));
  name_cpu_nodes(ready);
  return std::move(ready);
}

Result<ReadyNetwork> configure_for(const Target& target, const Model& model, const NetworkOptions& options) {
  TREFOIL_LET(candidates, open_candidates(target));
  if (candidates.size() == 1) return configure_on(candidates[0], target, model, options);
  return configure_fastest(candidates[0], candidates[1], target, model, options);
}

}  // namespace trefoil::cli

#include "cli/backends.h"

#include "cli/random_data.h"
#include "cli/terminal.h"
#include "cli/timing.h"

namespace trefoil::cli {
namespace {

constexpr int kTrialWarmup = 1;
constexpr int kTrialRuns = 3;

struct Trial {
  ReadyNetwork ready;
  double median_ms;
};

Result<Trial> try_out(const Context& context, const Model& model, const NetworkOptions& options) {
  TREFOIL_LET(ready, configure_on(context, model, options));
  TREFOIL_TRY(randomize_inputs(ready.network));
  TREFOIL_LET(times, time_runs(context, kTrialWarmup, kTrialRuns, [&] { return ready.network.run(); }));
  // The real input must not meet the state that the trial left.
  TREFOIL_TRY(ready.network.reset());
  return Trial{std::move(ready), median(times)};
}

Result<ReadyNetwork> configure_fastest(const std::vector<Context>& candidates, const Model& model,
                                       const NetworkOptions& options) {
  // A model that no backend takes is refused once, not once for each.
  TREFOIL_TRY(Network::validate(model, options));
  std::optional<Trial> fastest;
  std::string times;
  for (const Context& context : candidates) {
    Result<Trial> trial = try_out(context, model, options);
    if (!trial.ok()) {
      diagnose({name_of(context.backend()), " failed: ", trial.status().message()});
      continue;
    }
    times +=
        join({times.empty() ? "" : ", ", name_of(context.backend()), " ", with_decimals(trial->median_ms, 3), " ms"});
    if (!fastest || trial->median_ms < fastest->median_ms) fastest = std::move(*trial);
  }
  if (!fastest) return failure(StatusCode::DeviceError, "no backend could run the model");
  diagnose({"auto chose ", name_of(fastest->ready.context.backend()), " (", times, ")"});
  return std::move(fastest->ready);
}

}  // namespace

Result<Context> open_context(Backend backend, int threads) {
  ContextOptions options;
  options.threads = threads;
  return Context::create(backend, options);
}

Result<std::vector<Context>> open_candidates(const Target& target) {
  TREFOIL_LET(first, open_context(target.backend.value_or(Backend::Cpu), target.threads));
  std::vector<Context> candidates{first};
  if (target.is_automatic) {
    const Result<Context> opencl = open_context(Backend::OpenCL, target.threads);
    if (opencl.ok()) {
      candidates.push_back(*opencl);
    } else {
      diagnose({"auto chose cpu (", opencl.status().message(), ")"});
    }
  }
  return candidates;
}

Result<ReadyNetwork> configure_on(const Context& context, const Model& model, const NetworkOptions& options) {
  Network network;
  TREFOIL_TRY(network.configure(context, model, options));
  for (const Network::Node& node : network.nodes()) {
    if (context.backend() == Backend::OpenCL && node.backend != Backend::OpenCL) {
      diagnose({node.op, " '", printable(node.name), "' stays on the CPU"});
    }
  }
  return ReadyNetwork{context, std::move(network)};
}

Result<ReadyNetwork> configure_for(const Target& target, const Model& model, const NetworkOptions& options) {
  TREFOIL_LET(candidates, open_candidates(target));
  if (candidates.size() == 1) return configure_on(candidates[0], model, options);
  return configure_fastest(candidates, model, options);
}

}  // namespace trefoil::cli

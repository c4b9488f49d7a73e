// From --backend and --threads to a network that is ready to run.
#pragma once

#include <trefoil/network.h>

#include <optional>
#include <vector>

namespace trefoil::cli {

inline constexpr Backend kBackends[] = {Backend::Reference, Backend::Cpu, Backend::OpenCL};

/// As --backend spells it.
constexpr const char* name_of(Backend backend) {
  return backend == Backend::Reference ? "reference" : backend == Backend::Cpu ? "cpu" : "opencl";
}

struct Target {
  std::optional<Backend> backend;  ///< if one was named
  bool is_automatic = false;
  int threads = 0;
  bool half_precision = false;

  NetworkOptions network_options() const {
    NetworkOptions options;
    options.half_precision = half_precision;
    return options;
  }
};

Result<Context> open_context(Backend backend, int threads);

/// The named backend, else the CPU. For `auto`, the fast backends that this machine has.
Result<std::vector<Context>> open_candidates(const Target& target);

struct ReadyNetwork {
  Context context;
  Network network;
};

/// Says on stderr which nodes, if any, stay on the CPU.
Result<ReadyNetwork> configure_on(const Context& context, const Model& model, const NetworkOptions& options);

/// Where there are several candidates, times each and says on stderr which one won.
Result<ReadyNetwork> configure_for(const Target& target, const Model& model, const NetworkOptions& options);

}  // namespace trefoil::cli

// From --backend and the options around it to a network that is ready to run.
#pragma once

#include <trefoil/network.h>

#include <map>
#include <optional>
#include <string>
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
  std::vector<std::string> on_cpu;
  /// A path, or empty for none. Unset means the one in the cache folder, if it is there.
  std::optional<std::string> tuning;
  /// For compiled programs, instead of the cache folder.
  std::optional<std::string> cache_directory;

  NetworkOptions network_options(const std::vector<Shape>& input_shapes = {}) const;
  /// The one that an OpenCL context reads, or empty.
  std::string tuning_file() const;
};

/// In the cache folder. Empty if the environment names none.
std::string default_tuning_file();

Result<Context> open_context(Backend backend, const Target& target);

/// The named backend, else the CPU. For `auto`, the fast backends that this machine has.
Result<std::vector<Context>> open_candidates(const Target& target);

struct ReadyNetwork {
  Context context;
  Network network;
  /// By node name: what `auto` measured before it chose a CPU context instead.
  std::map<std::string, std::string> reasons{};
};

/// Says on stderr which nodes, if any, stay on the CPU.
Result<ReadyNetwork> configure_on(const Context& context, const Target& target, const Model& model,
                                  const NetworkOptions& options);

/// Where there are several candidates, times each and says on stderr which one won.
Result<ReadyNetwork> configure_for(const Target& target, const Model& model, const NetworkOptions& options);

}  // namespace trefoil::cli

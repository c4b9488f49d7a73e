#pragma once

#include <trefoil/network.h>

#include <atomic>
#include <map>
#include <tuple>

#include "graph/graph.h"
#include "graph/planning/placement.h"

namespace trefoil::graph {

/// Constants on a device, as they are or packed. It outlives programs, so that a resized network converts, uploads
/// and packs only what has changed.
struct WeightCache {
  struct Entry {
    Memory host;  ///< which `device` may borrow
    Memory device;
  };

  /// What still holds for `graph`: everything if its values are numbered as before, else nothing. An importer may take
  /// other steps for other shapes.
  WeightCache kept_for(const Graph& graph) const;

  std::vector<std::pair<std::string, TensorInfo>> values;  ///< the names, and the descriptors of lasting constants
  std::map<std::pair<Side, ValueId>, Entry> plain;
  /// By the node's inputs and output, and the kernel that packed them.
  std::map<std::pair<std::vector<ValueId>, std::string>, Memory> packed;
};

/// A graph turned into kernels with fixed addresses.
struct Program {
  struct Step {
    Operation operation;   ///< keeps a Lambda's parameters alive
    KernelPointer kernel;  ///< null where memory is shared instead
    FixedArguments arguments{};
    std::vector<Transfer> transfers{};  ///< before it
    std::string place{};                ///< its operator and name, for errors
  };

  /// Gives a state its initial value, and its next one after a run.
  struct StateCopies {
    Step reset;
    Step advance;
    WeightCache::Entry initial;
  };

  /// In compiler.cpp. `cache` is left with only what the program uses.
  /// `shape_dependent` is empty, or that of a program for the same graph.
  static Result<Program> compile(const Context& context, const Graph& graph, const Placement& placement,
                                 WeightCache& cache, WeightCache shape_dependent = {});

  Status run(const std::atomic<bool>* cancelled = nullptr);
  /// Waits after each step, and gives their milliseconds.
  Result<std::vector<double>> profile(bool with_transfers);

  std::shared_ptr<Device> device;
  Tensor arena;
  Memory cpu_arena;             ///< its twin, if any step of an OpenCL network runs on the CPU
  WeightCache shape_dependent;  ///< what the next program cannot reuse
  std::vector<Step> steps;
  std::vector<Network::Node> nodes;  ///< describing the steps
  std::vector<Transfer> last_transfers;
  std::vector<StateCopies> states;
  /// Left until a run, so that neither `configure` nor `reset` has to wait for a device.
  bool needs_reset = true;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

}  // namespace trefoil::graph

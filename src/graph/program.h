#pragma once

#include <trefoil/network.h>

#include <map>
#include <tuple>

#include "graph/graph.h"

namespace trefoil::graph {

/// Constants on a device, as they are or packed. It outlives programs, so that a resized network converts, uploads
/// and packs nothing twice.
struct WeightCache {
  struct Entry {
    Memory host;  ///< which `device` may borrow
    Memory device;
  };

  std::map<ValueId, Entry> plain;
  /// By the node's inputs and output, and the kernel that packed them.
  std::map<std::pair<std::vector<ValueId>, std::string>, Memory> packed;
};

/// A graph turned into kernels with fixed addresses.
struct Program {
  struct Step {
    Operation operation;   ///< keeps a Lambda's parameters alive
    KernelPointer kernel;  ///< null where memory is shared instead
    FixedArguments arguments;
  };

  /// Gives a state its next value after a run, or its initial one.
  struct StateCopy {
    KernelPointer kernel;
    Address current;
    Address next;
    WeightCache::Entry initial;
  };

  static Result<Program> compile(const Context& context, const Graph& graph, WeightCache& cache);

  Tensor arena;
  WeightCache shape_dependent;  ///< what the next program cannot reuse
  std::vector<Step> steps;
  std::vector<Network::Node> nodes;  ///< describing the steps
  std::vector<StateCopy> states;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
};

}  // namespace trefoil::graph

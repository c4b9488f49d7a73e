#pragma once

#include "graph/execution/buffers.h"

namespace trefoil::graph {

/// For an OpenCL network with nodes on the CPU: a twin in host memory of each buffer that they use, and the copies
/// between the two. When a stage ends, all that outlasts it is on the device.
class Twins {
 public:
  Twins(const Graph& graph, const Schedule& schedule) : graph_(graph), schedule_(schedule) {}

  Status plan(int stage, const Descriptors& descriptors, const Kernels& kernels, const Buffers& buffers);
  Address address(Buffers::Location location) const { return twins_[location.buffer].address() + location.offset; }

  bool has_copies() const { return !copies_.empty(); }
  /// What must cross before a node runs, and after a stage has.
  Status copy_before(int step, Device& device, const Buffers& buffers) const { return copy(step, device, buffers); }
  Status copy_after(int stage, Device& device, const Buffers& buffers) const {
    return copy(graph_.nodes.size() + stage, device, buffers);
  }

 private:
  struct Copies {
    int buffer;
    std::vector<Transfer> transfers;
  };

  Status copy(std::size_t moment, Device& device, const Buffers& buffers) const;

  const Graph& graph_;
  const Schedule& schedule_;
  std::vector<Memory> twins_;
  std::vector<std::vector<Copies>> copies_;  ///< for each node and then each stage; empty if no node is on the CPU
};

}  // namespace trefoil::graph

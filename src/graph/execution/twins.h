#pragma once

#include "graph/execution/buffers.h"
#include "opencl/host_link.h"

namespace trefoil::graph {

/// For an OpenCL network with nodes on the CPU: a twin in host memory of each buffer that they use, and the copies and
/// waits that planning/transfers.h asks for. An arena that both sides share is its own twin. When a stage ends, all
/// that outlasts it is on the device, or on its way there.
class Twins {
 public:
  Twins(Device& device, const Graph& graph, const Schedule& schedule)
      : link_(opencl::host_link(device)), graph_(graph), schedule_(schedule), moments_(schedule.stages.size()) {}

  Status plan(int stage, const Descriptors& descriptors, const Kernels& kernels, const Buffers& buffers);
  Address address(Buffers::Location location) const {
    if (location.buffer == 0 && shared_arena_ != nullptr) return {shared_arena_, location.offset};
    return twins_[location.buffer].address() + location.offset;
  }

  /// Whether the stage has nodes on the CPU. Only then are the calls below needed, in this order.
  bool is_mixed(int stage) const { return !moments_[stage].empty(); }
  Status begin_stage(int stage, const Buffers& buffers) { return after(stage, 0, buffers); }
  Status before_step(int stage, int step, const Buffers& buffers) {
    return before(stage, moment_of(stage, step), buffers);
  }
  Status after_step(int stage, int step, const Buffers& buffers) {
    return after(stage, moment_of(stage, step), buffers);
  }
  Status end_stage(int stage, const Buffers& buffers) {
    return before_step(stage, schedule_.stages[stage].end_node, buffers);
  }

 private:
  int moment_of(int stage, int step) const { return step - schedule_.stages[stage].first_node + 1; }
  Status before(int stage, int moment, const Buffers& buffers);
  Status after(int stage, int moment, const Buffers& buffers);

  opencl::HostLink* link_;
  const Graph& graph_;
  const Schedule& schedule_;
  std::vector<Memory> twins_;
  std::byte* shared_arena_ = nullptr;
  std::vector<std::vector<Moment>> moments_;       ///< by stage
  std::vector<opencl::HostLink::Ticket> tickets_;  ///< by moment, in the stage that is running
};

}  // namespace trefoil::graph

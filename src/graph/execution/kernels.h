#pragma once

#include "graph/execution/descriptors.h"
#include "graph/execution/environment.h"
#include "graph/execution/tied_tables.h"
#include "graph/planning/placement.h"

namespace trefoil::graph {

/// The constants that one node runs on.
struct NodeWeights {
  std::vector<Memory> inputs;  ///< null where an input is not constant, or is packed
  Memory packed;
};

/// The kernel of a group of nodes for the current shapes.
struct GroupKernel {
  std::shared_ptr<const Kernel> kernel;  ///< null for views and calls
  /// The kernel that `weights` are for. It is an earlier one while the group's tensors are empty.
  std::shared_ptr<const Kernel> reader;
  std::shared_ptr<const std::vector<NodeWeights>> weights;  ///< one for each node
  const TiedTable* tied_table = nullptr;                    ///< only for a gather that has one
  bool needs_weights = true;
  std::int32_t channels = 0;  ///< of the image that `weights` are for
  Side side = Side::Home;
  std::shared_ptr<const std::string> reason_to_move{};  ///< null unless its own device could not take it
  std::uint64_t version = 0;                            ///< the sum of those of the descriptors that it was made for
};

/// The kernels and weights of a graph. A copy shares them, and so can undo a resize that fails.
class Kernels {
 public:
  Kernels(Environment& environment, const Graph& graph, const Schedule& schedule, const Placement& placement);

  const GroupKernel& operator[](int group) const { return groups_[group]; }
  Span<const std::int64_t> sizes(int group) const;
  Device& device_on(Side side) const { return side == Side::Cpu ? *cpu_ : environment_->device(); }
  bool has_nodes_on_cpu(const Schedule::Stage& stage) const;

  /// Describes a group's tensors, and gives it a kernel for them. Says whether anything changed.
  Result<bool> reshape(int group, Descriptors& descriptors);
  /// Finds or makes the weights of a stage's kernels. `more_bytes` count against the limit on the total too.
  Status fetch_weights(const Schedule::Stage& stage, const Descriptors& descriptors, std::uint64_t more_bytes);

 private:
  /// One of a group's nodes, as its operator takes it.
  struct Layer {
    Operation operation;
    std::vector<const TensorInfo*> inputs;
    std::vector<TensorInfo> outputs;
  };

  const Node& first_node(int group) const { return graph_->nodes[schedule_->groups[group].nodes[0]]; }
  Result<Layer> infer(int group, Descriptors& descriptors) const;
  Status choose_kernel(int group, const Layer& layer);
  Result<KernelPointer> make(const Node& node, const Layer& layer, Side side, const Kernel* earlier);
  KernelPointer make_for_usual_shapes(const Node& node, Layer layer, Side side);
  void order_weights(int step, const Descriptors& descriptors, NodeWeights& weights,
                     std::vector<WeightCache::Order>& orders) const;

  Environment* environment_;
  const Graph* graph_;
  const Schedule* schedule_;
  const Placement* placement_;
  std::shared_ptr<Device> cpu_;  ///< null unless an OpenCL network has nodes there
  std::shared_ptr<const std::vector<TiedTable>> tied_tables_;
  std::vector<GroupKernel> groups_;
  std::vector<std::int64_t> sizes_;
};

/// A node's operator and name, for messages.
std::string place_of(const Graph& graph, const Node& node);

}  // namespace trefoil::graph

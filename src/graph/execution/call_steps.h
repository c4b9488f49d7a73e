#pragma once

#include "graph/control_flow.h"
#include "graph/execution/buffers.h"

namespace trefoil::graph {

/// Runs a Call. Its graphs read the caller's tensors where they are, and write straight into the caller's buffers.
class CallStep {
 public:
  struct Input {
    Address address() const { return memory->address() + offset; }

    const TensorInfo* info = nullptr;  ///< null if it was left out
    const Memory* memory = nullptr;    ///< null until a run
    std::size_t offset = 0;
  };
  struct Arguments {
    Span<const Input> inputs;
    Span<const std::int64_t> sizes;
  };

  /// The `outputs` share their memory with the caller's buffers, and start with the examples' descriptors.
  static std::unique_ptr<CallStep> make(Environment& environment, const Graph& caller, const Node& node,
                                        std::vector<Port> outputs, int depth);
  virtual ~CallStep() = default;

  /// For a layer, this describes the outputs. A loop or a branch only packs its weights, the first time.
  virtual Status reshape(const Arguments& arguments) = 0;
  virtual Status run(const Arguments& arguments) = 0;
  const TensorInfo& output(std::size_t index) const { return outputs_[index]->info; }

 protected:
  explicit CallStep(std::vector<Port> outputs) : outputs_(std::move(outputs)) {}

  std::vector<Port> outputs_;
};

}  // namespace trefoil::graph

#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Copies tensors on a device, each with its own strides. It keeps its kernel, and so allocates only for descriptors
/// other than the last.
class Copier {
 public:
  Status prepare(Device& device, const TensorInfo& from, const TensorInfo& to) {
    if (from.element_count() == 0 || (kernel_ != nullptr && from == from_ && to == to_)) return {};
    const Operation reshape(op::Reshape{});
    const Binding& binding = reshape.binding(device.backend());
    TREFOIL_LET(kernel, binding.make_map(device, ops::conversion(from, to)));
    kernel_ = std::move(kernel);
    from_ = from;
    to_ = to;
    return {};
  }

  Status copy(Device& device, const TensorInfo& from, Address source, const TensorInfo& to, Address destination) {
    TREFOIL_TRY(prepare(device, from, to));
    return from.element_count() > 0 ? kernel_->run(DirectArguments({source}, destination)) : Status();
  }

 private:
  KernelPointer kernel_;
  TensorInfo from_;
  TensorInfo to_;
};

}  // namespace trefoil::graph

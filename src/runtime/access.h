#pragma once

#include <trefoil/context.h>
#include <trefoil/model.h>
#include <trefoil/network.h>
#include <trefoil/tensor.h>

namespace trefoil::detail {

/// The library's way into its own public handles.
struct Access {
  static Context context(std::shared_ptr<Device> device) { return Context(std::move(device)); }
  static const std::shared_ptr<Device>& device(const Context& context) { return context.device_; }

  static const std::shared_ptr<TensorState>& state(const Tensor& tensor) { return tensor.state_; }
  static Tensor tensor(std::shared_ptr<TensorState> state) {
    Tensor handle;
    handle.state_ = std::move(state);
    return handle;
  }
  /// A second handle to the same tensor.
  static Tensor share(const Tensor& other) { return tensor(other.state_); }

  static const NetworkState& state(const Network& network) { return *network.state_; }

  static Model model(std::shared_ptr<const ModelSource> source) { return Model(std::move(source)); }
  static const ModelSource& source(const Model& model) { return *model.source_; }
};

}  // namespace trefoil::detail

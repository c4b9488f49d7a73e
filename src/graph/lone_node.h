#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Floats from -1 to 1, or any bytes.
std::vector<std::byte> random_values(const TensorInfo& info, std::size_t seed);

/// One node of a graph by itself on a device, with its real constants and with seeded random values for the rest.
class LoneNode {
 public:
  static Result<LoneNode> make(Device& device, const Graph& graph, const Node& node, KernelPointer kernel);

  Status run() const { return kernel_->run(arguments_); }
  /// Runs it, and gives its first output.
  Result<std::vector<std::byte>> output() const;

 private:
  LoneNode(Device& device, KernelPointer kernel) : device_(&device), kernel_(std::move(kernel)) {}

  Result<Address> reserve(std::size_t bytes);
  Result<Address> place(const Value& value, std::size_t seed);

  Device* device_;
  KernelPointer kernel_;
  std::vector<Memory> memory_;
  FixedArguments arguments_;
  std::size_t output_bytes_ = 0;
};

}  // namespace trefoil::graph

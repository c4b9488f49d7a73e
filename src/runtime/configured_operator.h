// What the operator and function levels have in common: an operator fixed to its descriptors.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/binding.h"

namespace trefoil {

struct detail::ConfiguredOperator {
  /// Completes the descriptors of `outputs`. A null first output is the result in place.
  static Result<std::vector<TensorInfo>> describe(const Binding& binding, const void* op, Inputs inputs,
                                                  Inputs outputs);

  /// `owned` is what binding.adopt gave. `overlaps` says that an output shares memory with an input in a way
  /// that the descriptors' addresses do not show.
  static Result<std::shared_ptr<const ConfiguredOperator>> create(const Binding& binding, const void* op,
                                                                  std::shared_ptr<void> owned,
                                                                  const std::shared_ptr<Device>& device, Inputs inputs,
                                                                  Inputs outputs, bool overlaps);

  Status prepare(Span<const Tensor* const> tensors, Address persistent) const;
  Status run(Span<const Tensor* const> input_tensors, Span<Tensor* const> output_tensors, Address temporary,
             Address persistent) const;

  const Binding* binding = nullptr;
  std::string name;
  std::shared_ptr<Device> device;
  std::shared_ptr<void> owned;
  std::vector<std::optional<TensorInfo>> inputs;
  std::vector<TensorInfo> outputs;
  bool in_place = false;
  bool outputs_are_isolated = false;
  KernelPointer kernel;
};

using detail::ConfiguredOperator;

/// The name that the user gave the layer, or else its operator's.
const char* layer_name(const Binding& binding, const void* op);

Status not_configured();
Status over_constant(std::size_t input);
Status overlapping_outputs(std::size_t first, std::size_t second);

}  // namespace trefoil

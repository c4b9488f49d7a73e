#include "runtime/configured_operator.h"

#include <algorithm>

#include "core/error.h"
#include "runtime/axis_order.h"
#include "runtime/overlap.h"
#include "runtime/staging.h"
#include "runtime/tensor_state.h"

namespace trefoil {
namespace {

Status fit_in_place(const Binding& binding, const TensorInfo& input, TensorInfo& result) {
  const bool only_reshapes = binding.sharing == Sharing::SameBytes && input.is_dense();
  if (only_reshapes) return {};
  if (result.shape() != input.shape() || element_size(result.data_type()) != element_size(input.data_type())) {
    return invalid("cannot work in place", "the result is ", result, ", but the first input is ", input);
  }
  if (!input.is_dense()) result = result.with_strides(input.strides());
  return {};
}

// The input cannot stand for a result of another shape, as its descriptor is never edited.
Status advise_null_output(const Binding& binding, const void* op, Inputs inputs, Inputs outputs,
                          const Status& refusal) {
  if (binding.sharing != Sharing::SameBytes || outputs[0] != inputs[0]) return refusal;
  TensorInfo result;
  if (!binding.infer(op, inputs, {&result, 1}).ok()) return refusal;
  return {refusal.code(), join({refusal.message(), ". To work in place with a new shape, pass a null output"})};
}

Status check_constants(Inputs inputs, Inputs outputs) {
  for (const TensorInfo* output : outputs) {
    const auto* found = std::find(inputs.begin(), inputs.end(), output != nullptr ? output : inputs[0]);
    if (found != inputs.end() && (*found)->is_constant()) return over_constant(found - inputs.begin());
  }
  return {};
}

Status infer_outputs(const Binding& binding, const void* op, Inputs inputs, Inputs outputs,
                     std::vector<TensorInfo>& results) {
  const bool in_place = !outputs.empty() && outputs[0] == nullptr;
  for (const TensorInfo* output : outputs) {
    if (output == nullptr && !results.empty()) return invalid("only the first output may be null");
    results.push_back(output != nullptr ? *output : TensorInfo());
  }
  if (in_place && !inputs.empty() && inputs[0] != nullptr && !binding.sets_scale(op)) {
    results[0] = TensorInfo(inputs[0]->data_type(), inputs[0]->quantization());
  }
  const std::vector<TensorInfo> given = results;
  if (const Status inferred = binding.infer(op, inputs, results); !inferred.ok()) {
    return advise_null_output(binding, op, inputs, outputs, explain_axis_order(binding, op, inputs, given, inferred));
  }
  TREFOIL_TRY(check_constants(inputs, outputs));
  if (!in_place) return {};
  TREFOIL_TRY(fit_in_place(binding, *inputs[0], results[0]));
  // Once more, to check the input's strides as an output's.
  return binding.infer(op, inputs, results);
}

Status check_backend(const Binding& binding, const Device& device) {
  if ((binding.backend == Backend::OpenCL) != device.is_host()) return {};
  return invalid("wrong context", "it is ", to_string(device.backend()), ", but ",
                 device.is_host() ? "a CL layer needs opencl" : "an NE layer needs cpu or reference");
}

Status check_tensor(const char* role, std::size_t index, const Tensor* tensor, const TensorInfo& configured,
                    const Device& device) {
  TREFOIL_TRY(check_usable(role, index, tensor, device));
  if (tensor->info() == configured) return {};
  return invalid("not the tensor that was configured", role, " ", index, " is ", tensor->info(), "; expected ",
                 configured);
}

class TensorArguments final : public Arguments {
 public:
  TensorArguments(Span<const Tensor* const> inputs, Span<Tensor* const> outputs) : inputs_(inputs), outputs_(outputs) {}

  const Tensor* input_tensor(std::size_t index) const { return index < inputs_.size() ? inputs_[index] : nullptr; }
  const Tensor* output_tensor(std::size_t index) const { return index < outputs_.size() ? outputs_[index] : nullptr; }

  Address input(std::size_t index) const override {
    const Tensor* tensor = input_tensor(index);
    return tensor != nullptr && tensor->has_memory() ? address_of(*tensor) : Address{};
  }
  Address output(std::size_t index) const override {
    return output_tensor(index) != nullptr ? address_of(*outputs_[index]) : input(0);
  }

 private:
  Span<const Tensor* const> inputs_;
  Span<Tensor* const> outputs_;
};

Status check_inputs(const ConfiguredOperator& op, const TensorArguments& arguments, bool preparing) {
  for (std::size_t i = 0; i < op.inputs.size(); ++i) {
    const std::optional<TensorInfo>& info = op.inputs[i];
    const Tensor* tensor = arguments.input_tensor(i);
    if (!info) {
      if (tensor != nullptr) return invalid("unexpected tensor", "input ", i, " was null at configure");
    } else if (op.kernel->packs(i) == preparing) {
      TREFOIL_TRY(check_tensor("input", i, tensor, *info, *op.device));
    }
  }
  return {};
}

// Strided tensors are copied through the workspace, so only dense ones can collide.
Status check_overlap(const ConfiguredOperator& op, const TensorArguments& arguments, std::size_t o) {
  const TensorInfo& output = op.outputs[o];
  if (op.outputs_are_isolated || !output.is_dense()) return {};
  const Address to = arguments.output(o);
  for (std::size_t i = 0; i < op.inputs.size(); ++i) {
    const std::optional<TensorInfo>& input = op.inputs[i];
    if (!input || !input->is_dense() || op.kernel->packs(i)) continue;
    const Address from = arguments.input(i);
    if (!overlap(*op.device, from, input->byte_size(), to, output.byte_size())) continue;
    if (position(*op.device, from) == position(*op.device, to) && may_share(*op.binding, *input, output)) continue;
    return invalid("overlapping tensors", "output ", o, " shares memory with input ", i,
                   "; to work in place, configure with a null output");
  }
  return {};
}

Status check_earlier_outputs(const ConfiguredOperator& op, const TensorArguments& arguments, std::size_t o) {
  const Address to = arguments.output(o);
  for (std::size_t earlier = 0; earlier < o; ++earlier) {
    const Address other = arguments.output(earlier);
    if (!op.device->is_host() && other.base != to.base) continue;
    if (elements_overlap(op.outputs[earlier], position(*op.device, other), op.outputs[o], position(*op.device, to))) {
      return overlapping_outputs(earlier, o);
    }
  }
  return {};
}

Status check_run(const ConfiguredOperator& op, const TensorArguments& arguments) {
  TREFOIL_TRY(check_inputs(op, arguments, /*preparing=*/false));
  for (std::size_t o = 0; o < op.outputs.size(); ++o) {
    const Tensor* tensor = arguments.output_tensor(o);
    if (o == 0 && op.in_place && (tensor == nullptr || tensor == arguments.input_tensor(0))) {
      TREFOIL_TRY(check_usable("input", 0, arguments.input_tensor(0), *op.device));
    } else {
      TREFOIL_TRY(check_tensor("output", o, tensor, op.outputs[o], *op.device));
    }
    TREFOIL_TRY(check_overlap(op, arguments, o));
    TREFOIL_TRY(check_earlier_outputs(op, arguments, o));
  }
  return {};
}

}  // namespace

const char* layer_name(const Binding& binding, const void* op) {
  const char* label = binding.label(op);
  return label != nullptr ? label : binding.name;
}

Status not_configured() { return failure(StatusCode::NotReady, "not configured: call configure first"); }

Status over_constant(std::size_t input) {
  return invalid("cannot work in place", "input ", input, " is marked constant; give an output with memory of its own");
}

Status overlapping_outputs(std::size_t first, std::size_t second) {
  return invalid("overlapping tensors", "output ", second, " shares memory with output ", first);
}

Result<std::vector<TensorInfo>> ConfiguredOperator::describe(const Binding& binding, const void* op, Inputs inputs,
                                                             Inputs outputs) {
  std::vector<TensorInfo> results;
  TREFOIL_TRY(within(layer_name(binding, op), infer_outputs(binding, op, inputs, outputs, results)));
  return results;
}

Result<std::shared_ptr<const ConfiguredOperator>> ConfiguredOperator::create(const Binding& binding, const void* op,
                                                                             std::shared_ptr<void> owned,
                                                                             const std::shared_ptr<Device>& device,
                                                                             Inputs inputs, Inputs outputs,
                                                                             bool overlaps) {
  auto made = std::make_shared<ConfiguredOperator>();
  made->binding = &binding;
  made->name = layer_name(binding, op);
  made->device = device;
  made->owned = std::move(owned);
  TREFOIL_TRY(within(made->name, check_backend(binding, *device)));
  TREFOIL_LET(results, describe(binding, op, inputs, outputs));

  made->in_place = outputs[0] == nullptr;
  for (const TensorInfo* input : inputs) {
    made->inputs.push_back(input != nullptr ? std::optional(*input) : std::nullopt);
    for (std::size_t o = 0; o < outputs.size() && input != nullptr; ++o) {
      const bool is_same = input == (outputs[o] != nullptr ? outputs[o] : inputs[0]);
      overlaps = overlaps || (is_same && !may_share(binding, *input, results[o]));
    }
  }
  Result<KernelPointer> kernel = make_kernel(binding, op, *device, inputs, results, overlaps);
  TREFOIL_TRY(within(made->name, kernel.status()));
  made->kernel = *std::move(kernel);
  made->outputs = std::move(results);
  made->outputs_are_isolated = overlaps;
  return std::shared_ptr<const ConfiguredOperator>(std::move(made));
}

Status ConfiguredOperator::prepare(Span<const Tensor* const> tensors, Address persistent) const {
  TensorArguments arguments(tensors, {});
  arguments.persistent = persistent;
  TREFOIL_TRY(within(name, check_inputs(*this, arguments, /*preparing=*/true)));
  return within(name, kernel->prepare(arguments));
}

Status ConfiguredOperator::run(Span<const Tensor* const> input_tensors, Span<Tensor* const> output_tensors,
                               Address temporary, Address persistent) const {
  if (input_tensors.size() > inputs.size() || output_tensors.size() > outputs.size()) {
    return within(name, invalid("too many tensors", "got ", input_tensors.size(), " inputs and ", output_tensors.size(),
                                " outputs; expected ", inputs.size(), " and ", outputs.size()));
  }
  TensorArguments arguments(input_tensors, output_tensors);
  arguments.layer = name.c_str();
  arguments.temporary = temporary;
  arguments.persistent = persistent;
  TREFOIL_TRY(within(name, check_run(*this, arguments)));
  return within(name, kernel->run(arguments));
}

}  // namespace trefoil

#include "runtime/staging.h"

#include <algorithm>
#include <vector>

#include "core/error.h"
#include "ops/checks.h"

namespace trefoil {
namespace {

// One tensor's detour through the workspace, if it has a `copy`.
struct StagedTensor {
  KernelPointer copy;
  std::size_t offset = 0;
  bool is_constant = false;

  Address address(const Arguments& outer) const { return (is_constant ? outer.persistent : outer.temporary) + offset; }
};

class StagedArguments final : public Arguments {
 public:
  StagedArguments(const Arguments& outer, const std::vector<StagedTensor>& inputs,
                  const std::vector<StagedTensor>& outputs)
      : Arguments(outer), outer_(outer), inputs_(inputs), outputs_(outputs) {}

  Address input(std::size_t index) const override {
    return index < inputs_.size() && inputs_[index].copy ? inputs_[index].address(outer_) : outer_.input(index);
  }
  Address output(std::size_t index) const override {
    return outputs_[index].copy ? outputs_[index].address(outer_) : outer_.output(index);
  }

 private:
  const Arguments& outer_;
  const std::vector<StagedTensor>& inputs_;
  const std::vector<StagedTensor>& outputs_;
};

class StagedKernel final : public Kernel {
 public:
  StagedKernel(const std::string& name, KernelPointer inner, WorkspaceSize workspace, std::vector<StagedTensor> inputs,
               std::vector<StagedTensor> outputs)
      : Kernel(name),
        inner_(std::move(inner)),
        workspace_(workspace),
        inputs_(std::move(inputs)),
        outputs_(std::move(outputs)) {}

  WorkspaceSize workspace() const override { return workspace_; }
  bool packs(std::size_t input) const override { return inputs_[input].is_constant || inner_->packs(input); }
  const Kernel& without_staging() const override { return *inner_; }
  bool prepares_for_one_shape() const override { return inner_->prepares_for_one_shape(); }

  Status prepare(const Arguments& arguments) const override {
    TREFOIL_TRY(copy_inputs(arguments, /*constants=*/true));
    return inner_->prepare(StagedArguments(arguments, inputs_, outputs_));
  }

  Status run(const Arguments& arguments) const override {
    TREFOIL_TRY(copy_inputs(arguments, /*constants=*/false));
    TREFOIL_TRY(inner_->run(StagedArguments(arguments, inputs_, outputs_)));
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      const StagedTensor& stage = outputs_[i];
      if (stage.copy) {
        TREFOIL_TRY(stage.copy->run(DirectArguments({stage.address(arguments)}, arguments.output(i), arguments.use)));
      }
    }
    return {};
  }

 private:
  Status copy_inputs(const Arguments& arguments, bool constants) const {
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const StagedTensor& stage = inputs_[i];
      if (!stage.copy || stage.is_constant != constants) continue;
      TREFOIL_TRY(stage.copy->run(DirectArguments({arguments.input(i)}, stage.address(arguments), arguments.use)));
    }
    return {};
  }

  KernelPointer inner_;
  WorkspaceSize workspace_;
  std::vector<StagedTensor> inputs_;
  std::vector<StagedTensor> outputs_;
};

// A convolution can write some of the channels of a wider image.
bool writes_in_place(const KernelPointer& kernel, const TensorInfo& dense, const TensorInfo& output) {
  const MapPlan copy = ops::conversion(dense, output);
  const Loop& loop = copy.loop;
  return copy.method == MapPlan::Method::Copy && loop.rank() == 2 && loop.inner().strides[1] == 1 &&
         loop.inner().extent == ops::last_extent(output.shape()) && loop.axis(0).strides[1] > 0 &&
         spread_output(kernel, loop.axis(0).strides[1] * element_size(output.data_type()));
}

struct Staging {
  const Binding& binding;
  Device& device;
  bool isolate_outputs;
  bool widen_floats;
  const Kernel* earlier;

  TensorInfo inner_view(const TensorInfo& info) const {
    if (!widen_floats || !is_narrow_float(info.data_type())) return info.with_strides({});
    return TensorInfo(info.shape(), DataType::F32).as_constant(info.is_constant());
  }

  Result<StagedTensor> stage(const TensorInfo& from, const TensorInfo& to, bool is_constant,
                             WorkspaceLayout& layout) const {
    if (from.element_count() == 0) return StagedTensor{};
    TREFOIL_LET(copy, binding.make_map(device, ops::conversion(from, to)));
    return StagedTensor{std::move(copy),
                        layout.add(std::uint64_t{from.element_count()} *
                                   std::max(element_size(from.data_type()), element_size(to.data_type()))),
                        is_constant};
  }

  Result<KernelPointer> make(const void* op, Inputs inputs, Outputs outputs) const {
    std::vector<TensorInfo> inner_inputs(inputs.size());
    std::vector<const TensorInfo*> pointers(inputs.size());
    std::vector<TensorInfo> inner_outputs;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] != nullptr) pointers[i] = &(inner_inputs[i] = inner_view(*inputs[i]));
    }
    for (const TensorInfo& output : outputs) inner_outputs.push_back(inner_view(output));
    TREFOIL_LET(inner, binding.make(op, device, pointers, inner_outputs, earlier));

    WorkspaceLayout temporary;
    WorkspaceLayout persistent;
    temporary.add(inner->workspace().temporary);
    persistent.add(inner->workspace().persistent);
    std::vector<StagedTensor> input_stages(inputs.size());
    std::vector<StagedTensor> output_stages(outputs.size());
    bool is_staged = false;
    std::string packing = inner->packing();
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] == nullptr || *inputs[i] == inner_inputs[i]) continue;
      const bool is_constant = inputs[i]->is_constant();
      TREFOIL_LET(made, stage(*inputs[i], inner_inputs[i], is_constant, is_constant ? persistent : temporary));
      input_stages[i] = std::move(made);
      if (is_constant) packing += join({", input ", i, " as ", inner_inputs[i].data_type()});
      is_staged = true;
    }
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!isolate_outputs && (outputs[i] == inner_outputs[i] || writes_in_place(inner, inner_outputs[i], outputs[i])))
        continue;
      TREFOIL_LET(made, stage(inner_outputs[i], outputs[i], false, temporary));
      output_stages[i] = std::move(made);
      is_staged = true;
    }
    if (std::max(temporary.size(), persistent.size()) >= kTooLarge) return workspace_too_large();
    if (!is_staged) return std::move(inner);
    const char* widened = outputs[0].data_type() == DataType::BF16 ? " (bf16 as f32)" : " (f16 as f32)";
    const std::string name = inner->name() + (widen_floats ? widened : " (staged)");
    const Fallback fallback = inner->fallback();
    TREFOIL_LET(staged,
                new_kernel<StagedKernel>(name, std::move(inner), WorkspaceSize{temporary.size(), persistent.size()},
                                         std::move(input_stages), std::move(output_stages)));
    set_packing(staged, packing);
    return with_fallback(std::move(staged), fallback);
  }
};

bool are_dense(Inputs inputs, Outputs outputs) {
  for (const TensorInfo* input : inputs) {
    if (input != nullptr && !input->is_dense()) return false;
  }
  for (const TensorInfo& output : outputs) {
    if (!output.is_dense()) return false;
  }
  return true;
}

// Nearly every layer can run on its tensors as they are, and then no descriptor is copied.
Result<KernelPointer> make_in_own_types(const Staging& staging, const void* op, Inputs inputs, Outputs outputs) {
  if (staging.isolate_outputs || !are_dense(inputs, outputs)) return staging.make(op, inputs, outputs);
  Result<KernelPointer> kernel = staging.binding.make(op, staging.device, inputs, outputs, staging.earlier);
  if (!kernel.ok()) return kernel;
  const WorkspaceSize workspace = (*kernel)->workspace();
  if (aligned_size(std::max(workspace.temporary, workspace.persistent)) >= kTooLarge) return workspace_too_large();
  return kernel;
}

}  // namespace

Result<KernelPointer> make_kernel(const Binding& binding, const void* op, Device& device, Inputs inputs,
                                  Outputs outputs, bool isolate_outputs, const Kernel* earlier) {
  if (earlier != nullptr) earlier = &earlier->without_staging();
  Result<KernelPointer> kernel =
      make_in_own_types({binding, device, isolate_outputs, false, earlier}, op, inputs, outputs);
  if (kernel.status().code() != StatusCode::Unsupported) return kernel;
  return Staging{binding, device, isolate_outputs, true, earlier}.make(op, inputs, outputs);
}

}  // namespace trefoil

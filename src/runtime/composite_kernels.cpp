#include "runtime/composite_kernels.h"

#include <array>

#include "backend/host_epilogue.h"
#include "core/error.h"
#include "reference/reference.h"

namespace trefoil {
namespace {

class SequenceKernel final : public Kernel {
 public:
  explicit SequenceKernel(std::vector<KernelPointer> steps)
      : Kernel(steps.empty() ? "nothing" : steps.back()->name()), steps_(std::move(steps)) {}

  Status run(const Arguments& arguments) const override {
    for (const KernelPointer& step : steps_) TREFOIL_TRY(step->run(arguments));
    return {};
  }

 private:
  std::vector<KernelPointer> steps_;
};

class SeparatePostOpsKernel final : public Kernel {
 public:
  struct PostOp {
    KernelPointer kernel;
    std::size_t operand;
  };

  SeparatePostOpsKernel(KernelPointer layer, std::vector<PostOp> post_ops)
      : Kernel(layer->name()), layer_(std::move(layer)), post_ops_(std::move(post_ops)) {}

  WorkspaceSize workspace() const override { return layer_->workspace(); }
  bool packs(std::size_t input) const override { return layer_->packs(input); }
  Status prepare(const Arguments& arguments) const override { return layer_->prepare(arguments); }

  Status run(const Arguments& arguments) const override {
    const Address output = arguments.output(0);
    TREFOIL_TRY(layer_->run(arguments));
    for (const PostOp& post_op : post_ops_) {
      TREFOIL_TRY(post_op.kernel->run(DirectArguments({output, arguments.input(post_op.operand)}, output)));
    }
    return {};
  }

 private:
  KernelPointer layer_;
  std::vector<PostOp> post_ops_;
};

// Unmaps on every path out of a call.
class MappedTensors {
 public:
  explicit MappedTensors(Device& device) : device_(device) {}
  MappedTensors(const MappedTensors&) = delete;
  MappedTensors& operator=(const MappedTensors&) = delete;
  ~MappedTensors() { static_cast<void>(unmap()); }

  Result<void*> map(Address address, std::size_t bytes, bool writable) {
    if (bytes == 0) return static_cast<void*>(nullptr);
    TREFOIL_LET(data, device_.map(address, bytes, writable));
    mapped_[count_++] = {address, data};
    return data;
  }

  Status unmap() {
    Status status;
    for (; count_ > 0; --count_) {
      const Status one = device_.unmap(mapped_[count_ - 1].first, mapped_[count_ - 1].second);
      if (status.ok()) status = one;
    }
    return status;
  }

 private:
  Device& device_;
  std::array<std::pair<Address, void*>, 2 * ops::kMaxLambdaTensors> mapped_{};
  std::size_t count_ = 0;
};

class HostKernel final : public Kernel {
 public:
  HostKernel(const char* name, HostCall call, Device& device, Inputs inputs, Outputs outputs)
      : Kernel(name), call_(std::move(call)), device_(device), outputs_(outputs.begin(), outputs.end()) {
    for (const TensorInfo* input : inputs) inputs_.push_back(input != nullptr ? *input : TensorInfo());
  }

  Status run(const Arguments& arguments) const override {
    if (arguments.use == Arguments::Use::Bind) return {};
    MappedTensors mapped(device_);
    std::array<LambdaTensor<const void>, ops::kMaxLambdaTensors> inputs;
    std::array<LambdaTensor<void>, ops::kMaxLambdaTensors> outputs;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      TREFOIL_LET(data, mapped.map(arguments.input(i), inputs_[i].byte_size(), /*writable=*/false));
      inputs[i] = {&inputs_[i], data};
    }
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      TREFOIL_LET(data, mapped.map(arguments.output(i), outputs_[i].byte_size(), /*writable=*/true));
      outputs[i] = {&outputs_[i], data};
    }
    TREFOIL_TRY(call_({inputs.data(), inputs_.size()}, {outputs.data(), outputs_.size()}));
    return mapped.unmap();
  }

 private:
  HostCall call_;
  Device& device_;
  std::vector<TensorInfo> inputs_;
  std::vector<TensorInfo> outputs_;
};

class MappedKernel final : public Kernel {
 public:
  MappedKernel(KernelPointer inner, Device& device, Inputs inputs, const TensorInfo& output)
      : Kernel(inner->name()), inner_(std::move(inner)), device_(device), output_bytes_(output.byte_size()) {
    for (std::size_t i = 0; i < inputs.size(); ++i) input_bytes_[i] = inputs[i] != nullptr ? inputs[i]->byte_size() : 0;
  }

  WorkspaceSize workspace() const override { return inner_->workspace(); }

  Status run(const Arguments& arguments) const override {
    if (arguments.use == Arguments::Use::Bind) return {};
    MappedTensors mapped(device_);
    OnHost host(arguments);
    const Address output = arguments.output(0);
    TREFOIL_LET(result, mapped.map(output, output_bytes_, /*writable=*/true));
    TREFOIL_LET(temporary, mapped.map(arguments.temporary, workspace().temporary, /*writable=*/true));
    host.result = result;
    host.temporary = {temporary};
    for (std::size_t i = 0; i < input_bytes_.size(); ++i) {
      if (input_bytes_[i] == 0) continue;
      const Address input = arguments.input(i);
      // Bytes that are mapped for writing may not be mapped again.
      const bool is_in_place = input.base == output.base && input.offset == output.offset;
      TREFOIL_LET(data, is_in_place ? host.result : mapped.map(input, input_bytes_[i], /*writable=*/false));
      host.inputs[i] = data;
    }
    TREFOIL_TRY(inner_->run(host));
    return mapped.unmap();
  }

 private:
  struct OnHost final : Arguments {
    explicit OnHost(const Arguments& on_device) : Arguments(on_device) {}

    Address input(std::size_t index) const override { return {inputs[index]}; }
    Address output(std::size_t /*index*/) const override { return {result}; }

    std::array<void*, ops::kMaxLambdaTensors> inputs{};
    void* result = nullptr;
  };

  KernelPointer inner_;
  Device& device_;
  std::array<std::size_t, ops::kMaxLambdaTensors> input_bytes_{};
  std::size_t output_bytes_;
};

}  // namespace

Result<KernelPointer> sequence_kernel(std::vector<KernelPointer> steps) {
  return new_kernel<SequenceKernel>(std::move(steps));
}

Result<KernelPointer> fused_host_kernel(Device& device, const FusedPlan& plan, const Kernel* earlier,
                                        MakeKernel<ConvolutionPlan> make_layer, MakeKernel<BinaryPlan> make_step) {
  const FusedPlan rest = host::absorb_post_ops(plan);
  if (rest.post_ops.empty()) return make_layer(device, rest.convolution, earlier);
  TREFOIL_LET(layer, make_layer(device, rest.convolution, earlier));
  std::vector<SeparatePostOpsKernel::PostOp> post_ops;
  for (const PostOpPlan& post_op : rest.post_ops) {
    TREFOIL_LET(kernel, make_step(device, post_op.step, /*earlier=*/nullptr));
    post_ops.push_back({std::move(kernel), post_op.operand});
  }
  const Kernel& packer = *layer;
  KernelPointer whole = std::make_unique<SeparatePostOpsKernel>(std::move(layer), std::move(post_ops));
  set_packing(whole, packer.packing());
  return whole;
}

Result<KernelPointer> host_kernel(const char* name, HostCall call, Device& device, Inputs inputs, Outputs outputs) {
  return new_kernel<HostKernel>(name, std::move(call), device, inputs, outputs);
}

Result<KernelPointer> mapped_kernel(Result<KernelPointer> inner, Device& device, Inputs inputs, Outputs outputs) {
  TREFOIL_TRY(inner.status());
  return new_kernel<MappedKernel>(*std::move(inner), device, inputs, outputs[0]);
}

Result<KernelPointer> lambda_kernel(const op::Lambda& op, Device& device, Inputs inputs, Outputs outputs) {
  const auto call = [op](LambdaInputs from, LambdaOutputs to) { return reference::lambda(op, from, to); };
  return host_kernel("host callback", call, device, inputs, outputs);
}

}  // namespace trefoil

#include "runtime/compound_kernels.h"

#include <array>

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

class ChainKernel final : public Kernel {
 public:
  ChainKernel(KernelPointer convolution, KernelPointer add, KernelPointer prelu)
      : Kernel(convolution->name()),
        convolution_(std::move(convolution)),
        add_(std::move(add)),
        prelu_(std::move(prelu)) {}

  WorkspaceSize workspace() const override { return convolution_->workspace(); }
  bool packs(std::size_t input) const override { return input < 3 && convolution_->packs(input); }
  Status prepare(const Arguments& arguments) const override { return convolution_->prepare(arguments); }

  Status run(const Arguments& arguments) const override {
    const Address output = arguments.output(0);
    TREFOIL_TRY(convolution_->run(arguments));
    if (add_) TREFOIL_TRY(add_->run(DirectArguments({output, arguments.input(3)}, output)));
    return prelu_ ? prelu_->run(DirectArguments({output, arguments.input(4)}, output)) : Status();
  }

 private:
  KernelPointer convolution_;
  KernelPointer add_;
  KernelPointer prelu_;
};

// Unmaps on every path out of a call.
class MappedTensors {
 public:
  explicit MappedTensors(Device& device) : device_(device) {}
  MappedTensors(const MappedTensors&) = delete;
  MappedTensors& operator=(const MappedTensors&) = delete;
  ~MappedTensors() { static_cast<void>(unmap()); }

  Result<void*> map(Address address, const TensorInfo& info, bool writable) {
    if (info.byte_size() == 0) return static_cast<void*>(nullptr);
    TREFOIL_LET(data, device_.map(address, info.byte_size(), writable));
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
    MappedTensors mapped(device_);
    std::array<LambdaTensor<const void>, ops::kMaxLambdaTensors> inputs;
    std::array<LambdaTensor<void>, ops::kMaxLambdaTensors> outputs;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      TREFOIL_LET(data, mapped.map(arguments.input(i), inputs_[i], /*writable=*/false));
      inputs[i] = {&inputs_[i], data};
    }
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      TREFOIL_LET(data, mapped.map(arguments.output(i), outputs_[i], /*writable=*/true));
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

}  // namespace

Result<KernelPointer> sequence_kernel(std::vector<KernelPointer> steps) {
  return new_kernel<SequenceKernel>(std::move(steps));
}

Result<KernelPointer> chain_kernel(KernelPointer convolution, KernelPointer add, KernelPointer prelu) {
  return new_kernel<ChainKernel>(std::move(convolution), std::move(add), std::move(prelu));
}

Result<KernelPointer> host_kernel(const char* name, HostCall call, Device& device, Inputs inputs, Outputs outputs) {
  return new_kernel<HostKernel>(name, std::move(call), device, inputs, outputs);
}

Result<KernelPointer> lambda_kernel(const op::Lambda& op, Device& device, Inputs inputs, Outputs outputs) {
  const auto call = [op](LambdaInputs from, LambdaOutputs to) { return reference::lambda(op, from, to); };
  return host_kernel("host callback", call, device, inputs, outputs);
}

}  // namespace trefoil

#pragma once

#include <trefoil/operator.h>

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "backend/device.h"
#include "core/error.h"
#include "core/types.h"

namespace trefoil {

using experimental::WorkspaceSize;

/// Where a kernel's tensors and workspace are for one call. Tensors are aligned only to their element.
class Arguments {
 public:
  /// An OpenCL kernel that will only ever run on one set of addresses can be told them once, by a call that runs
  /// nothing. Host kernels are always just run.
  enum class Use { Run, Bind, RunBound };

  /// A null base for an input that was left out.
  virtual Address input(std::size_t index) const = 0;
  virtual Address output(std::size_t index) const = 0;

  Address temporary;
  Address persistent;
  Use use = Use::Run;
  /// The layer's name, for an error that a device finds after `run` has returned.
  const char* layer = "";
  /// False in a run that is only timed, where the inputs are made up and the outputs are never read.
  bool reports_bad_indices = true;

 protected:
  ~Arguments() = default;
};

/// For one kernel to call another on memory of its choosing.
class DirectArguments final : public Arguments {
 public:
  DirectArguments(const std::array<Address, 3>& inputs, Address output, Use how = Use::Run)
      : inputs_(inputs), output_(output) {
    use = how;
  }

  Address input(std::size_t index) const override { return index < inputs_.size() ? inputs_[index] : Address{}; }
  Address output(std::size_t /*index*/) const override { return output_; }

 private:
  std::array<Address, 3> inputs_;
  Address output_;
};

/// Arguments that were looked up beforehand.
struct FixedArguments final : Arguments {
  Address input(std::size_t index) const override { return index < inputs.size() ? inputs[index] : Address{}; }
  Address output(std::size_t index) const override { return outputs[index]; }

  std::vector<Address> inputs;
  std::vector<Address> outputs;
};

/// Why a layer did not get its usual kernel.
struct Fallback {
  std::string reason;         ///< for people; empty if it did
  bool runs_on_host = false;  ///< on mapped memory, as the layer is beyond the device
};

class Kernel;
using KernelPointer = std::unique_ptr<const Kernel>;

/// A plan made ready for one device. It never changes, so many threads may run it, and running allocates nothing.
/// Its output is never empty. Binary and map kernels allow the output to be exactly one of their inputs.
class Kernel {
 public:
  explicit Kernel(std::string name) : name_(std::move(name)) {}
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  /// The name of its candidate.
  const std::string& name() const { return name_; }
  const Fallback& fallback() const { return fallback_; }
  /// Names the layout of the persistent workspace, and is empty if there is nothing in it for another kernel to read.
  /// For one operator with the same parameters, weights, types and quantisation, kernels with equal names prepare
  /// identical bytes, whatever the batch, the image's size or the number of rows. So one `prepare` serves them all.
  const std::string& packing() const { return packing_; }
  /// The backend's own kernel, if this one wraps it in copies of its tensors.
  virtual const Kernel& without_staging() const { return *this; }

  /// These three are for a kernel that has just been made.
  friend void set_packing(const KernelPointer& kernel, const std::string& packing) {
    if (!packing.empty() && kernel->workspace().persistent > 0) kernel->packing_ = packing;
  }
  friend KernelPointer with_fallback(KernelPointer kernel, Fallback fallback) {
    kernel->fallback_ = std::move(fallback);
    return kernel;
  }
  /// Has the kernel start its output's pixels so many bytes apart, and says whether it can.
  friend bool spread_output(const KernelPointer& kernel, std::size_t stride) {
    if (kernel->output_stride_ == 0 || stride < kernel->output_stride_) return false;
    kernel->output_stride_ = stride;
    kernel->pass_on_output_stride();
    return true;
  }

  virtual WorkspaceSize workspace() const { return {}; }
  /// Whether `prepare` takes all that is needed from an input, so that `run` never reads it.
  virtual bool packs(std::size_t /*input*/) const { return false; }
  /// Fills the persistent workspace from constant inputs, with no temporary one. What it writes may depend on the
  /// `packing`, the weights and the quantisation, but not on the image's size or padding.
  virtual Status prepare(const Arguments& /*arguments*/) const { return {}; }
  /// The exception to that.
  virtual bool prepares_for_one_shape() const { return false; }
  /// Whether `prepare` writes all of the persistent workspace, so that its pages may as well be mapped at once.
  virtual bool fills_persistent() const { return true; }
  virtual Status run(const Arguments& arguments) const = 0;

 protected:
  /// A kernel that can write its pixels any distance apart sets this to the bytes of one, and reads it when it runs.
  mutable std::size_t output_stride_ = 0;

 private:
  /// For a kernel that has another one write its output.
  virtual void pass_on_output_stride() const {}

  std::string name_;
  mutable std::string packing_;
  mutable Fallback fallback_;
};

template <class Concrete, class... Parameters>
Result<KernelPointer> new_kernel(Parameters&&... parameters) {
  return KernelPointer(std::make_unique<Concrete>(std::forward<Parameters>(parameters)...));
}

/// A workspace's size is worked out in 64 bits, and stops here so that it fits a 32-bit size_t. Nothing this large is
/// run.
inline constexpr std::uint64_t kTooLarge = kMaxTensorBytes + 1;

constexpr std::size_t aligned_size(std::uint64_t bytes) {
  return bytes < kTooLarge ? round_up<std::size_t>(static_cast<std::size_t>(bytes), kAlignment) : kTooLarge;
}

inline Status workspace_too_large() {
  return failure(StatusCode::OutOfMemory, "the workspace is too large", "the limit is ", kMaxTensorBytes, " bytes");
}

/// Hands out aligned pieces of a workspace whose size is not yet known.
class WorkspaceLayout {
 public:
  /// Returns the piece's offset.
  std::size_t add(std::uint64_t bytes) {
    const std::size_t offset = size_;
    size_ = aligned_size(std::uint64_t{size_} + aligned_size(bytes));
    return offset;
  }
  std::size_t size() const { return size_; }

 private:
  std::size_t size_ = 0;
};

}  // namespace trefoil

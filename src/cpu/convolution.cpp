#include "cpu/convolution.h"

#include <algorithm>

#include "backend/reference_candidates.h"
#include "cpu/cpu.h"
#include "ops/weights.h"

namespace trefoil::cpu {
namespace {

// Few of the layers that are deep enough to overflow have weights that can do it. So the vector kernel, with its 32-bit
// sums, runs unless the weights say otherwise, and then the reference does. Both give the same bytes.
class DeepConvolution final : public Kernel {
 public:
  DeepConvolution(const ConvolutionPlan& plan, KernelPointer narrow, KernelPointer wide)
      : Kernel(narrow->name() + "_or_reference"),
        plan_(plan),
        narrow_(std::move(narrow)),
        wide_(std::move(wide)),
        weight_bytes_(
            weight_format(plan).bytes(static_cast<size_t>(plan.output_channels()) * plan.taps() * plan.group_inputs)),
        bias_bytes_(plan.bias_type != DataType::Unknown ? plan.output_channels() * element_size(plan.bias_type) : 0),
        bias_offset_(aligned_size(weight_bytes_)),
        fits_offset_(
            std::max(narrow_->workspace().persistent, aligned_size(std::uint64_t{bias_offset_} + bias_bytes_))) {}

  WorkspaceSize workspace() const override {
    return {narrow_->workspace().temporary, plan_.constant_weights ? aligned_size(std::uint64_t{fits_offset_} + 1) : 0};
  }
  bool packs(size_t input) const override { return narrow_->packs(input); }
  bool prepares_for_one_shape() const override { return narrow_->prepares_for_one_shape(); }

  Status prepare(const Arguments& arguments) const override {
    if (!plan_.constant_weights) return {};
    const bool fits = sums_fit(arguments);
    *(arguments.persistent + fits_offset_).as<bool>() = fits;
    if (fits) return narrow_->prepare(arguments);
    std::copy_n(arguments.input(1).as(), weight_bytes_, arguments.persistent.as());
    std::copy_n(arguments.input(2).as(), bias_bytes_, (arguments.persistent + bias_offset_).as());
    return {};
  }

  Status run(const Arguments& arguments) const override {
    if (!plan_.constant_weights) return (sums_fit(arguments) ? narrow_ : wide_)->run(arguments);
    if (*(arguments.persistent + fits_offset_).as<bool>()) return narrow_->run(arguments);
    return wide_->run(DirectArguments({arguments.input(0), arguments.persistent, arguments.persistent + bias_offset_},
                                      arguments.output(0)));
  }

 private:
  bool sums_fit(const Arguments& arguments) const {
    return ops::sums_fit_32_bits(plan_, arguments.input(1).as(), arguments.input(2).as());
  }

  ConvolutionPlan plan_;
  KernelPointer narrow_;
  KernelPointer wide_;
  // The persistent workspace has either what the vector kernel packs, or the weights and the bias as they are. After
  // that comes a flag that says which.
  size_t weight_bytes_;
  size_t bias_bytes_;
  size_t bias_offset_;
  size_t fits_offset_;
};

}  // namespace

Result<KernelPointer> without_overflow(const ConvolutionPlan& plan, Result<KernelPointer> narrow) {
  if (!plan.is_deep() || !narrow.ok()) return narrow;
  TREFOIL_LET(wide, reference_candidate<ConvolutionPlan>().make(plan, (*narrow)->name()));
  return new_kernel<DeepConvolution>(plan, *std::move(narrow), std::move(wide));
}

template <>
KernelTable<ConvolutionPlan> kernel_table(Device& device) {
  KernelTable<ConvolutionPlan> table{reference_candidate<ConvolutionPlan>()};
  add_gemm_candidates(table, CpuDevice::of(device));
  add_depthwise_candidates(table, CpuDevice::of(device));
  add_scattered_candidate(table, CpuDevice::of(device));
  add_winograd_candidates(table, CpuDevice::of(device));
  add_integer_winograd_candidates(table, CpuDevice::of(device));
  return table;
}

double convolution_cycles(Device& device, const ConvolutionPlan& plan) {
  return find_cheapest(cached_table(device, kernel_table<ConvolutionPlan>), plan).cost;
}

}  // namespace trefoil::cpu

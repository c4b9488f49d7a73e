#include "reference/normalize.h"
#include "core/dispatch.h"
#include "cpu/cpu.h"
#include "cpu/cpu_device.h"

namespace trefoil::cpu {
namespace {

class NormalizeKernel final : public Kernel {
 public:
  NormalizeKernel(const std::string& name, const CpuDevice& device, const simd::TypeKernels& kernels,
                  const NormalizePlan& plan)
      : Kernel(name), device_(device), kernels_(kernels), plan_(plan) {}

  Status run(const Arguments& arguments) const override {
    const size_t length = plan_.length;
    const size_t row_bytes = length * element_size(plan_.type);
    const std::byte* scale = plan_.has_scale ? arguments.input(1).as() : nullptr;
    const std::byte* shift = plan_.has_shift ? arguments.input(2).as() : nullptr;
    // The rows of one call should stay in the first-level cache between its passes.
    constexpr size_t kCallBytes = 8 << 10;
    const size_t together = std::clamp<size_t>(kCallBytes / row_bytes, 1, simd::NormalizeTask::kMostRows);
    device_.for_ranges(plan_.rows, 60.0 + plan_.length, [&](size_t first, size_t last, size_t /*worker*/) {
      if (length < kernels_.lanes) return run_short_rows(arguments, first, last);
      for (size_t row = first; row < last; row += together) {
        kernels_.normalize_rows({arguments.input(0).as() + row * row_bytes, scale, shift,
                                 arguments.output(0).as() + row * row_bytes, std::min(together, last - row), length,
                                 plan_.epsilon, plan_.centres});
      }
    });
    return {};
  }

 private:
  // Loading part of a vector would take several times as long as the plain loops do.
  void run_short_rows(const Arguments& arguments, size_t first, size_t last) const {
    with_float_type(plan_.type, [&](auto type) {
      using T = decltype(type);
      const T* scale = plan_.has_scale ? arguments.input(1).as<T>() : nullptr;
      const T* shift = plan_.has_shift ? arguments.input(2).as<T>() : nullptr;
      const T* input = arguments.input(0).as<T>();
      T* output = arguments.output(0).as<T>();
      for (size_t at = first * plan_.length; at < last * plan_.length; at += plan_.length) {
        reference::typed::normalize_row(plan_, input + at, scale, shift, output + at);
      }
    });
  }

  const CpuDevice& device_;
  const simd::TypeKernels& kernels_;
  NormalizePlan plan_;
};

}  // namespace

template <>
KernelTable<NormalizePlan> kernel_table(Device& device) {
  KernelTable<NormalizePlan> table{reference_candidate<NormalizePlan>()};
  const CpuDevice& cpu = CpuDevice::of(device);
  for (const simd::TypeKernels* kernels : cpu.processor().reductions()) {
    if (is_float(kernels->type))
      table.push_back(candidate_for_type<NormalizeKernel, NormalizePlan>(cpu, kernels, "normalize"));
  }
  return table;
}

}  // namespace trefoil::cpu

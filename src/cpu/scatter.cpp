#include "cpu/cpu.h"
#include "cpu/cpu_device.h"
#include "cpu/short_rows.h"
#include "cpu/stored_name.h"

namespace trefoil::cpu {
namespace {

// Updates may meet in a row, where their order matters. So threads share the copy of the input and the columns of long
// rows, and never the updates.
class ScatterKernel final : public Kernel {
 public:
  /// `fold` is null if updates replace their rows.
  ScatterKernel(const std::string& name, const CpuDevice& device, const simd::FoldKernel* fold, const ScatterPlan& plan)
      : Kernel(name), device_(device), fold_(fold), plan_(plan) {}

  Status run(const Arguments& arguments) const override {
    constexpr size_t kUnit = 1024;
    const size_t size = element_size(plan_.type);
    const size_t row_bytes = plan_.inner * size;
    const size_t bytes = plan_.length * row_bytes;
    std::byte* output = arguments.output(0).as();
    device_.for_ranges(divide_up(bytes, kUnit), kUnit / 16.0, [&](size_t first, size_t last, size_t /*worker*/) {
      const size_t at = first * kUnit;
      std::memcpy(output + at, arguments.input(0).as() + at, std::min(last * kUnit, bytes) - at);
    });

    const auto* rows = arguments.input(1).as<std::int32_t>();
    const std::byte* updates = arguments.input(2).as();
    // Counting, as in a histogram, would spend its time on calls.
    if (plan_.inner == 1 && fold_ != nullptr && plan_.type == DataType::F32 && plan_.formula == Formula::Add) {
      auto* sums = arguments.output(0).as<float>();
      const auto* terms = arguments.input(2).as<float>();
      for (std::int32_t i = 0; i < plan_.count; ++i) sums[rows[i]] += terms[i];
      return {};
    }
    const double cycles = plan_.count * (kUnit / 16.0);
    device_.for_ranges(divide_up(row_bytes, kUnit), cycles, [&](size_t first, size_t last, size_t /*worker*/) {
      const size_t at = first * kUnit;
      const size_t width = std::min(last * kUnit, row_bytes) - at;
      const size_t length = width / size;
      for (std::int32_t i = 0; i < plan_.count; ++i) {
        const std::byte* from = updates + i * row_bytes + at;
        std::byte* to = output + rows[i] * row_bytes + at;
        fold_ != nullptr ? fold_->columns({from, 1, length, 0, to, true}) : copy_bytes(to, from, width);
      }
    });
    return {};
  }

 private:
  const CpuDevice& device_;
  const simd::FoldKernel* fold_;
  ScatterPlan plan_;
};

Candidate<ScatterPlan> scatter_candidate(const CpuDevice& cpu, const simd::FoldKernel* fold) {
  return {fold == nullptr ? "scatter"
                          : join({fold->name, "_", stored_name(fold->type), "_scatter_", to_string(fold->formula)}),
          [fold](const ScatterPlan& plan) {
            if (fold == nullptr) return plan.replaces && has_no_narrow_floats(plan);
            return !plan.replaces && plan.type == fold->type && plan.formula == fold->formula;
          },
          no_cost<ScatterPlan>,
          [fold, &cpu](const ScatterPlan& plan, const std::string& name) {
            return new_kernel<ScatterKernel>(name, cpu, fold, plan);
          }};
}

}  // namespace

template <>
KernelTable<ScatterPlan> kernel_table(Device& device) {
  const CpuDevice& cpu = CpuDevice::of(device);
  KernelTable<ScatterPlan> table{reference_candidate<ScatterPlan>(), scatter_candidate(cpu, nullptr)};
  for (const simd::FoldKernel* fold : cpu.processor().folds()) table.push_back(scatter_candidate(cpu, fold));
  return table;
}

}  // namespace trefoil::cpu

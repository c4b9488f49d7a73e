#include "reference/softmax.h"
#include "backend/reference_candidates.h"
#include "backend/tables.h"
#include "cpu/cpu.h"
#include "cpu/cpu_device.h"

namespace trefoil::cpu {
namespace {

class SoftmaxKernel final : public Kernel {
 public:
  SoftmaxKernel(const std::string& name, const CpuDevice& device, const simd::TypeKernels& kernels,
                const SoftmaxPlan& plan)
      : Kernel(name),
        device_(device),
        kernels_(kernels),
        plan_(plan),
        table_(make_table(plan)),
        exponentials_(layout_, device, (std::uint64_t{simd::kWideSlack} + plan.length) * sizeof(float)) {}

  WorkspaceSize workspace() const override { return {layout_.size(), 0}; }

  Status run(const Arguments& arguments) const override {
    const size_t row_bytes = plan_.length * element_size(plan_.input.type);
    device_.for_ranges(plan_.rows, 100 + 2.0 * plan_.length, [&](size_t first, size_t last, size_t worker) {
      std::byte* exponentials = exponentials_.of(arguments, worker);
      simd::ElementParameters parameters{};
      parameters.stage = plan_.stage;
      for (size_t row = first; row < last; ++row) {
        const simd::ExponentialSum sum = kernels_.exponentials(arguments.input(0).as() + row * row_bytes, plan_.length,
                                                               plan_.beta, table_.data(), exponentials);
        if (is_float(plan_.input.type)) {
          parameters.scale = 1 / sum.real;
        } else {
          parameters.factor = reference::typed::softmax_row_factor(plan_, sum.fixed);
        }
        kernels_.normalize(parameters, &exponentials, arguments.output(0).as() + row * row_bytes, plan_.length);
      }
    });
    return {};
  }

 private:
  const CpuDevice& device_;
  const simd::TypeKernels& kernels_;
  SoftmaxPlan plan_;
  std::vector<std::int32_t> table_;
  WorkspaceLayout layout_;
  Scratch exponentials_;
};

}  // namespace

template <>
KernelTable<SoftmaxPlan> kernel_table(Device& device) {
  KernelTable<SoftmaxPlan> table{reference_candidate<SoftmaxPlan>()};
  add_candidate_per_type<SoftmaxKernel>(table, CpuDevice::of(device), "softmax");
  // The vector kernels store 16 bits without a zero point, which only ops::WideSoftmax has.
  for (auto candidate = table.begin() + 1; candidate != table.end(); ++candidate) {
    candidate->accepts = [accepts = candidate->accepts](const SoftmaxPlan& plan) {
      return accepts(plan) && (plan.input.type != DataType::QSYMM16 || plan.stage.zero_point == 0);
    };
  }
  return table;
}

}  // namespace trefoil::cpu

#include "cpu/cpu_device.h"
#include "cpu/stateful.h"

namespace trefoil::cpu {
namespace {

class RequantizeKernel final : public Kernel {
 public:
  RequantizeKernel(const std::string& name, const CpuDevice& device, const simd::CellKernels& kernels,
                   const RequantizePlan& plan)
      : Kernel(name), device_(device), kernels_(kernels), plan_(plan) {
    const IntegerRange range = stored_range(plan.output_type);
    stage_ = {0, 0, plan.output_zero_point, range.min, range.max};
  }

  Status run(const Arguments& arguments) const override {
    device_.for_ranges(plan_.count, 1, [&](size_t first, size_t last, size_t /*worker*/) {
      kernels_.rescale({arguments.input(0).as() + first * element_size(plan_.input_type),
                        arguments.output(0).as() + first * element_size(plan_.output_type), last - first,
                        plan_.input_type, plan_.output_type, plan_.input_zero_point, plan_.factor, stage_});
    });
    return {};
  }

 private:
  const CpuDevice& device_;
  const simd::CellKernels& kernels_;
  const RequantizePlan plan_;
  OutputStage stage_;
};

}  // namespace

template <>
KernelTable<StatefulLayer<RequantizePlan>> stateful_table(Device& device) {
  using Layer = StatefulLayer<RequantizePlan>;
  const CpuDevice& cpu = CpuDevice::of(device);
  KernelTable<Layer> table;
  for (const simd::CellKernels* kernels : cpu.processor().cells()) {
    if (kernels->rescale == nullptr) continue;
    table.push_back({join({kernels->name, "_requantize"}), [](const Layer& /*layer*/) { return true; }, no_cost<Layer>,
                     [&cpu, kernels](const Layer& layer, const std::string& name) {
                       return new_kernel<RequantizeKernel>(name, cpu, *kernels, layer.plan);
                     }});
  }
  return table;
}

}  // namespace trefoil::cpu

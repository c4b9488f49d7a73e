#include "cpu/binary.h"
#include "cpu/cpu.h"
#include "cpu/stored_name.h"

namespace trefoil::cpu {
namespace {

std::string formula_name(const simd::ElementKernel& kernel) {
  const std::string what =
      kernel.formula == Formula::Convert ? "to_" + stored_name(kernel.output) : to_string(kernel.formula);
  return join({kernel.name, "_", stored_name(kernel.input), "_", what});
}

simd::ElementParameters formula_parameters(const FormulaPlan& plan) {
  simd::ElementParameters parameters{};
  const IntegerRange range = stored_range(plan.result_type == DataType::S8 ? DataType::S8 : DataType::U8);
  parameters.stage.min = range.min;
  parameters.stage.max = range.max;
  parameters.slope = 1;
  return parameters;
}

}  // namespace

template <>
KernelTable<FormulaPlan> kernel_table(Device& device) {
  const CpuDevice& cpu = CpuDevice::of(device);
  KernelTable<FormulaPlan> table{reference_candidate<FormulaPlan>()};
  for (const simd::ElementKernel* kernel : cpu.processor().formulas()) {
    table.push_back({formula_name(*kernel),
                     [kernel](const FormulaPlan& plan) {
                       return plan.formula == kernel->formula && plan.type == kernel->input &&
                              plan.result_type == kernel->output;
                     },
                     no_cost<FormulaPlan>,
                     [kernel, &cpu](const FormulaPlan& plan, const std::string& name) {
                       return make_broadcasting_kernel(name, cpu, *kernel, formula_parameters(plan), plan.loop,
                                                       operand_count(plan.formula));
                     }});
  }
  return table;
}

}  // namespace trefoil::cpu

// Kernels on plain numbers: formulas and changes of scale.
#include "opencl/candidates.h"
#include "opencl/launch.h"

namespace trefoil::opencl {
namespace {

const char* type_name(DataType stored) {
  if (stored == DataType::F32) return "float";
  if (stored == DataType::U8 || stored == DataType::Bool) return "uchar";
  const std::size_t size = element_size(stored);
  return size == 1 ? "char" : size == 2 ? "short" : size == 4 ? "int" : "long";
}

Result<KernelPointer> make_formula(OpenCLDevice& device, const FormulaPlan& plan, const std::string& name) {
  const std::int32_t count = plan.loop.count();
  if (plan.formula == Formula::Convert) {
    const std::string result =
        join({" -DRESULT=", type_name(plan.result_type), " -DREAL_RESULT=", int{plan.result_type == DataType::F32}});
    const ProgramSource program = on_numbers(sources::convert, plan.type, result);
    TREFOIL_LET(launch, Launch::make(device, program, "convert", count, cl_int{plan.result_type == DataType::Bool}));
    return single_launch(name, std::move(launch), 0);
  }
  const bool is_rare = (plan.formula >= Formula::Sin && plan.formula <= Formula::Elu) ||
                       (plan.formula == Formula::Power && plan.type == DataType::F32);
  const ProgramSource program = on_numbers(sources::formula, plan.type, is_rare ? " -DRARE_FORMULAS" : "");
  if (plan.formula == Formula::Select) {
    TREFOIL_LET(launch, Launch::make(device, program, "choose", count, Nest(plan.loop)));
    return single_launch(name, std::move(launch), 0, 1, 2);
  }
  const Work work = Work(count).taking(kStepsPerFunction);
  TREFOIL_LET(launch, Launch::make(device, program, is_comparison(plan.formula) ? "compare" : "evaluate", work,
                                   Nest(plan.loop), static_cast<cl_int>(plan.formula)));
  return single_launch(name, std::move(launch), 0, 1);
}

Result<KernelPointer> make_requantize(OpenCLDevice& device, const RequantizePlan& plan, const std::string& name) {
  const ProgramSource program = on_numbers(sources::requantize, stored_as(plan.input_type),
                                           join({" -DRESULT=", type_name(stored_as(plan.output_type))}));
  TREFOIL_LET(launch, Launch::make(device, program, "requantize", plan.count, plan.input_zero_point,
                                   plan.output_zero_point, plan.factor));
  return single_launch(name, std::move(launch), 0);
}

}  // namespace

ProgramSource on_numbers(const Source& source, DataType stored, const std::string& more) {
  return {&source, join({"-DNUMBER=", type_name(stored), " -DIS_REAL=", int{stored == DataType::F32},
                         " -DUNSIGNED=", stored == DataType::S64 ? "ulong" : "uint", more})};
}

template <>
KernelTable<FormulaPlan> kernel_table(Device& device) {
  return {candidate(device, "cl_formula", has_no_narrow_floats, make_formula)};
}

template <>
KernelTable<RequantizePlan> kernel_table(Device& device) {
  return {candidate(device, "cl_requantize", accepts_any, make_requantize)};
}

}  // namespace trefoil::opencl

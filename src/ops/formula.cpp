#include "ops/checks.h"
#include "ops/general.h"

namespace trefoil::ops {
namespace {

Status check_operand_type(Formula formula, DataType type) {
  const bool keeps_values =
      formula == Formula::Convert || formula == Formula::Select || is_comparison(formula) || is_extremum(formula);
  const bool fits = is_float(type)           ? !is_bitwise(formula)
                    : is_quantized(type)     ? keeps_values
                    : type == DataType::Bool ? keeps_values || is_bitwise(formula)
                                             : !is_only_for_floats(formula);
  return fits ? Status() : unsupported("unsupported data type", to_string(formula), " does not take ", type);
}

}  // namespace

Status infer(const Evaluate& op, Inputs inputs, TensorInfo& output) {
  const auto count = static_cast<std::size_t>(operand_count(op.formula));
  if (inputs.size() != count) {
    return invalid("wrong number of operands", to_string(op.formula), " takes ", count, "; got ", inputs.size());
  }
  for (const TensorInfo* input : inputs) TREFOIL_TRY(check_movable("an operand", input));
  const TensorInfo& last = *inputs[count - 1];
  TREFOIL_TRY(check_operand_type(op.formula, last.data_type()));
  Shape shape;
  for (std::size_t i = 0; i < count; ++i) {
    if (op.formula == Formula::Select && i == 0) {
      TREFOIL_TRY(check_type("the condition", *inputs[0], DataType::Bool));
    } else {
      TREFOIL_TRY(check_alike("an operand", *inputs[i], last));
    }
    if (!broadcast(shape, inputs[i]->shape(), shape)) {
      return invalid("the shapes do not broadcast", shape, " and ", inputs[i]->shape());
    }
  }
  if (is_comparison(op.formula)) return settle_output(output, shape, DataType::Bool);
  if (op.formula != Formula::Convert) return settle_output_like(output, shape, last);
  TREFOIL_TRY(settle_output(output, shape, output.data_type()));
  return check_movable("output", &output);
}

FormulaPlan lower(const Evaluate& op, Inputs inputs, const TensorInfo& output) {
  FormulaPlan plan;
  plan.formula = op.formula;
  plan.loop = broadcast_loop(inputs, output.shape());
  plan.type = stored_as(inputs[inputs.size() - 1]->data_type());
  const bool tests = is_comparison(op.formula) || op.formula == Formula::Convert;
  plan.result_type = tests && output.data_type() == DataType::Bool ? DataType::Bool : stored_as(output.data_type());
  return plan;
}

Status infer(const Tabulate& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_numeric("input", inputs[0]));
  if (element_size(inputs[0]->data_type()) != 1 || op.formula >= Formula::Convert) {
    return unsupported("a table needs one operand of 8 bits", to_string(op.formula), " of ", *inputs[0]);
  }
  return settle_output(output, inputs[0]->shape(), inputs[0]->data_type());
}

MapPlan lower(const Tabulate& op, Inputs inputs, const TensorInfo& output) {
  MapPlan plan = conversion(*inputs[0], output);
  plan.method = MapPlan::Method::Lookup;
  plan.tabulates = true;
  plan.formula = op.formula;
  return plan;
}

}  // namespace trefoil::ops

#include "ops/recurrent.h"
#include "ops/recurrent_checks.h"

namespace trefoil::ops {

Status infer(const op::SVDF& op, Inputs inputs, Span<TensorInfo> outputs) {
  TREFOIL_TRY(check_recurrent(inputs, outputs.size(), 2));
  TREFOIL_TRY(check_rank("input", *inputs[kInput], 2));
  TREFOIL_TRY(check_clamp(op.activation));
  TREFOIL_TRY(check_matrix("time weights", inputs[kTimeWeights]));
  const Shape& input = inputs[kInput]->shape();
  const Shape& time = inputs[kTimeWeights]->shape();
  const std::int32_t filters = time[0];
  if (op.rank < 1 || filters % op.rank != 0) {
    return invalid("the rank must divide the number of filters", "got ", op.rank, " for ", filters);
  }
  const DataType type = inputs[kInput]->data_type();
  const DataType state_type = is_float(type) ? type : DataType::QSYMM16;
  TREFOIL_TRY(check_type("time weights", *inputs[kTimeWeights], state_type));
  TREFOIL_TRY(check_tensor("feature weights", inputs[kFeatureWeights], {filters, input[1]}, type));
  TREFOIL_TRY(check_symmetric("feature weights", *inputs[kFeatureWeights]));
  TREFOIL_TRY(check_bias(inputs[kBias], {filters / op.rank}, type));
  TREFOIL_TRY(check_tensor("state", inputs[kState], {input[0], product(time)}, state_type));
  TREFOIL_TRY(settle_output(outputs[0], {input[0], filters / op.rank}, type));
  return settle_output_like(outputs[1], inputs[kState]->shape(), *inputs[kState]);
}

SvdfPlan lower(const op::SVDF& op, Inputs inputs, const TensorInfo& output) {
  SvdfPlan plan;
  plan.type = output.data_type();
  plan.batch = output.shape()[0];
  plan.depth = inputs[kInput]->shape()[1];
  plan.units = output.shape()[1];
  plan.rank = op.rank;
  plan.memory = inputs[kTimeWeights]->shape()[1];
  plan.stage = output_stage(output, op.activation);
  if (is_float(plan.type)) return plan;

  // In float, as TFLite's are.
  const auto scale = [&](RecurrentInput input) { return inputs[input]->quantization().scale(); };
  plan.input_zero_point = inputs[kInput]->quantization().zero_point();
  plan.feature_factor = Multiplier::from(scale(kInput) * scale(kFeatureWeights) / scale(kState));
  plan.factor = Multiplier::from(scale(kState) * scale(kTimeWeights) / output.quantization().scale());
  return plan;
}

}  // namespace trefoil::ops

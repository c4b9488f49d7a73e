#include "ops/scaled_integers.h"

#include <cmath>

#include "ops/checks.h"

namespace trefoil::ops {
namespace {

Status check_scaled(const char* name, const TensorInfo& info, bool may_be_s32) {
  const DataType type = info.data_type();
  if (!is_quantized(type) && type != DataType::S16 && !(may_be_s32 && type == DataType::S32)) {
    return unsupported("unsupported data type", name, " is ", type,
                       "; int16 with a zero point, and int32, are made only from integers of 8 or 16 bits");
  }
  const QuantizationInfo& quantization = info.quantization();
  if (!std::isfinite(quantization.scale()) || quantization.scale() <= 0) {
    return invalid("a scale must be positive and finite", name, " has ", quantization.scale());
  }
  const IntegerRange range = stored_range(type);
  if (quantization.zero_point() >= range.min && quantization.zero_point() <= range.max) return {};
  return invalid("zero point out of range", name, " is ", info, "; accepted: ", range.min, " to ", range.max);
}

TensorInfo symmetric(const TensorInfo& input, const TensorInfo& output) {
  return {input.shape(), DataType::QSYMM16, output.quantization().scale()};
}

}  // namespace

Status infer(const Requantize& /*op*/, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_input("input", inputs[0]));
  TREFOIL_TRY(check_scaled("input", *inputs[0], /*may_be_s32=*/inputs[0]->quantization().zero_point() == 0));
  TREFOIL_TRY(check_scaled("output", output, /*may_be_s32=*/true));
  return settle_output(output, inputs[0]->shape(), output.data_type());
}

RequantizePlan lower(const Requantize& /*op*/, Inputs inputs, const TensorInfo& output) {
  const QuantizationInfo& from = inputs[0]->quantization();
  const QuantizationInfo& to = output.quantization();
  return {inputs[0]->data_type(), output.data_type(), product(output.shape()),
          from.zero_point(),      to.zero_point(),    Multiplier::from(double{from.scale()} / to.scale())};
}

Status infer(const WideSoftmax& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_input("input", inputs[0]));
  TREFOIL_TRY(check_type("input", *inputs[0], DataType::QSYMM16));
  TREFOIL_TRY(check_scaled("output", output, /*may_be_s32=*/false));
  TensorInfo result = symmetric(*inputs[0], output);
  TREFOIL_TRY(infer(op.softmax, inputs, result));
  return settle_output(output, result.shape(), DataType::S16);
}

SoftmaxPlan lower(const WideSoftmax& op, Inputs inputs, const TensorInfo& output) {
  SoftmaxPlan plan = lower(op.softmax, inputs, symmetric(*inputs[0], output));
  plan.stage.zero_point = output.quantization().zero_point();
  return plan;
}

}  // namespace trefoil::ops

#include "ops/checks.h"

namespace trefoil::ops {
namespace {

using Method = MapPlan::Method;

Method conversion_method(const TensorInfo& from, const TensorInfo& to) {
  const bool quantized = is_quantized(from.data_type());
  if (from.data_type() == to.data_type() && (!quantized || from.quantization() == to.quantization())) {
    return Method::Copy;
  }
  if (!quantized) return is_float(to.data_type()) ? Method::Real : Method::Quantize;
  if (is_float(to.data_type())) return Method::Dequantize;
  return from.data_type() == DataType::QSYMM16 ? Method::Rescale : Method::Lookup;
}

Method activation_method(Activation::Kind kind, DataType type) {
  if (is_float(type)) return Method::Real;
  if (type != DataType::QSYMM16) return Method::Lookup;
  if (kind == Activation::Kind::Clamp || kind == Activation::Kind::LeakyRelu) return Method::Rescale;
  return kind == Activation::Kind::HardSwish ? Method::HardSwish : Method::Interpolate;
}

// The 512 intervals on each side of zero need only reach to where the function is flat to 16 bits.
int table_shift(Activation::Kind kind, float scale) {
  const float flat_from = kind == Activation::Kind::Tanh ? 6 : kind == Activation::Kind::Logistic ? 12 : HUGE_VALF;
  int shift = 0;
  while (shift < 6 && static_cast<float>(512 << shift) * scale < flat_from) ++shift;
  return shift;
}

Status check_float(const char* name, DataType type) {
  if (is_float(type)) return {};
  return unsupported("unsupported data type", name, " is ", type, "; accepted: F32, F16, BF16");
}

Status check_quantized(const char* name, DataType type) {
  if (is_quantized(type)) return {};
  return invalid("wrong data type", name, " is ", type, "; accepted: QASYMM8, QASYMM8_SIGNED, QSYMM16");
}

}  // namespace

MapPlan conversion(const TensorInfo& from, const TensorInfo& to) {
  MapPlan plan;
  plan.method = conversion_method(from, to);
  const Dims from_strides = from.strides();
  const Dims to_strides = to.strides();
  for (int axis = 0; axis < from.shape().rank(); ++axis) {
    plan.loop.append(from.shape()[axis], {from_strides[axis], to_strides[axis]});
  }
  plan.input = encoding(from);
  plan.output = encoding(to);
  plan.stage = output_stage(to);
  if (plan.method == Method::Lookup || plan.method == Method::Rescale) {
    plan.factor = plan.negative_factor = Multiplier::from(double{plan.input.scale} / plan.output.scale);
  }
  return plan;
}

Status infer(const Activation& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_numeric("input", inputs[0]));
  TREFOIL_TRY(check_activation(op));
  if (op.kind >= Activation::Kind::Elu && inputs[0]->data_type() == DataType::QSYMM16) {
    return unsupported("this activation does not take QSYMM16");
  }
  return settle_output(output, inputs[0]->shape(), inputs[0]->data_type());
}

MapPlan lower(const Activation& op, Inputs inputs, const TensorInfo& output) {
  MapPlan plan = conversion(*inputs[0], output);
  plan.method = activation_method(op.kind, output.data_type());
  plan.function = op.kind;
  plan.slope = op.kind == Activation::Kind::Clamp ? 1 : op.slope;
  plan.intercept = op.intercept;
  plan.stage = output_stage(output, op);
  const float scale = plan.input.scale;
  if (plan.method == Method::HardSwish) {
    plan.negative_factor = Multiplier::from(scale * 0x1p15 / 6);
    plan.factor = Multiplier::from(scale * 0x1p-15 / plan.output.scale);
  } else if (plan.method == Method::Interpolate) {
    plan.table_shift = table_shift(op.kind, scale);
  } else if (plan.method != Method::Real) {
    // In float, as TFLite's are.
    plan.factor = Multiplier::from(scale / plan.output.scale);
    plan.negative_factor = Multiplier::from(scale * plan.slope / plan.output.scale);
  }
  return plan;
}

Status infer(const op::Quantize& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_numeric("input", inputs[0]));
  TREFOIL_TRY(check_quantized("output", output.data_type()));
  const DataType from = inputs[0]->data_type();
  if (op.ties_to_even && !is_float(from) && (from == DataType::QSYMM16 || output.data_type() == DataType::QSYMM16)) {
    return unsupported("ties_to_even takes floats, or 8 bits to 8 bits", "got ", from, " to ", output.data_type());
  }
  return settle_output(output, inputs[0]->shape(), output.data_type());
}

MapPlan lower(const op::Quantize& op, Inputs inputs, const TensorInfo& output) {
  MapPlan plan = conversion(*inputs[0], output);
  plan.ties_to_even = op.ties_to_even;
  return plan;
}

Status infer(const op::Dequantize& /*op*/, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_input("input", inputs[0]));
  TREFOIL_TRY(check_quantized("input", inputs[0]->data_type()));
  return settle_output(output, inputs[0]->shape(), is_float(output.data_type()) ? output.data_type() : DataType::F32);
}

MapPlan lower(const op::Dequantize& /*op*/, Inputs inputs, const TensorInfo& output) {
  return conversion(*inputs[0], output);
}

Status infer(const op::Cast& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_input("input", inputs[0]));
  TREFOIL_TRY(check_float("input", inputs[0]->data_type()));
  TREFOIL_TRY(check_float("the type to cast to", op.to));
  return settle_output(output, inputs[0]->shape(), op.to);
}

MapPlan lower(const op::Cast& /*op*/, Inputs inputs, const TensorInfo& output) {
  return conversion(*inputs[0], output);
}

}  // namespace trefoil::ops

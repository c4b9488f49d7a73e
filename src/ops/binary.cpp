#include <algorithm>
#include <cmath>

#include "ops/checks.h"

namespace trefoil::ops {
namespace {

using Kind = BinaryPlan::Kind;

bool is_identity(const Activation& activation) {
  return activation.kind == Activation::Kind::Clamp && activation.lower == Activation{}.lower &&
         activation.upper == Activation{}.upper;
}

Status join_operand(const char* name, const TensorInfo* operand, const char* others, DataType type, Shape& shape) {
  TREFOIL_TRY(check_input(name, operand));
  TREFOIL_TRY(check_type(name, *operand, type));
  if (broadcast(shape, operand->shape(), shape)) return {};
  return invalid("the shapes do not broadcast", name, " is ", operand->shape(), " and ", others, " is ", shape,
                 "; counted from the end, extents must be equal or 1");
}

Status infer_arithmetic(const Activation& activation, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_input("a", inputs[0]));
  const DataType type = inputs[0]->data_type();
  if (type != DataType::S32) {
    TREFOIL_TRY(check_numeric("a", inputs[0]));
  } else if (!is_identity(activation)) {
    return unsupported("S32 arithmetic takes no activation");
  }
  Shape shape = inputs[0]->shape();
  TREFOIL_TRY(join_operand("b", inputs[1], "a", type, shape));
  TREFOIL_TRY(check_clamp(activation));
  return settle_output(output, shape, type);
}

BinaryPlan broadcast_plan(Kind kind, const Activation& activation, Inputs inputs, const TensorInfo& output) {
  BinaryPlan plan;
  plan.kind = kind;
  plan.type = output.data_type();
  plan.stage = output_stage(output, activation);
  const int rank = output.shape().rank();
  Dims strides[3];
  for (std::size_t i = 0; i < 3; ++i) {
    const bool given = i < inputs.size() && inputs[i] != nullptr;
    strides[i] = broadcast_strides(given ? inputs[i]->shape() : Shape{}, rank);
    plan.zero_points[i] = given ? encoding(*inputs[i]).zero_point : 0;
  }
  for (int axis = 0; axis < rank; ++axis) {
    plan.loop.append(output.shape()[axis], {strides[0][axis], strides[1][axis], strides[2][axis]});
  }
  return plan;
}

float scale(const TensorInfo* info) { return info->quantization().scale(); }

int headroom(DataType type) { return type == DataType::QSYMM16 ? 15 : 20; }

// The real value of one step of the sum, as TFLite chooses it.
double usual_sum_step(Inputs inputs) {
  return std::ldexp(2.0 * std::max(scale(inputs[0]), scale(inputs[1])), -headroom(inputs[0]->data_type()));
}

// Finer than usual where that would drop bits of one input which the output could show. The other input then
// saturates, but only 2^22 output steps away from zero.
double lossless_sum_step(Inputs inputs, const TensorInfo& output) {
  const double finest_input = std::min(scale(inputs[0]), scale(inputs[1]));
  return std::min(usual_sum_step(inputs), std::max(finest_input, std::ldexp(double{scale(&output)}, -8)));
}

void set_sum_step(BinaryPlan& plan, double step, Inputs inputs, const TensorInfo& output) {
  plan.headroom = headroom(plan.type);
  for (std::size_t i = 0; i < 2; ++i) {
    plan.input_factors[i] = Multiplier::from(scale(inputs[i]) / std::ldexp(step, plan.headroom));
  }
  plan.factor = Multiplier::from(step / scale(&output));
}

BinaryPlan sum_plan(Kind kind, const Activation& activation, Inputs inputs, const TensorInfo& output) {
  BinaryPlan plan = broadcast_plan(kind, activation, inputs, output);
  if (is_quantized(plan.type)) set_sum_step(plan, usual_sum_step(inputs), inputs, output);
  return plan;
}

Status apply_exponent(int exponent, DataType type, TensorInfo& output) {
  if (!is_quantized(type)) return invalid("an output exponent needs quantised inputs", "a is ", type);
  if (exponent < -126 || exponent > 127) {
    return invalid("output exponent out of range", "got ", exponent, "; accepted: -126 to 127");
  }
  const QuantizationInfo wanted = QuantizationInfo::power_of_two(exponent);
  if (output.has_shape()) {
    if (output.quantization().scale() == wanted.scale()) return {};
    return invalid("the output's scale is not 2^output_exponent", "it has ", output.quantization(), "; expected scale ",
                   wanted.scale(), ". To work in place with a new exponent, pass a null output");
  }
  // Unsigned values need their zero point to stand for negative sums.
  const std::int32_t zero_point = type == DataType::QASYMM8 ? output.quantization().zero_point() : 0;
  output = TensorInfo(output.data_type(), {wanted.scale(), zero_point});
  return {};
}

}  // namespace

Status infer(const op::PRelu& /*op*/, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_numeric("input", inputs[0]));
  Shape shape = inputs[0]->shape();
  TREFOIL_TRY(join_operand("alpha", inputs[1], "input", inputs[0]->data_type(), shape));
  return settle_output(output, shape, inputs[0]->data_type());
}

// Here and in Multiply the factors are computed in float, as TFLite's are.
BinaryPlan lower(const op::PRelu& /*op*/, Inputs inputs, const TensorInfo& output) {
  BinaryPlan plan = broadcast_plan(Kind::PRelu, {}, inputs, output);
  if (is_quantized(plan.type)) {
    plan.factor = Multiplier::from(scale(inputs[0]) / scale(&output));
    plan.negative_factor = Multiplier::from(scale(inputs[0]) * scale(inputs[1]) / scale(&output));
  }
  return plan;
}

Status infer(const op::Multiply& op, Inputs inputs, TensorInfo& output) {
  return infer_arithmetic(op.activation, inputs, output);
}

BinaryPlan lower(const op::Multiply& op, Inputs inputs, const TensorInfo& output) {
  BinaryPlan plan = broadcast_plan(Kind::Multiply, op.activation, inputs, output);
  if (is_quantized(plan.type)) plan.factor = Multiplier::from(scale(inputs[0]) * scale(inputs[1]) / scale(&output));
  return plan;
}

Status infer(const op::Add& op, Inputs inputs, TensorInfo& output) {
  return infer_arithmetic(op.activation, inputs, output);
}

BinaryPlan lower(const op::Add& op, Inputs inputs, const TensorInfo& output) {
  return sum_plan(Kind::Add, op.activation, inputs, output);
}

Status infer(const op::Subtract& op, Inputs inputs, TensorInfo& output) {
  return infer_arithmetic(op.activation, inputs, output);
}

BinaryPlan lower(const op::Subtract& op, Inputs inputs, const TensorInfo& output) {
  return sum_plan(Kind::Subtract, op.activation, inputs, output);
}

Status infer(const op::Add2D& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_numeric("a", inputs[0]));
  const DataType type = inputs[0]->data_type();
  Shape shape = inputs[0]->shape();
  TREFOIL_TRY(join_operand("b", inputs[1], "a", type, shape));
  TREFOIL_TRY(check_activation(op.activation));
  if (op.activation.kind != Activation::Kind::Clamp && op.activation.kind != Activation::Kind::LeakyRelu) {
    return unsupported("the activation must be a clamp or leaky ReLU, or PReLU given by alpha");
  }
  if (inputs[2] != nullptr) {
    if (!is_identity(op.activation)) return invalid("alpha asks for PReLU, so there can be no other activation");
    const Shape sum = shape;
    TREFOIL_TRY(join_operand("alpha", inputs[2], "the sum", type, shape));
    if (shape != sum) return invalid("alpha is larger than the sum", inputs[2]->shape(), " against ", sum);
  }
  if (op.output_exponent) TREFOIL_TRY(apply_exponent(*op.output_exponent, type, output));
  return settle_output(output, shape, type);
}

BinaryPlan lower(const op::Add2D& op, Inputs inputs, const TensorInfo& output) {
  BinaryPlan plan = broadcast_plan(Kind::Add, op.activation, inputs, output);
  if (inputs[2] != nullptr) {
    plan.negatives = BinaryPlan::Negatives::Slopes;
  } else if (op.activation.kind == Activation::Kind::LeakyRelu) {
    plan.negatives = BinaryPlan::Negatives::Leak;
    plan.leak = op.activation.slope;
  }
  if (!is_quantized(plan.type)) return plan;

  const double step = lossless_sum_step(inputs, output);
  set_sum_step(plan, step, inputs, output);
  plan.slope_shift = plan.type == DataType::QSYMM16 ? 15 : 22;
  const double slope = inputs[2] != nullptr ? std::ldexp(double{scale(inputs[2])}, 31 - plan.slope_shift) : plan.leak;
  plan.negative_factor = Multiplier::from(slope * step / scale(&output));
  return plan;
}

}  // namespace trefoil::ops

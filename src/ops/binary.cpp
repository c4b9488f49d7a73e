#include <algorithm>
#include <cmath>

#include "ops/checks.h"

namespace trefoil::ops {
namespace {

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

BinaryPlan broadcast_plan(BinaryPlan::Kind kind, const Activation& activation, Inputs inputs,
                          const TensorInfo& output) {
  BinaryPlan plan;
  plan.kind = kind;
  plan.type = output.data_type();
  plan.stage = output_stage(output, activation);
  plan.loop = broadcast_loop(inputs, output.shape());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != nullptr) plan.zero_points[i] = encoding(*inputs[i]).zero_point;
  }
  return plan;
}

float scale(const TensorInfo* info) { return info->quantization().scale(); }

int headroom(DataType type) { return type == DataType::QSYMM16 ? 15 : 20; }

BinaryPlan sum_plan(BinaryPlan::Kind kind, const Activation& activation, Inputs inputs, const TensorInfo& output) {
  BinaryPlan plan = broadcast_plan(kind, activation, inputs, output);
  if (!is_quantized(plan.type)) return plan;
  // TFLite's choice of the scale at which to add.
  const double common = 2.0 * std::max(scale(inputs[0]), scale(inputs[1]));
  plan.headroom = headroom(plan.type);
  for (std::size_t i = 0; i < 2; ++i) plan.input_factors[i] = Multiplier::from(scale(inputs[i]) / common);
  plan.factor = Multiplier::from(std::ldexp(common, -plan.headroom) / scale(&output));
  return plan;
}

// With power-of-two scales, sum_plan rounds only once if both inputs fit its headroom with a bit to spare.
bool fits_headroom(Inputs inputs) {
  const double a = scale(inputs[0]);
  const double b = scale(inputs[1]);
  return std::max(a, b) <= std::ldexp(std::min(a, b), headroom(inputs[0]->data_type()) - 2);
}

int binary_exponent(double value) {
  int exponent = 0;
  std::frexp(value, &exponent);
  return exponent;
}

// slope * (a + b) in output steps. Lifting the coarser input, by up to `room` bits, leaves more to the other's weight.
WeightedSum weighted_sum(double slope, int room, Inputs inputs, const TensorInfo& output) {
  const double unit = std::fabs(slope) / scale(&output);
  double factors[2] = {scale(inputs[0]) * unit, scale(inputs[1]) * unit};
  const double finer = std::min(factors[0], factors[1]);
  WeightedSum sum;
  for (std::size_t i = 0; i < 2; ++i) {
    // From here on one step of this input saturates the output, whatever the other is.
    factors[i] = std::min(factors[i], 0x1p16 * std::max(finer, 2.0));
    sum.lifts[i] = std::min(binary_exponent(factors[i]) - binary_exponent(finer), room);
    factors[i] = std::ldexp(factors[i], -sum.lifts[i]);
  }
  const int shift = 30 - binary_exponent(std::max(factors[0], factors[1]));
  for (std::size_t i = 0; i < 2; ++i) {
    sum.weights[i] = static_cast<std::int32_t>(std::llround(std::copysign(std::ldexp(factors[i], shift), slope)));
  }
  // Above 62 every result is zero anyway. Below 2 is a limit that ops.h states.
  sum.shift = std::clamp(shift, 2, 62);
  return sum;
}

Status apply_exponent(int exponent, const TensorInfo& a, TensorInfo& output) {
  const DataType type = a.data_type();
  if (!is_quantized(type)) return invalid("an output exponent needs quantised inputs", "a is ", type);
  if (exponent < -126 || exponent > 127) {
    return invalid("output exponent out of range", "got ", exponent, "; accepted: -126 to 127");
  }
  const float wanted = QuantizationInfo::power_of_two(exponent).scale();
  if (!output.has_shape() && output.quantization().empty()) {
    // Unsigned values need a zero point to stand for negative sums.
    output = TensorInfo(output.data_type(), {wanted, type == DataType::QASYMM8 ? a.quantization().zero_point() : 0});
  }
  if (output.quantization().scale() == wanted) return {};
  return invalid("the output's scale is not 2^output_exponent", "it has ", output.quantization(), "; expected scale ",
                 wanted, ". To work in place with a new exponent, pass a null output");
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
  BinaryPlan plan = broadcast_plan(BinaryPlan::Kind::PRelu, {}, inputs, output);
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
  BinaryPlan plan = broadcast_plan(BinaryPlan::Kind::Multiply, op.activation, inputs, output);
  if (is_quantized(plan.type)) plan.factor = Multiplier::from(scale(inputs[0]) * scale(inputs[1]) / scale(&output));
  return plan;
}

Status infer(const op::Add& op, Inputs inputs, TensorInfo& output) {
  return infer_arithmetic(op.activation, inputs, output);
}

BinaryPlan lower(const op::Add& op, Inputs inputs, const TensorInfo& output) {
  return sum_plan(BinaryPlan::Kind::Add, op.activation, inputs, output);
}

Status infer(const op::Subtract& op, Inputs inputs, TensorInfo& output) {
  return infer_arithmetic(op.activation, inputs, output);
}

BinaryPlan lower(const op::Subtract& op, Inputs inputs, const TensorInfo& output) {
  return sum_plan(BinaryPlan::Kind::Subtract, op.activation, inputs, output);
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
  if (op.output_exponent) TREFOIL_TRY(apply_exponent(*op.output_exponent, *inputs[0], output));
  return settle_output(output, shape, type);
}

BinaryPlan lower(const op::Add2D& op, Inputs inputs, const TensorInfo& output) {
  const bool quantized = is_quantized(output.data_type());
  const bool has_slopes = inputs[2] != nullptr;
  const bool leaks = op.activation.kind == Activation::Kind::LeakyRelu;
  if (!has_slopes && !leaks && (!quantized || fits_headroom(inputs))) {
    return sum_plan(BinaryPlan::Kind::Add, op.activation, inputs, output);
  }
  // A clamp comes here too, as a leak of 1, when its scales are far apart.
  BinaryPlan plan = broadcast_plan(BinaryPlan::Kind::Add, op.activation, inputs, output);
  plan.negatives = has_slopes ? BinaryPlan::Negatives::Slopes : BinaryPlan::Negatives::Leak;
  if (leaks) plan.leak = op.activation.slope;
  if (!quantized) return plan;

  // The bits above an int16, unless a stored slope takes them.
  constexpr int kRoom = 15;
  plan.sum = weighted_sum(1, kRoom, inputs, output);
  plan.negative_sum =
      has_slopes ? weighted_sum(scale(inputs[2]), 0, inputs, output) : weighted_sum(plan.leak, kRoom, inputs, output);
  return plan;
}

}  // namespace trefoil::ops

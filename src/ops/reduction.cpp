#include <algorithm>
#include <cmath>

#include "ops/checks.h"
#include "ops/general.h"

namespace trefoil::ops {
namespace {

bool is_reduced(const Dims& axes, int axis, int rank) {
  return std::any_of(axes.begin(), axes.end(), [&](int listed) { return wrap_axis(listed, rank) == axis; });
}

Status reduce_shape(const Shape& input, const Dims& axes, bool keep_dims, Shape& shape) {
  if (axes.overflowed()) return invalid("too many axes", axes);
  for (const int axis : axes) TREFOIL_TRY(check_axis(axis, input.rank()));
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!is_reduced(axes, axis, input.rank())) {
      shape.push_back(input[axis]);
    } else if (input[axis] == 0) {
      return invalid("an empty axis cannot be reduced", "input is ", input, " and axes are ", axes);
    } else if (keep_dims) {
      shape.push_back(1);
    }
  }
  return {};
}

template <class Plan>
Plan split_axes(const Shape& input, const Dims& axes) {
  const Dims strides = dense_strides(input);
  Plan plan;
  for (int axis = 0; axis < input.rank(); ++axis) {
    (is_reduced(axes, axis, input.rank()) ? plan.reduced : plan.kept).append(input[axis], {strides[axis]});
  }
  return plan;
}

// As TFLite does it, which leaves the mantissa as small as 2^29. Normalising it would move where R rounds.
Multiplier divided(Multiplier factor, std::int32_t count) {
  int shift = 0;
  while (count >> (shift + 1) > 0 && factor.exponent - shift > -31) ++shift;
  return {static_cast<std::int32_t>((std::int64_t{factor.mantissa} << shift) / count), factor.exponent - shift};
}

MeanPlan sum_plan(const Dims& axes, bool is_sum, const TensorInfo& input, const TensorInfo& output) {
  auto plan = split_axes<MeanPlan>(input.shape(), axes);
  plan.input = encoding(input);
  plan.is_sum = is_sum;
  plan.stage = output_stage(output);
  if (is_quantized(plan.input.type)) {
    const IntegerRange range = stored_range(plan.input.type);
    const std::int64_t largest_sum = std::int64_t{plan.reduced.count()} * (range.max - range.min);
    while (largest_sum >> plan.sum_shift > INT32_MAX) ++plan.sum_shift;
    const double ratio = std::ldexp(double{plan.input.scale}, plan.sum_shift) / output.quantization().scale();
    plan.factor = divided(Multiplier::from(ratio), is_sum ? 1 : plan.reduced.count());
  }
  return plan;
}

Status check_one_per_channel(const char* name, const TensorInfo* operand, const TensorInfo& input) {
  if (operand == nullptr) return {};
  TREFOIL_TRY(check_input(name, operand));
  TREFOIL_TRY(check_type(name, *operand, input.data_type()));
  const std::int32_t channels = last_extent(input.shape());
  if (last_extent(operand->shape()) == channels && product(operand->shape()) == channels) return {};
  return invalid("wrong shape", name, " is ", operand->shape(), "; expected ", Shape{channels});
}

}  // namespace

Status infer(const op::ReduceMean& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_numeric("input", inputs[0]));
  Shape shape;
  TREFOIL_TRY(reduce_shape(inputs[0]->shape(), op.axes, op.keep_dims, shape));
  return settle_output(output, shape, inputs[0]->data_type());
}

MeanPlan lower(const op::ReduceMean& op, Inputs inputs, const TensorInfo& output) {
  return sum_plan(op.axes, /*is_sum=*/false, *inputs[0], output);
}

Status infer(const ReduceSum& op, Inputs inputs, TensorInfo& output) {
  return infer(op::ReduceMean{op.axes, op.keep_dims}, inputs, output);
}

MeanPlan lower(const ReduceSum& op, Inputs inputs, const TensorInfo& output) {
  return sum_plan(op.axes, /*is_sum=*/true, *inputs[0], output);
}

Status infer(const Reduce& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_movable("input", inputs[0]));
  TREFOIL_TRY(check_fold(op.formula, inputs[0]->data_type()));
  Shape shape;
  TREFOIL_TRY(reduce_shape(inputs[0]->shape(), op.axes, op.keep_dims, shape));
  return settle_output_like(output, shape, *inputs[0]);
}

ReducePlan lower(const Reduce& op, Inputs inputs, const TensorInfo& output) {
  auto plan = split_axes<ReducePlan>(inputs[0]->shape(), op.axes);
  plan.formula = op.formula;
  plan.type = stored_as(output.data_type());
  return plan;
}

Status infer(const CumulativeSum& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_movable("input", inputs[0]));
  TREFOIL_TRY(check_fold(Formula::Add, inputs[0]->data_type()));
  TREFOIL_TRY(check_axis(op.axis, inputs[0]->shape().rank()));
  return settle_output_like(output, inputs[0]->shape(), *inputs[0]);
}

CumulativeSumPlan lower(const CumulativeSum& op, Inputs /*inputs*/, const TensorInfo& output) {
  const Shape& shape = output.shape();
  const int axis = wrap_axis(op.axis, shape.rank());
  return {product(shape, 0, axis), shape[axis],  product(shape, axis + 1, shape.rank()),
          op.is_exclusive,         op.backwards, output.data_type()};
}

Status infer(const Normalize& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_input("input", inputs[0]));
  const TensorInfo& input = *inputs[0];
  if (!is_float(input.data_type())) return unsupported("a norm takes only floats", "input is ", input);
  TREFOIL_TRY(check_axis(-1, input.shape().rank()));
  if (!std::isfinite(op.epsilon) || op.epsilon < 0) {
    return invalid("epsilon must be finite and not negative", "got ", op.epsilon);
  }
  TREFOIL_TRY(check_one_per_channel("scale", inputs[1], input));
  TREFOIL_TRY(check_one_per_channel("shift", inputs[2], input));
  return settle_output(output, input.shape(), input.data_type());
}

NormalizePlan lower(const Normalize& op, Inputs inputs, const TensorInfo& output) {
  const Shape& shape = output.shape();
  NormalizePlan plan;
  plan.rows = product(shape, 0, shape.rank() - 1);
  plan.length = last_extent(shape);
  plan.centres = op.centres;
  plan.epsilon = op.epsilon;
  plan.has_scale = inputs[1] != nullptr;
  plan.has_shift = inputs[2] != nullptr;
  plan.type = output.data_type();
  return plan;
}

Status infer(const TopK& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_movable("input", inputs[0]));
  Shape shape = inputs[0]->shape();
  TREFOIL_TRY(check_axis(op.axis, shape.rank()));
  std::int32_t& extent = shape[wrap_axis(op.axis, shape.rank())];
  if (op.count < 0 || op.count > extent) {
    return invalid("the count is out of range", "got ", op.count, " for axis ", op.axis, " of ", shape);
  }
  extent = op.count;
  return settle_output(output, shape, DataType::S32);
}

TopKPlan lower(const TopK& op, Inputs inputs, const TensorInfo& /*output*/) {
  const Shape& shape = inputs[0]->shape();
  const int axis = wrap_axis(op.axis, shape.rank());
  return {product(shape, 0, axis),
          shape[axis],
          product(shape, axis + 1, shape.rank()),
          op.count,
          op.greatest,
          op.last_wins_ties,
          stored_as(inputs[0]->data_type())};
}

Status infer(const op::Softmax& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_numeric("input", inputs[0]));
  if (!std::isfinite(op.beta) || op.beta <= 0) return invalid("beta must be positive and finite", "got ", op.beta);
  TREFOIL_TRY(check_axis(-1, inputs[0]->shape().rank()));
  TREFOIL_TRY(settle_output(output, inputs[0]->shape(), inputs[0]->data_type()));
  if (is_quantized(output.data_type()) && output.quantization().scale() < 0x1p-28F) {
    return invalid("the output's scale is too fine for a probability", "got ", output.quantization().scale(),
                   "; the least is 2^-28");
  }
  return {};
}

SoftmaxPlan lower(const op::Softmax& op, Inputs inputs, const TensorInfo& output) {
  const Shape& shape = output.shape();
  SoftmaxPlan plan;
  plan.rows = product(shape, 0, shape.rank() - 1);
  plan.length = last_extent(shape);
  plan.input = encoding(*inputs[0]);
  plan.beta = op.beta;
  plan.stage = output_stage(output);
  if (is_quantized(plan.input.type)) plan.factor = Multiplier::from(0x1p-30 / output.quantization().scale());
  return plan;
}

}  // namespace trefoil::ops

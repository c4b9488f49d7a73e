#include <algorithm>
#include <cmath>

#include "ops/checks.h"

namespace trefoil::ops {
namespace {

bool is_reduced(const op::ReduceMean& op, int axis, int rank) {
  return std::any_of(op.axes.begin(), op.axes.end(), [&](int listed) { return wrap_axis(listed, rank) == axis; });
}

// As TFLite does it, which leaves the mantissa as small as 2^29. Normalising it would move where R rounds.
Multiplier divided(Multiplier factor, std::int32_t count) {
  int shift = 0;
  while (count >> (shift + 1) > 0 && factor.exponent - shift > -31) ++shift;
  return {static_cast<std::int32_t>((std::int64_t{factor.mantissa} << shift) / count), factor.exponent - shift};
}

}  // namespace

Status infer(const op::ReduceMean& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_numeric("input", inputs[0]));
  const Shape& input = inputs[0]->shape();
  if (op.axes.overflowed()) return invalid("too many axes", op.axes);
  for (const int axis : op.axes) TREFOIL_TRY(check_axis(axis, input.rank()));
  Shape shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!is_reduced(op, axis, input.rank())) {
      shape.push_back(input[axis]);
    } else if (input[axis] == 0) {
      return invalid("an empty axis has no mean", "input is ", input, " and axes are ", op.axes);
    } else if (op.keep_dims) {
      shape.push_back(1);
    }
  }
  return settle_output(output, shape, inputs[0]->data_type());
}

MeanPlan lower(const op::ReduceMean& op, Inputs inputs, const TensorInfo& output) {
  const Shape& input = inputs[0]->shape();
  const Dims strides = dense_strides(input);
  MeanPlan plan;
  for (int axis = 0; axis < input.rank(); ++axis) {
    (is_reduced(op, axis, input.rank()) ? plan.reduced : plan.kept).append(input[axis], {strides[axis]});
  }
  plan.input = encoding(*inputs[0]);
  plan.stage = output_stage(output);
  if (is_quantized(plan.input.type)) {
    const IntegerRange range = stored_range(plan.input.type);
    const std::int64_t largest_sum = std::int64_t{plan.reduced.count()} * (range.max - range.min);
    while (largest_sum >> plan.sum_shift > INT32_MAX) ++plan.sum_shift;
    const double ratio = std::ldexp(double{plan.input.scale}, plan.sum_shift) / output.quantization().scale();
    plan.factor = divided(Multiplier::from(ratio), plan.reduced.count());
  }
  return plan;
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

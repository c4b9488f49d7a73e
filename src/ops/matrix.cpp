#include "ops/checks.h"
#include "ops/general.h"
#include "ops/weights.h"

namespace trefoil::ops {
namespace {

ConvolutionPlan product_plan(ConvolutionPlan plan, std::int32_t rows, std::int32_t depth, std::int32_t columns) {
  plan.x.input = plan.x.output = rows;
  plan.group_inputs = depth;
  plan.group_outputs = columns;
  plan.weight_strides = {depth, 0, 1};
  plan.float_scale_product = weight_format(plan).scales != WeightFormat::Scales::PerChannel;
  return plan;
}

struct Matrices {
  Matrices(const Shape& shape, bool transposed)
      : rows(shape[shape.rank() - (transposed ? 1 : 2)]), columns(shape[shape.rank() - (transposed ? 2 : 1)]) {
    for (int axis = 0; axis + 2 < shape.rank(); ++axis) batch.push_back(shape[axis]);
  }

  Shape batch;
  std::int32_t rows;
  std::int32_t columns;
};

}  // namespace

Status infer(const op::FullyConnected& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_numeric("input", inputs[0]));
  TREFOIL_TRY(check_input("weights", inputs[1]));
  TREFOIL_TRY(check_rank("weights", *inputs[1], 2));
  const Shape& weights = inputs[1]->shape();
  TREFOIL_TRY(check_weights(*inputs[0], *inputs[1], inputs[2], weights[0]));
  TREFOIL_TRY(check_clamp(op.activation));

  Shape shape = inputs[0]->shape();
  if (op.keep_dims ? shape.rank() == 0 || last_extent(shape) != weights[1] : product(shape) % weights[1] != 0) {
    return invalid("the input does not divide into rows for these weights", "input is ", shape, " and weights are ",
                   weights, "; expected rows of ", weights[1]);
  }
  if (!op.keep_dims) shape = {product(shape) / weights[1], 0};
  shape[shape.rank() - 1] = weights[0];
  return settle_output(output, shape, weighted_output_type(inputs));
}

ConvolutionPlan lower(const op::FullyConnected& op, Inputs inputs, const TensorInfo& output) {
  const Shape& weights = inputs[1]->shape();
  return product_plan(weighted_plan(*inputs[0], *inputs[1], inputs[2], output, op.activation),
                      product(inputs[0]->shape()) / weights[1], weights[1], weights[0]);
}

Status infer(const IntegerProduct& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_input("a", inputs[0]));
  TREFOIL_TRY(check_input("b", inputs[1]));
  TREFOIL_TRY(check_rank("b", *inputs[1], 2));
  Shape shape = inputs[0]->shape();
  const Shape& b = inputs[1]->shape();
  if (shape.rank() < 2 || last_extent(shape) != b[0]) {
    return invalid("the matrices do not multiply", "a is ", shape, " and b is ", b, "; a needs rows of ", b[0]);
  }
  TREFOIL_TRY(check_weights(*inputs[0], *inputs[1], inputs[2], b[1]));
  if (inputs[2] != nullptr) TREFOIL_TRY(check_type("bias", *inputs[2], DataType::S32));
  TREFOIL_TRY(check_clamp(op.activation));
  shape[shape.rank() - 1] = b[1];
  return settle_output(output, shape, output.data_type() == DataType::S32 ? DataType::S32 : inputs[0]->data_type());
}

ConvolutionPlan lower(const IntegerProduct& op, Inputs inputs, const TensorInfo& output) {
  const Shape& b = inputs[1]->shape();
  ConvolutionPlan plan = product_plan(weighted_plan(*inputs[0], *inputs[1], inputs[2], output, op.activation),
                                      product(inputs[0]->shape()) / b[0], b[0], b[1]);
  plan.weight_strides = {1, 0, b[1]};
  plan.keeps_sums = output.data_type() == DataType::S32;
  // Backends make their tables of factors all the same, and must not divide by zero.
  if (plan.keeps_sums) plan.output_scale = 1;
  return plan;
}

Status infer(const op::MatMul& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_numeric("a", inputs[0]));
  TREFOIL_TRY(check_input("b", inputs[1]));
  const Shape& a_shape = inputs[0]->shape();
  const Shape& b_shape = inputs[1]->shape();
  if (a_shape.rank() < 2 || b_shape.rank() < 2) {
    return invalid("matrices need two axes or more", "a is ", a_shape, " and b is ", b_shape);
  }
  const Matrices a(a_shape, op.transpose_a);
  const Matrices b(b_shape, op.transpose_b);
  Shape shape;
  if (a.columns != b.rows || !broadcast(a.batch, b.batch, shape)) {
    return invalid("the matrices do not multiply", "a is ", a_shape, " with ", a.columns, " columns and b is ", b_shape,
                   " with ", b.rows, " rows; those must be equal, and the leading axes must broadcast");
  }
  TREFOIL_TRY(check_weights(*inputs[0], *inputs[1], nullptr, b.columns));
  shape.push_back(a.rows);
  shape.push_back(b.columns);
  return settle_output(output, shape, weighted_output_type(inputs));
}

MatMulPlan lower(const op::MatMul& op, Inputs inputs, const TensorInfo& output) {
  const Matrices a(inputs[0]->shape(), op.transpose_a);
  const Matrices b(inputs[1]->shape(), op.transpose_b);
  MatMulPlan plan;
  plan.transpose_a = op.transpose_a;
  plan.product = product_plan(weighted_plan(*inputs[0], *inputs[1], nullptr, output, {}), a.rows, a.columns, b.columns);
  if (!op.transpose_b) plan.product.weight_strides = {1, 0, b.columns};

  const int rank = output.shape().rank() - 2;
  const Dims a_strides = broadcast_strides(*inputs[0], rank + 2);
  const Dims b_strides = broadcast_strides(*inputs[1], rank + 2);
  for (int axis = 0; axis < rank; ++axis) {
    plan.batches.append(output.shape()[axis], {a_strides[axis], b_strides[axis]});
  }
  // Against one b, a stack of matrices is just a taller matrix.
  if (!op.transpose_a && plan.batches.inner().strides[1] == 0) {
    plan.product.x.input = plan.product.x.output *= plan.batches.inner().extent;
    plan.batches = plan.batches.without_inner();
  }
  return plan;
}

}  // namespace trefoil::ops

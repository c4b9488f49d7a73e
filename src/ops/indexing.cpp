// Operators that take positions from a tensor.
#include <cstring>

#include "ops/checks.h"
#include "ops/general.h"

namespace trefoil::ops {
namespace {

constexpr const char* kBadIndex = "an index is out of range";

Status check_indices(const TensorInfo* indices) {
  TREFOIL_TRY(check_input("indices", indices));
  if (indices->data_type() == DataType::S32 || indices->data_type() == DataType::S64) return {};
  return invalid("wrong data type", "indices are ", indices->data_type(), "; accepted: S32, S64");
}

}  // namespace

Status infer(const Gather& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_movable("input", inputs[0]));
  TREFOIL_TRY(check_indices(inputs[1]));
  const Shape& input = inputs[0]->shape();
  TREFOIL_TRY(check_axis(op.axis, input.rank()));
  const int gathered = wrap_axis(op.axis, input.rank());
  if (input[gathered] == 0 && inputs[1]->element_count() > 0) {
    return invalid("an empty axis has nothing to gather", "axis ", gathered, " of ", input);
  }
  Shape shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    for (const std::int32_t extent : axis == gathered ? inputs[1]->shape() : Shape{input[axis]}) {
      shape.push_back(extent);
    }
  }
  return settle_output_like(output, shape, *inputs[0]);
}

GatherPlan lower(const Gather& op, Inputs inputs, const TensorInfo& output) {
  const Shape& input = inputs[0]->shape();
  const int axis = wrap_axis(op.axis, input.rank());
  const auto size = static_cast<std::int32_t>(element_size(output.data_type()));
  return {
      product(input, 0, axis), input[axis], product(input, axis + 1, input.rank()) * size, product(inputs[1]->shape()),
      inputs[1]->data_type(),  op.range};
}

Status infer(const Scatter& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_movable("input", inputs[0]));
  TREFOIL_TRY(check_indices(inputs[1]));
  TREFOIL_TRY(check_type("indices", *inputs[1], DataType::S32));
  TREFOIL_TRY(check_rank("indices", *inputs[1], 1));
  TREFOIL_TRY(check_movable("updates", inputs[2]));
  TREFOIL_TRY(check_alike("updates", *inputs[2], *inputs[0]));
  if (op.combine) TREFOIL_TRY(check_fold(*op.combine, inputs[0]->data_type()));
  Shape rows = inputs[0]->shape();
  TREFOIL_TRY(check_axis(0, rows.rank()));
  rows[0] = inputs[1]->shape()[0];
  if (inputs[2]->shape() != rows) {
    return invalid("wrong shape", "updates are ", inputs[2]->shape(), "; expected ", rows);
  }
  return settle_output_like(output, inputs[0]->shape(), *inputs[0]);
}

ScatterPlan lower(const Scatter& op, Inputs inputs, const TensorInfo& output) {
  const Shape& shape = output.shape();
  return {shape[0],    product(shape, 1, shape.rank()),   inputs[1]->shape()[0],
          !op.combine, op.combine.value_or(Formula::Add), stored_as(output.data_type())};
}

Status bad_index(std::int64_t index, std::int32_t length, IndexRange range) {
  return invalid(kBadIndex, "got ", index, " for an axis of ", length, "; accepted: ", least_index(range, length),
                 " to ", length - 1);
}

bool is_bad_index(const Status& status) {
  return status.code() == StatusCode::InvalidArgument && std::strstr(status.message(), kBadIndex) != nullptr;
}

}  // namespace trefoil::ops

// Operators that only move elements. Each is one strided copy or a few.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/bfloat16.h"
#include "core/half.h"
#include "ops/checks.h"
#include "ops/general.h"

namespace trefoil::ops {
namespace {

// Some elements of a tensor.
TensorInfo part_of(const TensorInfo& whole, const Shape& shape, const Dims& strides) {
  return TensorInfo(shape, whole.data_type(), whole.quantization()).with_strides(strides);
}

struct SliceAxis {
  std::int32_t first;
  std::int32_t count;
  std::int32_t step;
};

SliceAxis slice_axis(const op::StridedSlice& op, int axis, std::int32_t extent) {
  if (axis >= op.begin.rank()) return {0, extent, 1};
  const std::int64_t step = op.step.rank() > 0 ? op.step[axis] : 1;
  const auto resolve = [&](std::int64_t index) {
    const std::int64_t least = step > 0 ? 0 : -1;
    return std::clamp<std::int64_t>(index < 0 ? index + extent : index, least, extent + least);
  };
  const std::int64_t first = resolve(op.begin[axis]);
  const std::int64_t distance = (resolve(op.end[axis]) - first) * (step > 0 ? 1 : -1);
  const auto count = static_cast<std::int32_t>(distance > 0 ? divide_up(distance, step > 0 ? step : -step) : 0);
  return {static_cast<std::int32_t>(count > 0 ? first : 0), count, static_cast<std::int32_t>(count > 1 ? step : 1)};
}

std::uint64_t element_bits(double value, const TensorInfo& info) {
  const auto narrow = static_cast<float>(value);
  std::uint32_t bits = 0;
  std::memcpy(&bits, &narrow, sizeof bits);
  switch (info.data_type()) {
    case DataType::F32:
      return bits;
    case DataType::F16:
      return Half(narrow).bits;
    case DataType::BF16:
      return BFloat16(narrow).bits;
    default:
      return is_quantized(info.data_type()) ? quantize(narrow, info.quantization().scale(), output_stage(info))
                                            : static_cast<std::int64_t>(value);
  }
}

Status check_pad_value(double value, DataType type) {
  if (is_float(type) || is_quantized(type)) return {};
  const IntegerRange range = stored_range(type);
  if (value >= range.min && value <= range.max && value == std::floor(value)) return {};
  return invalid("the value does not fit the type", "got ", value, "; accepted: whole numbers from ", range.min, " to ",
                 range.max);
}

MapPlan fill(const TensorInfo& part, std::int32_t offset, double value) {
  MapPlan plan = conversion(part, part);
  plan.method = MapPlan::Method::Fill;
  plan.output_offset = offset;
  plan.fill = element_bits(value, part);
  return plan;
}

// On each axis a part of the output lies before, over or after the input, and is one strided copy of it.
void add_borders(const op::Pad& op, const TensorInfo& input, const TensorInfo& output, MapSink& maps) {
  const Dims output_strides = output.strides();
  const int rank = output_strides.rank();
  const std::int32_t skipped = op.border == op::Pad::Border::Reflect ? 1 : 0;
  const bool repeats = op.border == op::Pad::Border::Edge;
  int parts = 1;
  for (int axis = 0; axis < rank; ++axis) parts *= 3;
  for (int part = 0; part < parts; ++part) {
    Shape shape = input.shape();
    Dims strides = input.strides();
    std::int32_t from = 0;
    std::int32_t to = 0;
    for (int axis = 0, sides = part; axis < rank; ++axis, sides /= 3) {
      const std::int32_t extent = shape[axis];
      const bool is_before = sides % 3 == 0;
      if (!is_before) to += op.before[axis] * output_strides[axis];
      if (sides % 3 == 1) continue;
      shape[axis] = is_before ? op.before[axis] : op.after[axis];
      if (shape[axis] == 0) break;
      const std::int32_t mirrored = is_before ? shape[axis] - 1 + skipped : extent - 1 - skipped;
      from += (!repeats ? mirrored : is_before ? 0 : extent - 1) * strides[axis];
      if (!is_before) to += extent * output_strides[axis];
      strides[axis] = repeats ? 0 : -strides[axis];
    }
    if (product(shape) == 0) continue;
    MapPlan copy = conversion(part_of(input, shape, strides), part_of(output, shape, output_strides));
    copy.input_offset = from;
    copy.output_offset = to;
    maps.add(copy);
  }
}

Status check_border(op::Pad::Border border, std::int32_t padding, std::int32_t extent) {
  using Border = op::Pad::Border;
  if (border > Border::Symmetric) return invalid("unknown border");
  const std::int32_t needed = border == Border::Edge      ? 1
                              : border == Border::Reflect ? saturate(padding + 1LL)
                                                          : padding;
  if (border == Border::Constant || padding == 0 || extent >= needed) return {};
  return invalid("an axis is too short for this border", "padding of ", padding, " needs ", needed, "; got ", extent);
}

}  // namespace

Status infer(const op::ExpandDims& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_movable("input", inputs[0]));
  const Shape& input = inputs[0]->shape();
  TREFOIL_TRY(check_axis(op.axis, input.rank() + 1));
  Shape shape;
  for (int axis = 0; axis <= input.rank(); ++axis) {
    if (axis == wrap_axis(op.axis, input.rank() + 1)) shape.push_back(1);
    if (axis < input.rank()) shape.push_back(input[axis]);
  }
  return settle_output_like(output, shape, *inputs[0]);
}

MapPlan lower(const op::ExpandDims& /*op*/, Inputs /*inputs*/, const TensorInfo& output) {
  return conversion(output, output);
}

Status infer(const op::Reshape& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_movable("input", inputs[0]));
  const std::int32_t count = product(inputs[0]->shape());
  Shape shape = op.shape;
  const auto free_axis = static_cast<int>(std::find(shape.begin(), shape.end(), -1) - shape.begin());
  if (free_axis < shape.rank()) shape[free_axis] = 1;
  TREFOIL_TRY(check_descriptor("the new shape", TensorInfo(shape, DataType::U8)));
  if (free_axis < shape.rank()) {
    // Beside a 0, any extent would fit. TFLite and ONNX Runtime then divide the products of the other extents.
    const auto without_zeros = [](Shape extents) {
      for (int axis = 0; axis < extents.rank(); ++axis) extents[axis] = std::max<std::int32_t>(extents[axis], 1);
      return product(extents);
    };
    shape[free_axis] =
        product(shape) > 0 ? count / product(shape) : without_zeros(inputs[0]->shape()) / without_zeros(shape);
  }
  if (product(shape) != count) {
    return invalid("the new shape has another number of elements", "input is ", inputs[0]->shape(), " and the new is ",
                   op.shape);
  }
  return settle_output_like(output, shape, *inputs[0]);
}

MapPlan lower(const op::Reshape& /*op*/, Inputs /*inputs*/, const TensorInfo& output) {
  return conversion(output, output);
}

Status infer(const op::Permute& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_movable("input", inputs[0]));
  const Shape& input = inputs[0]->shape();
  Shape shape;
  unsigned seen = 0;
  for (const int axis : op.order) {
    TREFOIL_TRY(check_axis(axis, input.rank()));
    seen |= 1U << wrap_axis(axis, input.rank());
    shape.push_back(input[wrap_axis(axis, input.rank())]);
  }
  if (op.order.overflowed() || shape.rank() != input.rank() || seen + 1 != 1U << input.rank()) {
    return invalid("the order must name each axis once", "got ", op.order, " for ", input);
  }
  return settle_output_like(output, shape, *inputs[0]);
}

MapPlan lower(const op::Permute& op, Inputs inputs, const TensorInfo& output) {
  const Dims own = inputs[0]->strides();
  Dims strides;
  for (const int axis : op.order) strides.push_back(own[wrap_axis(axis, own.rank())]);
  return conversion(part_of(*inputs[0], output.shape(), strides), output);
}

Status infer(const Broadcast& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_movable("input", inputs[0]));
  Shape shape;
  if (!broadcast(inputs[0]->shape(), op.shape, shape) || shape != op.shape) {
    return invalid("the shapes do not broadcast", "input is ", inputs[0]->shape(), " and the new shape is ", op.shape);
  }
  return settle_output_like(output, op.shape, *inputs[0]);
}

MapPlan lower(const Broadcast& op, Inputs inputs, const TensorInfo& output) {
  return conversion(part_of(*inputs[0], op.shape, broadcast_strides(*inputs[0], op.shape.rank())), output);
}

Status infer(const op::StridedSlice& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_movable("input", inputs[0]));
  Shape shape = inputs[0]->shape();
  const int axes = op.begin.rank();
  if (axes > shape.rank() || op.end.rank() != axes || (op.step.rank() != axes && op.step.rank() != 0) ||
      op.begin.overflowed() || op.end.overflowed() || op.step.overflowed()) {
    return invalid("begin, end and step need one entry per sliced axis", "got ", op.begin, ", ", op.end, " and ",
                   op.step, " for ", shape);
  }
  if (std::count(op.step.begin(), op.step.end(), 0) > 0) return invalid("a step cannot be 0", "got ", op.step);
  for (int axis = 0; axis < axes; ++axis) shape[axis] = slice_axis(op, axis, shape[axis]).count;
  return settle_output_like(output, shape, *inputs[0]);
}

MapPlan lower(const op::StridedSlice& op, Inputs inputs, const TensorInfo& output) {
  Dims strides = inputs[0]->strides();
  std::int32_t offset = 0;
  for (int axis = 0; axis < strides.rank(); ++axis) {
    const SliceAxis slice = slice_axis(op, axis, inputs[0]->shape()[axis]);
    offset += slice.first * strides[axis];
    strides[axis] *= slice.step;
  }
  MapPlan plan = conversion(part_of(*inputs[0], output.shape(), strides), output);
  plan.input_offset = offset;
  return plan;
}

Status infer(const op::Concatenate& op, Inputs inputs, TensorInfo& output) {
  if (inputs.empty()) return invalid("at least one input is needed");
  TREFOIL_TRY(check_movable("an input", inputs[0]));
  const TensorInfo& first = *inputs[0];
  TREFOIL_TRY(check_axis(op.axis, first.shape().rank()));
  const int axis = wrap_axis(op.axis, first.shape().rank());
  Shape shape = first.shape();
  bool same_quantization = true;
  for (std::size_t i = 1; i < inputs.size(); ++i) {
    TREFOIL_TRY(check_movable("an input", inputs[i]));
    Shape others = inputs[i]->shape();
    others[axis] = first.shape()[axis];
    if (others != first.shape() || inputs[i]->data_type() != first.data_type()) {
      return invalid("inputs must have one type and differ only along the axis", "input ", i, " is ", *inputs[i],
                     ", input 0 is ", first, " and the axis is ", axis);
    }
    if (inputs[i]->shape()[axis] > INT32_MAX - shape[axis]) return invalid("the joined axis is too long");
    shape[axis] += inputs[i]->shape()[axis];
    same_quantization = same_quantization && inputs[i]->quantization() == first.quantization();
  }
  if (same_quantization && output.quantization().empty()) return settle_output_like(output, shape, first);
  return settle_output(output, shape, first.data_type());
}

void lower(const op::Concatenate& op, Inputs inputs, const TensorInfo& output, MapSink& maps) {
  const int axis = wrap_axis(op.axis, output.shape().rank());
  const Dims strides = output.strides();
  std::int32_t position = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]->element_count() == 0) continue;
    MapPlan plan = conversion(*inputs[i], part_of(output, inputs[i]->shape(), strides));
    plan.source = static_cast<std::int32_t>(i);
    plan.output_offset = position * strides[axis];
    maps.add(plan);
    position += inputs[i]->shape()[axis];
  }
}

Status infer(const op::Pad& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_movable("input", inputs[0]));
  TREFOIL_TRY(check_pad_value(op.value, inputs[0]->data_type()));
  Shape shape = inputs[0]->shape();
  if (op.before.rank() != shape.rank() || op.after.rank() != shape.rank() || op.before.overflowed() ||
      op.after.overflowed()) {
    return invalid("padding needs one entry per axis", "got ", op.before, " and ", op.after, " for ", shape);
  }
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::int64_t extent = std::int64_t{shape[axis]} + op.before[axis] + op.after[axis];
    if (op.before[axis] < 0 || op.after[axis] < 0 || extent > INT32_MAX) {
      return invalid("padding is negative or too large", "got ", op.before, " and ", op.after);
    }
    TREFOIL_TRY(check_border(op.border, std::max(op.before[axis], op.after[axis]), shape[axis]));
    shape[axis] = static_cast<std::int32_t>(extent);
  }
  return settle_output_like(output, shape, *inputs[0]);
}

// Peels a slab off both ends of each axis in turn, until only the input's place is left.
void lower(const op::Pad& op, Inputs inputs, const TensorInfo& output, MapSink& maps) {
  if (op.border != op::Pad::Border::Constant) return add_borders(op, *inputs[0], output, maps);
  const Dims strides = output.strides();
  Shape left = output.shape();
  std::int32_t offset = 0;
  const auto fill_slab = [&](int axis, std::int32_t position, std::int32_t thickness) {
    Shape slab = left;
    slab[axis] = thickness;
    if (product(slab) > 0) maps.add(fill(part_of(output, slab, strides), offset + position * strides[axis], op.value));
  };
  for (int axis = 0; axis < left.rank() && product(left) > 0; ++axis) {
    fill_slab(axis, 0, op.before[axis]);
    fill_slab(axis, left[axis] - op.after[axis], op.after[axis]);
    left[axis] = inputs[0]->shape()[axis];
    offset += op.before[axis] * strides[axis];
  }
  if (product(left) == 0) return;
  MapPlan copy = conversion(*inputs[0], part_of(output, left, strides));
  copy.output_offset = offset;
  maps.add(copy);
}

}  // namespace trefoil::ops

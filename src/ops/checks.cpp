#include "ops/checks.h"

#include <algorithm>
#include <cmath>

namespace trefoil::ops {
namespace {

// Outputs whose elements shared an address would depend on the order of the writes.
bool elements_are_distinct(const TensorInfo& info) {
  if (info.is_dense()) return true;
  const Shape& shape = info.shape();
  const Dims strides = info.strides();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    std::int64_t inner_reach = 0;
    for (int other = 0; other < shape.rank(); ++other) {
      if (other != axis && strides[other] <= strides[axis]) inner_reach += (shape[other] - 1LL) * strides[other];
    }
    if (shape[axis] > 1 && strides[axis] <= inner_reach) return false;
  }
  return true;
}

}  // namespace

Status check_input(const char* name, const TensorInfo* info) {
  if (info == nullptr) return invalid("a tensor is missing", name, " is null");
  return check_descriptor(name, *info);
}

Status check_movable(const char* name, const TensorInfo* info) {
  TREFOIL_TRY(check_input(name, info));
  if (info->data_type() != DataType::QSYMM8_PER_CHANNEL) return {};
  return unsupported("per-channel tensors can only be weights", name, " is ", *info);
}

Status check_numeric(const char* name, const TensorInfo* info) {
  TREFOIL_TRY(check_input(name, info));
  if (is_float(info->data_type()) || is_quantized(info->data_type())) return {};
  return unsupported("unsupported data type", name, " is ", info->data_type(),
                     "; accepted: F32, F16, BF16, QASYMM8, QASYMM8_SIGNED, QSYMM16");
}

Status check_image(const char* name, const TensorInfo* info) {
  TREFOIL_TRY(check_numeric(name, info));
  return check_rank(name, *info, 4);
}

Status check_rank(const char* name, const TensorInfo& info, int rank) {
  if (info.shape().rank() == rank) return {};
  return invalid("wrong rank", name, " has shape ", info.shape(), "; expected rank ", rank);
}

Status check_type(const char* name, const TensorInfo& info, DataType type) {
  if (info.data_type() == type) return {};
  return invalid("wrong data type", name, " is ", info.data_type(), "; expected ", type);
}

Status check_alike(const char* name, const TensorInfo& info, const TensorInfo& other) {
  TREFOIL_TRY(check_type(name, info, other.data_type()));
  if (!is_quantized(info.data_type()) || info.quantization() == other.quantization()) return {};
  return invalid("wrong quantisation", name, " has ", info.quantization(), "; expected ", other.quantization());
}

Status check_fold(Formula formula, DataType type) {
  const bool can_add = !is_quantized(type) && type != DataType::Bool;
  if (is_extremum(formula) || (can_add && (formula == Formula::Add || formula == Formula::Multiply))) return {};
  return unsupported("unsupported reduction", to_string(formula), " of ", type);
}

Status check_activation(const Activation& activation) {
  if (activation.kind > Activation::Kind::Sqrt) return invalid("unknown activation");
  if (!(activation.lower <= activation.upper)) {
    return invalid("the activation's bounds are out of order", activation.lower, " and ", activation.upper);
  }
  if (!std::isfinite(activation.slope)) return invalid("the activation's slope must be finite", activation.slope);
  if (!std::isfinite(activation.intercept)) {
    return invalid("the activation's intercept must be finite", activation.intercept);
  }
  return {};
}

Status check_clamp(const Activation& activation) {
  TREFOIL_TRY(check_activation(activation));
  if (activation.kind == Activation::Kind::Clamp) return {};
  return unsupported("the fused activation must be a clamp, such as ReLU; run others as an ActivationLayer");
}

Status check_axis(int axis, int rank) {
  if (axis >= -rank && axis < rank) return {};
  if (rank == 0) return invalid("axis out of range", "got ", axis, ", but a scalar has no axes");
  return invalid("axis out of range", "got ", axis, "; accepted: ", -rank, " to ", rank - 1);
}

bool broadcast(const Shape& a, const Shape& b, Shape& result) {
  Shape shape;
  for (int from_end = std::max(a.rank(), b.rank()); from_end > 0; --from_end) {
    const std::int32_t left = from_end <= a.rank() ? a[a.rank() - from_end] : 1;
    const std::int32_t right = from_end <= b.rank() ? b[b.rank() - from_end] : 1;
    if (left != right && left != 1 && right != 1) return false;
    shape.push_back(left == 1 ? right : left);
  }
  result = shape;
  return true;
}

Dims broadcast_strides(const TensorInfo& tensor, int rank) {
  const Shape& from = tensor.shape();
  const Dims own = tensor.strides();
  Dims strides;
  for (int axis = from.rank() - rank; axis < from.rank(); ++axis) {
    strides.push_back(axis >= 0 && from[axis] != 1 ? own[axis] : 0);
  }
  return strides;
}

Loop broadcast_loop(Inputs inputs, const Shape& shape) {
  const TensorInfo scalar;
  Dims strides[3];
  for (std::size_t i = 0; i < 3; ++i) {
    const bool given = i < inputs.size() && inputs[i] != nullptr;
    strides[i] = broadcast_strides(given ? *inputs[i] : scalar, shape.rank());
  }
  Loop loop;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    loop.append(shape[axis], {strides[0][axis], strides[1][axis], strides[2][axis]});
  }
  return loop;
}

Status settle_output(TensorInfo& output, const Shape& shape, DataType type) {
  if (output.data_type() != DataType::Unknown) TREFOIL_TRY(check_type("output", output, type));
  if (is_quantized(type) && output.quantization().empty()) {
    return invalid("a quantised output needs its scale", "describe it as TensorInfo(", type, ", {scale, zero_point})");
  }
  if (!output.has_shape()) output = TensorInfo(shape, type, output.quantization());
  if (output.shape() != shape) return invalid("wrong shape", "output is ", output.shape(), "; expected ", shape);
  TREFOIL_TRY(check_descriptor("output", output));
  if (!elements_are_distinct(output)) return invalid("strides make elements overlap", "output is ", output);
  return {};
}

Status settle_output_like(TensorInfo& output, const Shape& shape, const TensorInfo& input) {
  if (output.data_type() != DataType::Unknown) TREFOIL_TRY(check_type("output", output, input.data_type()));
  if (!output.has_shape() && output.quantization().empty()) {
    output = TensorInfo(input.data_type(), input.quantization());
  }
  if (is_quantized(input.data_type()) && output.quantization() != input.quantization()) {
    return invalid("this operator keeps the quantisation", "output has ", output.quantization(), "; expected ",
                   input.quantization());
  }
  return settle_output(output, shape, input.data_type());
}

Encoding encoding(const TensorInfo& info) {
  if (!is_quantized(info.data_type())) return {info.data_type()};
  return {info.data_type(), info.quantization().scale(), info.quantization().zero_point()};
}

OutputStage output_stage(const TensorInfo& output, const Activation& activation) {
  const Activation bounds = activation.kind == Activation::Kind::Clamp ? activation : Activation{};
  const Encoding stored = encoding(output);
  const IntegerRange range = stored_range(stored.type);
  const OutputStage whole{bounds.lower, bounds.upper, stored.zero_point, range.min, range.max};
  if (!is_quantized(stored.type)) return whole;
  return {bounds.lower, bounds.upper, stored.zero_point, quantize(bounds.lower, stored.scale, whole),
          quantize(bounds.upper, stored.scale, whole)};
}

}  // namespace trefoil::ops

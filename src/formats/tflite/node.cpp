#include "formats/tflite/node.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "backend/host_device.h"
#include "core/error.h"
#include "core/types.h"
#include "formats/tflite/schema.h"
#include "ops/general.h"

namespace trefoil::tflite {
namespace {

Result<Memory> scale_channels(const graph::Constant& stored, int axis) {
  const Shape& shape = stored.info.shape();
  TREFOIL_LET(from, stored.contents());
  TREFOIL_LET(to, HostDevice::allocate_host(stored.info.element_count() * sizeof(float)));
  const std::int8_t* input = from.address().as<std::int8_t>();
  auto* output = to.address().as<float>();
  const std::int32_t inner = product(shape, axis + 1, shape.rank());
  for (std::int32_t outer = product(shape, 0, axis); outer > 0; --outer) {
    for (const float scale : stored.info.quantization().channel_scales()) {
      for (std::int32_t i = 0; i < inner; ++i) *output++ = scale * static_cast<float>(*input++);
    }
  }
  return to;
}

Result<Memory> join_contents(const std::vector<graph::Constant>& parts) {
  const std::size_t bytes = parts[0].info.byte_size();
  TREFOIL_LET(whole, HostDevice::allocate_host(bytes * parts.size()));
  for (std::size_t i = 0; i < parts.size(); ++i) {
    TREFOIL_LET(part, parts[i].contents());
    std::memcpy(whole.address().as() + i * bytes, part.base.get(), bytes);
  }
  return whole;
}

}  // namespace

bool have_one_scale(const TensorInfo& a, const TensorInfo& b) {
  if (!is_quantized(a.data_type()) || a.data_type() != b.data_type()) return false;
  const IntegerRange range = stored_range(a.data_type());
  return std::fabs(double{a.quantization().scale()} / b.quantization().scale() - 1) * (range.max - range.min) < 0.25;
}

const FileTensor* NodeImport::intermediate(std::size_t index) const {
  const std::vector<ValueId>& ids = node_.intermediates;
  return index < ids.size() && ids[index] != graph::kNoValue ? &file_.tensors[ids[index]] : nullptr;
}

Result<Activation> NodeImport::activation(Field<std::uint8_t> field) const {
  const std::size_t code = options_.get(field);
  if (code < std::size(schema::kFusedActivations)) return schema::kFusedActivations[code];
  return unsupported("unsupported fused activation", "code ", code, "; accepted: NONE, RELU, RELU_N1_TO_1, RELU6");
}

Result<Padding2D> NodeImport::padding() const {
  const int code = options_.get(schema::window::kIsValidPadding);
  if (code > 1) return unsupported("unsupported padding", "code ", code, "; accepted: SAME, VALID");
  return code == 1 ? Padding2D{} : Padding2D::same();
}

Result<Memory> NodeImport::constant(std::size_t index, const char* meaning) const {
  const graph::Value& value = graph_.values[input(index)];
  if (value.contents) return value.contents();
  return unsupported("a parameter is not constant", meaning, " comes from '", value.name,
                     "', which is known only at run time");
}

Result<std::vector<std::int32_t>> NodeImport::integers(std::size_t index, const char* meaning) const {
  const TensorInfo stored = info(input(index));
  const DataType type = stored.data_type();
  if (type != DataType::S16 && type != DataType::S32 && type != DataType::S64) {
    return invalid("wrong data type", meaning, " is ", stored, "; accepted: S16, S32, S64");
  }
  TREFOIL_LET(memory, constant(index, meaning));
  std::vector<std::int32_t> values(stored.element_count());
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = type == DataType::S16   ? memory.address().as<std::int16_t>()[i]
                : type == DataType::S32 ? memory.address().as<std::int32_t>()[i]
                                        : saturate(memory.address().as<std::int64_t>()[i]);
  }
  return values;
}

Result<Dims> NodeImport::dims(std::size_t index, const char* meaning) const {
  TREFOIL_LET(values, integers(index, meaning));
  Dims dims;
  for (const std::int32_t value : values) dims.push_back(value);
  if (dims.overflowed()) return unsupported("too many axes", meaning, " is ", dims, "; the limit is ", kMaxRank);
  return dims;
}

Result<ValueId> NodeImport::as_signed(ValueId id) {
  graph::Value value = graph_.values[id];
  if (value.info.data_type() != DataType::QASYMM8) return id;
  value.info = TensorInfo(value.info.shape(), DataType::QASYMM8_SIGNED, value.info.quantization().scale());
  if (!value.contents) return step(ops::Evaluate{Formula::Convert}, {id}, value.info);
  return graph_.add_value(std::move(value));
}

Result<ValueId> NodeImport::dequantized(ValueId id) {
  const graph::Constant stored{graph_.values[id].info, graph_.values[id].contents};
  if (stored.info.data_type() != DataType::QSYMM8_PER_CHANNEL || !stored.contents) {
    const TensorInfo wide(DataType::F32);
    return is_float(stored.info.data_type()) ? step(op::Cast{}, {id}, wide) : step(op::Dequantize{}, {id}, wide);
  }
  const TensorInfo info(stored.info.shape(), DataType::F32);
  TREFOIL_TRY(check_descriptor("the dequantised weights", info));
  const int axis = file_.tensors[id].channel_axis;
  return graph_.add_value({"", info, [stored, axis] { return scale_channels(stored, axis); }});
}

Result<ValueId> NodeImport::weights(std::size_t index, ValueId activations, int channel_axis) {
  const ValueId id = input(index);
  if (id == graph::kNoValue) return id;
  const DataType type = info(id).data_type();
  const bool is_per_channel = type == DataType::QSYMM8_PER_CHANNEL;
  if (info(activations).data_type() == DataType::F32 &&
      (is_per_channel || is_quantized(type) || is_narrow_float(type))) {
    TREFOIL_LET(stored, as_signed(id));
    return dequantized(stored);
  }
  if (is_per_channel && file_.tensors[id].channel_axis != channel_axis) {
    return unsupported("the weights are scaled along the wrong axis", "got ", file_.tensors[id].channel_axis,
                       "; the output channels are axis ", channel_axis);
  }
  return id;
}

Result<ValueId> NodeImport::stacked(const std::vector<ValueId>& ids) {
  const TensorInfo first = info(ids[0]);
  const bool is_int8 = first.data_type() == DataType::QASYMM8_SIGNED;
  if (first.shape().rank() == 0 || first.element_count() == 0) return invalid("wrong shape", "a gate has ", first);
  std::vector<graph::Constant> parts;
  std::vector<float> scales;
  bool is_generated = false;
  for (const ValueId id : ids) {
    const graph::Value& part = graph_.values[id];
    parts.push_back({part.info, part.contents});
    if (!part.contents) {
      return unsupported("the weights are not constant", "'", part.name, "' is known only at run time");
    }
    if (part.info.shape() != first.shape() || part.info.data_type() != first.data_type()) {
      return invalid("the gates' weights differ in shape or type", first, " and ", part.info);
    }
    const QuantizationInfo& quantization = part.info.quantization();
    if (quantization.zero_point() != 0 || !quantization.channel_scales().empty()) {
      return unsupported("a gate's weights need one scale and zero point 0", "'", part.name, "' has ", quantization);
    }
    if (is_int8) scales.insert(scales.end(), first.shape()[0], quantization.scale());
    is_generated = is_generated || part.is_generated;
  }
  Shape shape = first.shape();
  shape[0] = saturate(shape[0] * static_cast<std::int64_t>(ids.size()));
  const TensorInfo whole = is_int8
                               ? TensorInfo(shape, DataType::QSYMM8_PER_CHANNEL, QuantizationInfo::per_channel(scales))
                               : TensorInfo(shape, first.data_type(), first.quantization());
  TREFOIL_TRY(check_descriptor("the gates' weights", whole));
  TREFOIL_TRY(graph_.budget.spend(scales.size() * sizeof(float)));
  return graph_.add_value({"", whole, [parts] { return join_contents(parts); }, is_generated});
}

Result<ValueId> NodeImport::scalar(float value) {
  TREFOIL_LET(memory, HostDevice::allocate_host(sizeof value));
  *memory.address().as<float>() = value;
  return graph_.add_value({"", TensorInfo(Shape{}, DataType::F32), graph::contents_in(memory)});
}

Status NodeImport::finish_with_shape(const Shape& shape) {
  graph::Value& value = graph_.values[output()];
  const DataType type = value.info.data_type();
  if (type != DataType::S32 && type != DataType::S64) {
    return invalid("wrong data type", "output is ", type, "; accepted: S32, S64");
  }
  value.info = TensorInfo({shape.rank()}, type).as_constant();
  TREFOIL_LET(memory, HostDevice::allocate_host(value.info.byte_size()));
  if (type == DataType::S32) {
    std::copy(shape.begin(), shape.end(), memory.address().as<std::int32_t>());
  } else {
    std::copy(shape.begin(), shape.end(), memory.address().as<std::int64_t>());
  }
  value.contents = graph::contents_in(memory);
  value.is_generated = true;
  return {};
}

// Converters may work out a scale twice, and get results that differ in their last bits. An operator that must keep the
// quantisation then keeps its input's, and a conversion that changes no stored value follows it.
Status NodeImport::add_last(const graph::Operation& operation, const std::vector<ValueId>& inputs, ValueId result) {
  Status status = graph_.add_node({operation, inputs, {result}});
  if (status.ok() || inputs[0] == graph::kNoValue) return status;
  const TensorInfo input = info(inputs[0]);
  if (!have_one_scale(input, info(result)) ||
      input.quantization().zero_point() != info(result).quantization().zero_point()) {
    return status;
  }
  TREFOIL_LET(unconverted, add_step(operation, inputs, input));
  return graph_.add_node({graph::Operation(op::Quantize{}), {unconverted}, {result}});
}

Result<ValueId> NodeImport::add_step(graph::Operation operation, std::vector<ValueId> inputs, const TensorInfo& like) {
  const ValueId result =
      graph_.add_value({graph_.values[output()].name + " (part)", TensorInfo(like.data_type(), like.quantization())});
  TREFOIL_TRY(graph_.add_node({std::move(operation), std::move(inputs), {result}}));
  return result;
}

Result<std::vector<ValueId>> NodeImport::add_with_more(graph::Operation operation, std::vector<ValueId> inputs,
                                                       std::size_t count) {
  std::vector<ValueId> outputs{output()};
  while (outputs.size() <= count) outputs.push_back(graph_.add_value({graph_.values[output()].name + " (state)", {}}));
  TREFOIL_TRY(graph_.add_node({std::move(operation), std::move(inputs), outputs}));
  outputs.erase(outputs.begin());
  return outputs;
}

}  // namespace trefoil::tflite

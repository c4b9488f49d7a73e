#include "formats/tflite/node.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "backend/host_device.h"
#include "backend/pages.h"
#include "core/error.h"
#include "core/types.h"
#include "formats/tflite/schema.h"
#include "graph/shapes/arithmetic.h"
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
  populate(whole);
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

graph::Value unwritten(const FileTensor& tensor) {
  return {tensor.name, TensorInfo(tensor.info.data_type(), tensor.info.quantization())};
}

TensorInfo NodeImport::info(ValueId id) const {
  graph_.fix_shape(id);
  return graph_.values[id].info;
}

const FileTensor* NodeImport::intermediate(std::size_t index) const {
  const std::vector<ValueId>& ids = node_.intermediates;
  return index < ids.size() && ids[index] != graph::kNoValue ? &tensor(ids[index]) : nullptr;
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

Result<std::vector<Dim>> NodeImport::numbers(std::size_t index, const char* meaning, std::int64_t guess) {
  const ValueId id = input(index);
  if (type(id) != DataType::S16 && type(id) != DataType::S32 && type(id) != DataType::S64) {
    return invalid("wrong data type", meaning, " is ", info(id), "; accepted: S16, S32, S64");
  }
  if (!graph_.values[id].contents) parameters_.insert(id);
  TREFOIL_LET(integers, graph::elements_of(graph_, id, guess));
  for (Dim& integer : integers) integer = integer.is_fixed() ? saturate(integer.example()) : integer;
  return integers;
}

Result<SymbolicShape> NodeImport::sizes(std::size_t index, const char* meaning, std::int64_t guess) {
  TREFOIL_LET(integers, numbers(index, meaning, guess));
  SymbolicShape list(std::move(integers));
  if (list.rank() <= kMaxRank) return list;
  return unsupported("too many axes", meaning, " is ", list.example(), "; the limit is ", kMaxRank);
}

Result<Dims> NodeImport::dims(std::size_t index, const char* meaning) {
  TREFOIL_LET(list, sizes(index, meaning, /*guess=*/1));
  for (const Dim number : list) graph_.fix(number);
  return list.example();
}

Result<ValueId> NodeImport::as_constant(std::size_t index, std::int64_t guess) {
  const ValueId id = input(index);
  if (graph_.values[id].contents) return id;
  parameters_.insert(id);
  TREFOIL_LET(list, graph::elements_of(graph_, id, guess));
  for (Dim& element : list) element = graph_.fix(element);
  const ValueId constant = graph_.add_value({"", info(id)});
  TREFOIL_TRY(graph_.set_elements(constant, list));
  return constant;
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
  const int axis = tensor(id).channel_axis;
  return graph_.add_value({"", info, [stored, axis] { return scale_channels(stored, axis); }});
}

Result<ValueId> NodeImport::weights(std::size_t index, ValueId activations, int channel_axis) {
  const ValueId id = input(index);
  if (id == graph::kNoValue) return id;
  const bool is_per_channel = type(id) == DataType::QSYMM8_PER_CHANNEL;
  if (type(activations) == DataType::F32 && (is_per_channel || is_quantized(type(id)) || is_narrow_float(type(id)))) {
    TREFOIL_LET(stored, as_signed(id));
    return dequantized(stored);
  }
  if (is_per_channel && tensor(id).channel_axis != channel_axis) {
    return unsupported("the weights are scaled along the wrong axis", "got ", tensor(id).channel_axis,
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

Status NodeImport::finish_with_shape(const SymbolicShape& shape) {
  const DataType wanted = type(output());
  if (wanted != DataType::S32 && wanted != DataType::S64) {
    return invalid("wrong data type", "output is ", wanted, "; accepted: S32, S64");
  }
  graph_.values[output()].info = TensorInfo({shape.rank()}, wanted);
  return graph_.set_elements(output(), shape);
}

// Converters may work out a scale twice, and get results that differ in their last bits. An operator that must keep the
// quantisation then keeps its input's, and a conversion that changes no stored value follows it.
Status NodeImport::add_last(const graph::Node& last) {
  Status status = graph_.add_node(last);
  if (status.ok() || last.inputs[0] == graph::kNoValue) return status;
  const TensorInfo from = elements(last.inputs[0]);
  const TensorInfo to = elements(last.outputs[0]);
  if (!have_one_scale(from, to) || from.quantization().zero_point() != to.quantization().zero_point()) return status;
  TREFOIL_LET(unconverted, add_step(last, from));
  return graph_.add_node({graph::Operation(op::Quantize{}), {unconverted}, last.outputs});
}

Result<ValueId> NodeImport::add_step(graph::Node step, const TensorInfo& like) {
  const ValueId result =
      graph_.add_value({graph_.values[output()].name + " (part)", TensorInfo(like.data_type(), like.quantization())});
  step.outputs = {result};
  TREFOIL_TRY(graph_.add_node(std::move(step)));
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

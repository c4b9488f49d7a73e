#include "support/model_builder.h"

#include <flatbuffers/flatbuffers.h>

#include <stdexcept>

namespace trefoil::test {
namespace {

using Offset = flatbuffers::Offset<void>;

int type_code(DataType type) {
  switch (type) {
    case DataType::F32:
      return 0;
    case DataType::F16:
      return 1;
    case DataType::S32:
      return 2;
    case DataType::QASYMM8:
      return 3;
    case DataType::QASYMM8_SIGNED:
    case DataType::QSYMM8_PER_CHANNEL:
      return 9;
    case DataType::QSYMM16:
      return 7;
    case DataType::Unknown:  // a handle
      return 13;
    default:
      throw std::invalid_argument(to_string(type));
  }
}

Options sliding_options(std::uint8_t kind, const Sliding& sliding, int activation_field) {
  return {kind,
          {{0, 1, sliding.is_valid ? 1 : 0},
           {1, 4, sliding.stride.width},
           {2, 4, sliding.stride.height},
           {activation_field, 1, static_cast<int>(sliding.activation)}}};
}

Options with_size(Options options, int width_field, Size2D size) {
  options.fields.push_back({width_field, 4, size.width});
  options.fields.push_back({width_field + 1, 4, size.height});
  return options;
}

}  // namespace

Options Options::conv(const Sliding& sliding) { return with_size(sliding_options(1, sliding, 3), 4, sliding.dilation); }
Options Options::depthwise(const Sliding& sliding) {
  return with_size(sliding_options(2, sliding, 4), 5, sliding.dilation);
}
Options Options::pool(const Sliding& sliding, Size2D window) {
  return with_size(sliding_options(5, sliding, 5), 3, window);
}
Options Options::add(Fused activation) { return {11, {{0, 1, static_cast<int>(activation)}}}; }
Options Options::concatenation(int axis) { return {10, {{0, 4, axis}}}; }

class ModelBuilder::Writer {
 public:
  Bytes write(const ModelBuilder& model, const Ids& outputs) {
    buffers_.push_back(table({}, {}));
    std::vector<Offset> graphs{graph(model, outputs)};
    if (model.called_) graphs.push_back(graph(*model.called_, {}));
    builder_.Finish(table({{0, 4, 3}}, {{1, list(codes_)}, {2, list(graphs)}, {4, list(buffers_)}}), "TFL3");
    return {builder_.GetBufferPointer(), builder_.GetBufferPointer() + builder_.GetSize()};
  }

 private:
  template <class T>
  Offset list(const std::vector<T>& items) {
    return builder_.CreateVector(items).Union();
  }

  Offset table(const std::vector<Options::Field>& numbers, const std::vector<std::pair<int, Offset>>& references) {
    const flatbuffers::uoffset_t start = builder_.StartTable();
    for (const auto& [field, offset] : references) builder_.AddOffset(flatbuffers::FieldIndexToOffset(field), offset);
    for (const auto& [field, bytes, value] : numbers) {
      if (bytes == 1) builder_.AddElement(flatbuffers::FieldIndexToOffset(field), static_cast<std::int8_t>(value));
      if (bytes == 4) builder_.AddElement(flatbuffers::FieldIndexToOffset(field), value);
    }
    return builder_.EndTable(start);
  }

  Offset graph(const ModelBuilder& model, const Ids& outputs) {
    std::vector<Offset> tensors, nodes;
    for (const StoredTensor& stored : model.tensors_) tensors.push_back(tensor(stored, name(tensors.size())));
    for (const StoredNode& stored : model.nodes_) nodes.push_back(node(stored));
    return table({}, {{0, list(tensors)}, {1, list(model.inputs_)}, {2, list(outputs)}, {3, list(nodes)}});
  }

  Offset options(const Options& stored) {
    if (stored.shared_name.empty()) return table(stored.fields, {});
    return table(stored.fields, {{1, builder_.CreateString(stored.shared_name).Union()}});
  }

  Offset quantization(const QuantizationInfo& info, int channel_axis) {
    if (info.empty()) return {};
    std::vector<float> scales(info.channel_scales().begin(), info.channel_scales().end());
    if (scales.empty()) scales = {info.scale()};
    const std::vector<std::int64_t> zero_points(scales.size(), info.zero_point());
    return table({{6, 4, channel_axis}}, {{2, list(scales)}, {3, list(zero_points)}});
  }

  Offset tensor(const StoredTensor& stored, const std::string& label) {
    const int buffer = stored.data.empty() ? 0 : static_cast<int>(buffers_.size());
    if (buffer != 0) buffers_.push_back(table({}, {{0, list(stored.data)}}));
    return table({{1, 1, type_code(stored.info.data_type())}, {2, 4, buffer}, {5, 1, stored.is_variable ? 1 : 0}},
                 {{0, list(Ids(stored.info.shape().begin(), stored.info.shape().end()))},
                  {3, builder_.CreateString(label).Union()},
                  {4, quantization(stored.info.quantization(), stored.channel_axis)}});
  }

  Offset node(const StoredNode& stored) {
    const int code = static_cast<int>(stored.code);
    codes_.push_back(table({{0, 1, code}, {3, 4, code}}, {{1, builder_.CreateString(stored.custom_name).Union()}}));
    return table({{0, 4, static_cast<int>(codes_.size() - 1)}, {3, 1, stored.options.kind}},
                 {{1, list(stored.inputs)},
                  {2, list(stored.outputs)},
                  {4, options(stored.options)},
                  {5, list(stored.custom_options)}});
  }

  flatbuffers::FlatBufferBuilder builder_;
  std::vector<Offset> buffers_;
  std::vector<Offset> codes_;
};

int ModelBuilder::add(StoredTensor tensor) {
  tensors_.push_back(std::move(tensor));
  return static_cast<int>(tensors_.size() - 1);
}

int ModelBuilder::input(const TensorInfo& info) { return inputs_.emplace_back(add({info})); }

int ModelBuilder::constant(const TensorInfo& info, const Values& values, int channel_axis) {
  return add({info, encode(info.data_type(), values), channel_axis});
}

int ModelBuilder::integers(const Values& values) {
  return constant({{static_cast<std::int32_t>(values.size())}, DataType::S32}, values);
}

int ModelBuilder::node(Opcode code, const Ids& inputs, const TensorInfo& output, const Options& options) {
  return node_with_outputs(code, inputs, {output}, options)[0];
}

int ModelBuilder::variable(const TensorInfo& info) { return add({info, {}, 0, /*is_variable=*/true}); }

ModelBuilder::Ids ModelBuilder::node_with_outputs(Opcode code, const Ids& inputs,
                                                  const std::vector<TensorInfo>& outputs, const Options& options) {
  Ids ids;
  for (const TensorInfo& output : outputs) ids.push_back(add({output}));
  nodes_.push_back({code, inputs, ids, options});
  return ids;
}

ModelBuilder::Ids ModelBuilder::custom_with_outputs(const std::string& name, const Ids& inputs,
                                                    const std::vector<TensorInfo>& outputs, const Bytes& options) {
  Ids ids = node_with_outputs(Opcode::Custom, inputs, outputs);
  nodes_.back().custom_name = name;
  nodes_.back().custom_options = options;
  return ids;
}

int ModelBuilder::handle(const std::string& shared_name) {
  return node(Opcode::VarHandle, {}, {}, {111, {}, shared_name});
}

void ModelBuilder::call_once(const ModelBuilder& graph) {
  called_ = std::make_shared<ModelBuilder>(graph);
  node_with_outputs(Opcode::CallOnce, {}, {}, {103, {{0, 4, 1}}});
}

int ModelBuilder::custom(const std::string& name, const Ids& inputs, const TensorInfo& output, const Bytes& options) {
  return custom_with_outputs(name, inputs, {output}, options)[0];
}

int ModelBuilder::pad(int image, const Dims& before, const Dims& after, int value) {
  const TensorInfo from = info(image);
  Shape shape = from.shape();
  Values amounts;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    shape[axis] += before[axis] + after[axis];
    amounts.push_back(before[axis]);
    amounts.push_back(after[axis]);
  }
  Ids inputs{image, constant({{shape.rank(), 2}, DataType::S32}, amounts)};
  if (value >= 0) inputs.push_back(value);
  return node(value >= 0 ? Opcode::PadWithValue : Opcode::Pad, inputs, {shape, from.data_type(), from.quantization()});
}

std::vector<std::string> ModelBuilder::computed() const {
  std::vector<std::string> names;
  names.reserve(nodes_.size());
  for (const StoredNode& node : nodes_) {
    for (const int output : node.outputs) names.push_back(name(output));
  }
  return names;
}

Bytes ModelBuilder::file(const Ids& outputs) const { return Writer().write(*this, outputs); }

Model ModelBuilder::model(const Ids& outputs) const {
  const Bytes bytes = file(outputs);
  const Result<Model> loaded = Model::from_memory(bytes.data(), bytes.size());
  if (!loaded.ok()) throw std::runtime_error(loaded.status().message());
  return *loaded;
}

}  // namespace trefoil::test

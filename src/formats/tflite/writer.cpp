#include "formats/tflite/writer.h"

#include <flatbuffers/flatbuffers.h>

#include <map>

#include "core/error.h"
#include "formats/int4.h"
#include "formats/tflite/export.h"
#include "formats/tflite/file.h"
#include "formats/tflite/metadata.h"
#include "formats/tflite/schema.h"

namespace trefoil::tflite {
namespace {

using graph::ValueId;
using Offset = flatbuffers::Offset<void>;

Result<std::vector<ExportedNode>> spell_all(graph::Graph& graph) {
  std::vector<ExportedNode> all;
  std::string refusals;
  for (const graph::Node& node : graph.nodes) {
    const Result<std::vector<ExportedNode>> steps = export_node(graph, node);
    if (steps.ok()) {
      all.insert(all.end(), steps->begin(), steps->end());
    } else {
      const std::string& name = graph.values[node.outputs[0]].name;
      refusals += join({"\n  ", node.operation.name(), " '", name, "': ", steps.status().message()});
    }
  }
  if (refusals.empty()) return all;
  return Status(StatusCode::Unsupported, "these layers cannot go into a .tflite file:" + refusals);
}

class Writer {
 public:
  Writer(const graph::Graph& graph, const std::set<ValueId>& four_bit_constants)
      : graph_(graph), four_bit_constants_(four_bit_constants) {
    out_.ForceDefaults(true);
    buffers_.push_back(table({}));
  }

  Status add(const ExportedNode& step) {
    using namespace schema::node;
    TREFOIL_LET(inputs, tensors(step.inputs));
    TREFOIL_LET(outputs, tensors({step.output}));
    std::vector<Child> children{{kInputs, list(inputs)}, {kOutputs, list(outputs)}};
    if (step.options_kind != 0) children.emplace_back(kOptions, table({}, step.options));
    const int code = operator_code(step.name);
    const auto [known, is_new] = code_places_.emplace(code, codes_.size());
    if (is_new) codes_.push_back(code_table(code));
    nodes_.push_back(table(children, {{same_bits(kCodeIndex), known->second}, {kOptionsKind, step.options_kind}}));
    return {};
  }

  Result<std::vector<std::byte>> finish(const ModelSource& original) {
    using namespace schema;
    TREFOIL_LET(inputs, tensors(graph_.inputs));
    TREFOIL_LET(outputs, tensors(graph_.outputs));
    const Offset main = table({{subgraph::kTensors, list(tensors_)},
                               {subgraph::kInputs, list(inputs)},
                               {subgraph::kOutputs, list(outputs)},
                               {subgraph::kOperators, list(nodes_)}});
    const Offset names = table({{signature::kInputs, named(original.inputs, inputs)},
                                {signature::kOutputs, named(original.outputs, outputs)},
                                {signature::kKey, text("serving_default")}});
    const Offset entries = metadata_entries(original.input_hints);
    out_.Finish(table({{model::kOperatorCodes, list(codes_)},
                       {model::kSubgraphs, list(std::vector{main})},
                       {model::kDescription, text(kQuantizersMark)},
                       {model::kBuffers, list(buffers_)},
                       {metadata::kEntries, entries},
                       {model::kSignatures, list(std::vector{names})}},
                      {{same_bits(model::kVersion), 3}}),
                "TFL3");
    const auto* first = reinterpret_cast<const std::byte*>(out_.GetBufferPointer());
    return std::vector<std::byte>(first, first + out_.GetSize());
  }

 private:
  using Child = std::pair<Reference, Offset>;

  static schema::Int same_bits(schema::Index field) { return {field.number}; }

  template <class T>
  Offset list(const std::vector<T>& elements) {
    return out_.CreateVector(elements).Union();
  }
  Offset text(const std::string& characters) { return out_.CreateString(characters).Union(); }

  Offset table(const std::vector<Child>& children, const std::vector<Option>& numbers = {}) {
    const auto slot = [](int number) { return flatbuffers::FieldIndexToOffset(static_cast<std::uint16_t>(number)); };
    const flatbuffers::uoffset_t start = out_.StartTable();
    for (const auto& [field, child] : children) out_.AddOffset(slot(field.number), child);
    for (const Option& option : numbers) {
      std::visit([&](auto value) { out_.AddElement(slot(option.number), value, decltype(value){}); }, option.value);
    }
    return out_.EndTable(start);
  }

  Offset code_table(int code) {
    using namespace schema::operator_code;
    // Interpreters accept every type in an operator's first version, and this one began at 2.
    const int version = code == tflite::operator_code("BROADCAST_TO") ? 2 : 1;
    return table({}, {{schema::Byte{kShortCode.number}, std::min(code, 127)}, {kVersion, version}, {kCode, code}});
  }

  Offset named(Span<const Model::Port> ports, const std::vector<std::int32_t>& tensors) {
    using namespace schema::signature;
    std::vector<Offset> entries;
    for (const Model::Port& port : ports) {
      const Offset name = text(port.signature_name.empty() ? port.name : port.signature_name);
      entries.push_back(table({{kName, name}}, {{same_bits(kTensor), tensors[entries.size()]}}));
    }
    return list(entries);
  }

  /// Adds a buffer with the inputs' normalisation, if any has one.
  Offset metadata_entries(const std::vector<InputHints>& hints) {
    Writer inner(graph_, four_bit_constants_);
    std::vector<Offset> inputs;
    bool has_any = false;
    for (const InputHints& input : hints) {
      std::vector<Offset> steps;
      if (!input.mean.empty()) {
        const Offset options = inner.table(
            {{metadata::kMean, inner.list(input.mean)}, {metadata::kDeviation, inner.list(input.deviation)}});
        steps.push_back(
            inner.table({{metadata::kOptions, options}}, {{metadata::kOptionsKind, metadata::kNormalization}}));
        has_any = true;
      }
      inputs.push_back(inner.table({{metadata::kSteps, inner.list(steps)}}));
    }
    if (!has_any) return {};
    const Offset main = inner.table({{metadata::kInputs, inner.list(inputs)}});
    inner.out_.Finish(inner.table({{metadata::kGraphs, inner.list(std::vector{main})}}), "M001");
    const Offset data = out_.CreateVector(inner.out_.GetBufferPointer(), inner.out_.GetSize()).Union();
    buffers_.push_back(table({{schema::buffer::kData, data}}));
    return list(std::vector{table({{metadata::kEntryName, text(metadata::kName)}},
                                  {{same_bits(metadata::kEntryBuffer), buffers_.size() - 1}})});
  }

  Offset scales(const TensorInfo& info) {
    using namespace schema::quantization;
    const QuantizationInfo& quantization = info.quantization();
    std::vector<float> all(quantization.channel_scales().begin(), quantization.channel_scales().end());
    // Only depthwise weights have their output channels last, and they begin with an extent of 1.
    const int axis = all.size() > 1 && info.shape()[0] == 1 ? info.shape().rank() - 1 : 0;
    if (all.empty()) all.push_back(quantization.scale());
    const std::vector<std::int64_t> zeros(all.size(), quantization.zero_point());
    return table({{kScales, list(all)}, {kZeroPoints, list(zeros)}}, {{kAxis, axis}});
  }

  Result<std::size_t> buffer(const graph::Value& value, bool is_int4) {
    constexpr std::size_t kAlignment = 16;
    constexpr std::size_t kMostBytes = 0x7F000000;
    if (!value.contents) return 0;
    const std::size_t bytes = is_int4 ? (value.info.element_count() + 1) / 2 : value.info.byte_size();
    if (out_.GetSize() + bytes > kMostBytes) return unsupported("the model would be larger than a FlatBuffer's 2 GB");
    TREFOIL_LET(memory, value.contents());
    const std::uint8_t* stored = memory.address().as<std::uint8_t>();
    std::vector<std::uint8_t> pairs(is_int4 ? bytes : 0);
    if (is_int4) pack_int4(stored, value.info.element_count(), pairs.data());
    out_.ForceVectorAlignment(bytes, 1, kAlignment);
    const Offset data = out_.CreateVector(is_int4 ? pairs.data() : stored, bytes).Union();
    buffers_.push_back(table({{schema::buffer::kData, data}}));
    return buffers_.size() - 1;
  }

  /// Their numbers in the file. Each is written when it is first met.
  Result<std::vector<std::int32_t>> tensors(const std::vector<ValueId>& ids) {
    using namespace schema::tensor;
    std::vector<std::int32_t> numbers;
    for (const ValueId id : ids) {
      const auto [known, is_new] = tensor_places_.emplace(id, static_cast<std::int32_t>(tensors_.size()));
      numbers.push_back(known->second);
      if (!is_new) continue;
      const graph::Value& value = graph_.values[id];
      const Shape& shape = value.info.shape();
      const bool is_int4 = four_bit_constants_.count(id) > 0;
      const int type = is_int4 ? static_cast<int>(schema::kInt4Type) : type_code(value.info.data_type());
      TREFOIL_LET(place, buffer(value, is_int4));
      const std::string name =
          value.name.empty() ? join({value.contents ? "constant " : "tensor ", known->second}) : value.name;
      std::vector<Child> children{{kShape, list(std::vector(shape.begin(), shape.end()))}, {kName, text(name)}};
      if (!value.info.quantization().empty()) children.emplace_back(kQuantization, scales(value.info));
      tensors_.push_back(table(children, {{same_bits(kBuffer), place}, {kType, type}, {kHasRank, 1}}));
    }
    return numbers;
  }

  const graph::Graph& graph_;
  const std::set<ValueId>& four_bit_constants_;
  flatbuffers::FlatBufferBuilder out_;
  std::vector<Offset> buffers_;
  std::vector<Offset> tensors_;
  std::vector<Offset> codes_;
  std::vector<Offset> nodes_;
  std::map<ValueId, std::int32_t> tensor_places_;
  std::map<int, std::size_t> code_places_;
};

}  // namespace

Status check_writable(const graph::Graph& graph) {
  graph::Graph copy = graph;
  return spell_all(copy).status();
}

Result<std::vector<std::byte>> write(const graph::Graph& graph, const ModelSource& original,
                                     const std::set<ValueId>& four_bit_constants) {
  graph::Graph with_parameters = graph;
  TREFOIL_LET(steps, spell_all(with_parameters));
  Writer writer(with_parameters, four_bit_constants);
  for (const ExportedNode& step : steps) TREFOIL_TRY(writer.add(step));
  return writer.finish(original);
}

}  // namespace trefoil::tflite

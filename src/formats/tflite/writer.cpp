#include "formats/tflite/writer.h"

#include <flatbuffers/flatbuffers.h>

#include <cstring>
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
using Numbers = std::vector<std::int32_t>;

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
    TREFOIL_LET(inputs, tensors(step.inputs));
    TREFOIL_LET(outputs, tensors({step.output}));
    add_node(step.name, inputs, outputs, step.options_kind,
             step.options_kind != 0 ? table({}, step.options) : Offset());
    return {};
  }

  /// States are resource variables. A second subgraph, which is called once, gives them their first values.
  Status read_states(const std::vector<ValueId>& initial_values) {
    if (graph_.states.empty()) return {};
    TREFOIL_TRY(access_states("ASSIGN_VARIABLE", initial_values));
    subgraphs_.push_back(finish_subgraph({}, {}));
    add_node("CALL_ONCE", {}, {}, schema::kCallOnceOptionsKind, table({}, {{schema::kCalledGraph, 1}}));
    return access_states("READ_VARIABLE", values_of_states(&graph::State::current));
  }
  Status assign_states() { return access_states("ASSIGN_VARIABLE", values_of_states(&graph::State::next)); }

  Result<std::vector<std::byte>> finish(const ModelSource& original) {
    using namespace schema;
    TREFOIL_LET(inputs, tensors(graph_.inputs));
    TREFOIL_LET(outputs, tensors(graph_.outputs));
    subgraphs_.insert(subgraphs_.begin(), finish_subgraph(inputs, outputs));
    const Offset names = table({{signature::kInputs, named(original.inputs, inputs)},
                                {signature::kOutputs, named(original.outputs, outputs)},
                                {signature::kKey, text("serving_default")}});
    const Offset entries = metadata_entries(original.input_hints);
    out_.Finish(table({{model::kOperatorCodes, list(codes_)},
                       {model::kSubgraphs, list(subgraphs_)},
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

  void add_node(const char* name, const Numbers& inputs, const Numbers& outputs, int options_kind = 0,
                Offset options = {}) {
    using namespace schema::node;
    const std::vector<Child> children{{kInputs, list(inputs)}, {kOutputs, list(outputs)}, {kOptions, options}};
    const int code = operator_code(name);
    const auto [known, is_new] = code_places_.emplace(code, codes_.size());
    if (is_new) codes_.push_back(code_table(code));
    nodes_.push_back(table(children, {{same_bits(kCodeIndex), known->second}, {kOptionsKind, options_kind}}));
  }

  std::vector<ValueId> values_of_states(ValueId graph::State::*member) const {
    std::vector<ValueId> ids(graph_.states.size());
    for (std::size_t i = 0; i < ids.size(); ++i) ids[i] = graph_.states[i].*member;
    return ids;
  }

  /// Reads each state into its value, or assigns it from there.
  Status access_states(std::string_view name, const std::vector<ValueId>& values) {
    using namespace schema;
    TREFOIL_LET(numbers, tensors(values));
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      const auto handle = static_cast<std::int32_t>(tensors_.size());
      const Offset label = text(join({"state ", i}));
      tensors_.push_back(table({{tensor::kShape, list(Numbers())}, {tensor::kName, text(join({"handle ", handle}))}},
                               {{tensor::kType, kResourceType}}));
      add_node("VAR_HANDLE", {}, {handle}, var_handle::kOptionsKind, table({{var_handle::kName, label}}));
      if (name == "READ_VARIABLE") {
        add_node("READ_VARIABLE", {handle}, {numbers[i]});
      } else {
        add_node("ASSIGN_VARIABLE", {handle, numbers[i]}, {});
      }
    }
    return {};
  }

  Offset finish_subgraph(const Numbers& inputs, const Numbers& outputs) {
    using namespace schema::subgraph;
    tensor_places_.clear();
    return table({{kTensors, list(std::exchange(tensors_, {}))},
                  {kInputs, list(inputs)},
                  {kOutputs, list(outputs)},
                  {kOperators, list(std::exchange(nodes_, {}))}});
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
    if (is_int4) stored = pairs.data();
    // The steps of a recurrent layer have equal weights. A FlatBuffer grows downwards, so places count from its end.
    const std::size_t hash = std::hash<std::string_view>()({reinterpret_cast<const char*>(stored), bytes});
    const auto [known, is_new] = stored_buffers_.try_emplace({bytes, hash});
    auto& [number, from_end] = known->second;
    if (!is_new && std::memcmp(out_.GetCurrentBufferPointer() + out_.GetSize() - from_end, stored, bytes) == 0)
      return number;
    out_.ForceVectorAlignment(bytes, 1, kAlignment);
    const Offset data = out_.CreateVector(stored, bytes).Union();
    from_end = data.o - sizeof(flatbuffers::uoffset_t);
    buffers_.push_back(table({{schema::buffer::kData, data}}));
    return number = buffers_.size() - 1;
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
  std::map<std::pair<std::size_t, std::size_t>, std::pair<std::size_t, std::size_t>>
      stored_buffers_;  ///< by size and hash
  std::vector<Offset> subgraphs_;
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
  // Apps find the ports by name, and a pass may have given an output that of the layer which makes it.
  for (std::size_t i = 0; i < graph.outputs.size(); ++i)
    with_parameters.values[graph.outputs[i]].name = original.outputs[i].name;
  for (std::size_t i = 0; i < graph.inputs.size(); ++i)
    with_parameters.values[graph.inputs[i]].name = original.inputs[i].name;
  std::vector<ValueId> initial_values(graph.states.size());
  for (std::size_t i = 0; i < initial_values.size(); ++i) {
    initial_values[i] =
        with_parameters.add_value({"", graph.values[graph.states[i].current].info, graph.states[i].initial});
  }
  Writer writer(with_parameters, four_bit_constants);
  TREFOIL_TRY(writer.read_states(initial_values));
  for (const ExportedNode& step : steps) TREFOIL_TRY(writer.add(step));
  TREFOIL_TRY(writer.assign_states());
  return writer.finish(original);
}

}  // namespace trefoil::tflite

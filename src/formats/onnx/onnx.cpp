#include "formats/onnx/onnx.h"

#include <algorithm>
#include <cstring>

#include "backend/host_device.h"
#include "core/types.h"
#include "formats/onnx/importer.h"

namespace trefoil::onnx {
namespace {

Result<graph::Contents> bound_contents(const Model::Port& port, const TensorInfo& info,
                                       const std::vector<std::byte>& bytes) {
  if (bytes.size() != info.byte_size()) {
    return invalid("a constant input has the wrong size", "'", port.name, "' is ", info, ", which takes ",
                   info.byte_size(), " bytes; got ", bytes.size());
  }
  TREFOIL_LET(memory, HostDevice::allocate_host(bytes.size()));
  if (!bytes.empty()) std::memcpy(memory.base.get(), bytes.data(), bytes.size());
  return graph::contents_in(memory);
}

void note_read_names(const FileGraph& file_graph, ReadNames& names) {
  for (const FilePort& port : file_graph.outputs) names.insert(port.name);
  for (const FileNode& node : file_graph.nodes) {
    names.insert(node.inputs.begin(), node.inputs.end());
    for (const Attribute& attribute : node.attributes) {
      if (attribute.graph != nullptr) note_read_names(*attribute.graph, names);
    }
  }
}

Status add_model_input(Importer& importer, const Model::Port& port, const graph::InputExample& example,
                       const NetworkOptions& options) {
  TREFOIL_TRY(check_descriptor(join({"input '", port.name, "'"}).c_str(), example.info));
  graph::Graph& graph = importer.graph();
  const auto bound = options.constant_inputs.find(port.name);
  const bool is_bound = bound != options.constant_inputs.end();
  ValueId id = graph.add_value({port.name, example.info});
  graph.set_input(id, is_bound ? graph::InputExample{example.info} : example);
  if (is_bound) {
    TREFOIL_LET(contents, bound_contents(port, example.info, bound->second));
    id = graph.add_value({port.name, example.info, contents});
  }
  importer.define(port.name, {id, natural_order(example.info.shape().rank())});
  return {};
}

Status add_model_output(Importer& importer, const std::string& name, DataType declared) {
  TREFOIL_LET(id, importer.result(name));
  if (id == kNoValue) return {};
  importer.graph().outputs.push_back(id);
  const DataType computed = importer.graph().values[id].info.data_type();
  if (declared == DataType::Unknown || computed == declared) return {};
  return damaged("output '", name, "' is declared as ", declared, " and computed as ", computed);
}

Result<TensorInfo> declared_info(const FilePort& port) {
  if (!port.is_tensor) return unsupported("only tensors are supported, not sequences, maps or optionals");
  std::vector<std::int64_t> extents = port.extents;
  for (std::int64_t& extent : extents) extent = extent < 0 ? 1 : extent;
  TREFOIL_LET(info, describe(port.type, extents));
  return port.has_shape ? info : TensorInfo(info.data_type());
}

InputHints hints_for(const FilePort& port, const std::string& pixel_range) {
  const auto with = [&](float mean, float deviation) { return InputHints{port.open_axes, {mean}, {deviation}}; };
  if (pixel_range == "nominalrange_0_255") return with(0, 1);
  if (pixel_range == "normalized_0_1") return with(0, 255);
  if (pixel_range == "normalized_1_1") return with(127.5F, 127.5F);
  if (pixel_range == "nominalrange_16_235") return with(-16 * 255.0F / 219, 255.0F / 219);
  return {port.open_axes, {}, {}};
}

class Source final : public ModelSource {
 public:
  explicit Source(File file) : file_(std::move(file)) {
    note_read_names(file_.graph, read_names_);
    binds_constants = true;
    external_files = file_.external_files;
  }

  Status declare_ports() {
    // Older files list their weights as inputs too.
    std::set<std::string_view> weights;
    for (const FileTensor& tensor : file_.graph.initializers) weights.insert(tensor.value.name);
    for (const FilePort& port : file_.graph.inputs) {
      if (weights.count(port.name) > 0) continue;
      TREFOIL_TRY(declare("input", port, inputs));
      input_hints.push_back(hints_for(port, file_.pixel_range));
      if (!port.has_shape) return unsupported("an input must declare its rank", "'", port.name, "' does not");
    }
    for (const FilePort& port : file_.graph.outputs) {
      // Tools that expose an inner tensor often add only its name. Its type then follows from the graph.
      if (!port.has_type || (port.is_tensor && port.type == 0)) {
        outputs.push_back({port.name, TensorInfo()});
      } else {
        TREFOIL_TRY(declare("output", port, outputs));
      }
    }
    return outputs.empty() ? damaged("it has no outputs") : Status{};
  }

  Result<ImportedGraph> import(const graph::Request& request) const override {
    Importer importer(read_names_, request);
    graph::Budget& budget = importer.graph().budget;
    importer.open_scope(file_.graph);
    for (std::size_t i = 0; i < inputs.size(); ++i)
      TREFOIL_TRY(add_model_input(importer, inputs[i], request.inputs[i], request.options));
    TREFOIL_TRY(budget.status());
    ImportedGraph imported;
    bool is_complete = true;
    for (const FileNode& node : file_.graph.nodes) {
      const std::size_t skipped = importer.skipped_nodes();
      NodeSupport own{node.outputs.empty() ? "" : node.outputs[0], node.op, importer.add_node(node)};
      own.is_checked = importer.skipped_nodes() == skipped;
      TREFOIL_TRY(add_support(imported.support, std::move(own), budget));
      is_complete = is_complete && imported.support.back().status.ok();
    }
    if (!is_complete) return imported;

    for (const Model::Port& port : outputs) TREFOIL_TRY(add_model_output(importer, port.name, port.info.data_type()));
    for (const std::string& tap : request.options.taps) {
      TREFOIL_TRY(importer.knows(tap) ? add_model_output(importer, tap, DataType::Unknown) : unknown_tap(tap));
    }
    TREFOIL_LET(graph, std::move(importer).finish());
    imported.graph = std::move(graph);
    imported.has_taps = true;
    return imported;
  }

 private:
  static Status declare(const char* role, const FilePort& port, std::vector<Model::Port>& ports) {
    const Result<TensorInfo> info = declared_info(port);
    if (info.ok()) ports.push_back({port.name, *info});
    return within(join({role, " '", port.name, "'"}), info.status());
  }

  File file_;
  ReadNames read_names_;
};

}  // namespace

bool has_signature(ModelFile::Bytes header) {
  constexpr std::byte kVersionField{0x08};
  return !header.empty() && header[0] == kVersionField;
}

Result<std::shared_ptr<ModelSource>> open(ModelFile& stored, const OpenBeside& open_beside, const Limits& limits) {
  TREFOIL_LET(file, File::parse(stored, open_beside, limits));
  const auto source = std::make_shared<Source>(std::move(file));
  TREFOIL_TRY(source->declare_ports());
  return std::shared_ptr<ModelSource>(source);
}

std::vector<std::string> operator_names() {
  std::vector<std::string> names(std::begin(kControlFlowOperators), std::end(kControlFlowOperators));
  for (const OperatorTable table : all_operators()) {
    for (const OperatorImport& importer : table) names.emplace_back(importer.name);
  }
  return names;
}

}  // namespace trefoil::onnx

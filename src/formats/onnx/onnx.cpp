#include "formats/onnx/onnx.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <unordered_map>

#include "backend/host_device.h"
#include "core/types.h"
#include "formats/onnx/doubles.h"
#include "formats/onnx/float_steps.h"
#include "formats/onnx/operators.h"
#include "formats/onnx/tables.h"
#include "formats/onnx/widened.h"
#include "graph/passes/fold_into_weights.h"
#include "graph/passes/recognize.h"

namespace trefoil::onnx {
namespace {

// Before it, operators broadcast by other rules.
constexpr std::int64_t kOldestOpset = 7;

auto all_tables() {
  return std::array{constant_operators(),  elementwise_operators(),   indexing_operators(),  matrix_operators(),
                    movement_operators(),  normalization_operators(), quantized_operators(), recurrent_operators(),
                    reduction_operators(), resize_operators(),        window_operators()};
}

const OperatorImport* find_operator(std::string_view name) {
  for (const OperatorTable table : all_tables()) {
    for (const OperatorImport& row : table) {
      if (row.name == name) return &row;
    }
  }
  return nullptr;
}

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

class Importer {
 public:
  Importer(const File& file, const ModelSource& source, const NetworkOptions& options)
      : file_(file), source_(source), options_(options), graph_(workspace_.graph) {
    graph_.budget = source.budget_for(options);
  }

  Result<ImportedGraph> import(const std::vector<TensorInfo>& inputs) && {
    note_read_names(file_.graph);
    workspace_.read_names.insert(options_.taps.begin(), options_.taps.end());
    open_scope(file_.graph);
    for (std::size_t i = 0; i < inputs.size(); ++i) TREFOIL_TRY(add_input(source_.inputs[i], inputs[i]));
    TREFOIL_TRY(graph_.budget.status());
    ImportedGraph imported;
    bool is_complete = true;
    for (const FileNode& node : file_.graph.nodes) {
      TREFOIL_TRY(add_support(imported.support, {node.outputs.empty() ? "" : node.outputs[0], node.op, judge(node)},
                              graph_.budget));
      is_complete = is_complete && imported.support.back().status.ok();
    }
    imported.wanted_constants = inputs_behind(workspace_.wanted_constants);
    if (!is_complete) return imported;

    for (const Model::Port& port : source_.outputs) TREFOIL_TRY(add_output(port.name, port.info.data_type()));
    for (const std::string& tap : options_.taps) {
      if (find(tap) == nullptr) return unknown_tap(tap);
      TREFOIL_TRY(add_output(tap, DataType::Unknown));
    }
    TREFOIL_TRY(slice_tables_first(graph_));
    // What a .tflite file's converter would have done, and so what the quantiser and the firmware compiler expect.
    TREFOIL_TRY(graph::fold_into_weights(graph_));
    TREFOIL_TRY(graph::recognize_gates(graph_));
    TREFOIL_TRY(graph::recognize_prelu(graph_));
    imported.graph = std::move(graph_);
    imported.has_taps = true;
    return imported;
  }

 private:
  // With neither a value nor a problem, it comes from a node that cannot run.
  struct Named {
    Operand operand;
    Status problem;
  };

  void note_read_names(const FileGraph& file_graph) {
    for (const FilePort& port : file_graph.outputs) workspace_.read_names.insert(port.name);
    for (const FileNode& node : file_graph.nodes) {
      workspace_.read_names.insert(node.inputs.begin(), node.inputs.end());
      for (const Attribute& attribute : node.attributes) {
        if (attribute.graph != nullptr) note_read_names(*attribute.graph);
      }
    }
  }

  void open_scope(const FileGraph& file_graph) {
    scopes_.emplace_back();
    for (const FileTensor& tensor : file_graph.initializers) {
      const ValueId id = tensor.problem.ok() ? workspace_.add_tensor(tensor) : kNoValue;
      const Operand operand{id, natural_order(tensor.value.info.shape().rank()), tensor.widened};
      scopes_.back()[tensor.value.name] = {operand, tensor.problem};
    }
  }

  const Named* find(const std::string& name) const {
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto found = scope->find(name); found != scope->end()) return &found->second;
    }
    return nullptr;
  }

  Result<Operand> read(const std::string& name) const {
    const Named* named = find(name);
    if (named == nullptr) {
      return failure(StatusCode::BadFile, "a tensor is used before anything writes it", "'", name, "'");
    }
    TREFOIL_TRY(named->problem);
    return named->operand;
  }

  Status add_input(const Model::Port& port, const TensorInfo& info) {
    TREFOIL_TRY(check_descriptor(join({"input '", port.name, "'"}).c_str(), info));
    ValueId id = graph_.inputs.emplace_back(graph_.add_value({port.name, info}));
    if (const auto bound = options_.constant_inputs.find(port.name); bound != options_.constant_inputs.end()) {
      TREFOIL_LET(contents, bound_contents(port, info, bound->second));
      id = graph_.add_value({port.name, info, contents});
    }
    scopes_.back()[port.name] = {{id, natural_order(info.shape().rank())}, {}};
    return {};
  }

  Status add_output(const std::string& name, DataType declared) {
    TREFOIL_LET(operand, read(name));
    const FileNode writer{"", {}, {name}, {}};
    NodeImport n(workspace_, writer, {operand});
    const ValueId id = graph_.outputs.emplace_back(n.input(0));
    TREFOIL_TRY(n.status());
    if (declared == DataType::Unknown || n.type(id) == declared) return {};
    return damaged("output '", name, "' is declared as ", declared, " and computed as ", n.type(id));
  }

  std::vector<std::size_t> inputs_behind(std::set<ValueId> ids) const {
    for (auto node = graph_.nodes.rbegin(); node != graph_.nodes.rend(); ++node) {
      const auto is_wanted = [&](ValueId id) { return ids.count(id) > 0; };
      if (std::any_of(node->outputs.begin(), node->outputs.end(), is_wanted)) {
        ids.insert(node->inputs.begin(), node->inputs.end());
      }
    }
    std::vector<std::size_t> indices;
    for (std::size_t i = 0; i < graph_.inputs.size(); ++i) {
      if (ids.count(graph_.inputs[i]) > 0) indices.push_back(i);
    }
    return indices;
  }

  Status judge(const FileNode& node) {
    std::vector<Operand> results(node.outputs.size());
    Status status = import_node(node, results);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const std::string& name = node.outputs[i];
      if (name.empty() || scopes_.back().insert({name, {status.ok() ? results[i] : Operand{}, {}}}).second) continue;
      status = failure(StatusCode::BadFile, "a tensor is written twice", "'", name, "'");
    }
    return status;
  }

  // After a node that cannot run there are no shapes to go by, so its readers are judged only by their operators.
  Status import_node(const FileNode& node, std::vector<Operand>& results) {
    const OperatorImport* row = find_operator(node.op);
    if (row == nullptr && node.op != "If") return unsupported("unsupported operator");
    if (node.opset < kOldestOpset) {
      return unsupported("the operator set is too old", "it is ", node.opset, "; accepted: ", kOldestOpset, " on");
    }
    std::vector<Operand> inputs;
    for (const std::string& name : node.inputs) {
      TREFOIL_LET(operand, name.empty() ? Operand{} : read(name));
      if (!name.empty() && operand.id == kNoValue) return {};
      inputs.push_back(operand);
    }
    const std::size_t first_new_value = graph_.values.size();
    FloatSteps steps(workspace_, node);
    TREFOIL_TRY(steps.widen(inputs));
    NodeImport n(workspace_, node, inputs);
    TREFOIL_TRY(row != nullptr ? import_operator(*row, n, results) : import_branch(n, results));
    if (row != nullptr) TREFOIL_TRY(move_doubles(*row, node, inputs, results));
    TREFOIL_TRY(steps.narrow(results));
    inherit_dependence_on_shapes(inputs, first_new_value, results);
    return row != nullptr ? follow_widened_types(node, inputs, results) : Status{};
  }

  // Imports an operator that moves doubles once more, for their bits.
  Status move_doubles(const OperatorImport& row, const FileNode& node, std::vector<Operand> inputs,
                      const std::vector<Operand>& results) {
    const auto has_bits = [&](const Operand& x) { return workspace_.doubles.count(x.id) > 0; };
    // An early Pad has its value as an attribute, which cannot be given as bits.
    if (std::none_of(inputs.begin(), inputs.end(), has_bits) || !only_moves_elements(node.op) ||
        node.attribute("value") != nullptr) {
      return {};
    }
    NodeImport widening(workspace_, node, {});
    for (Operand& x : inputs) {
      if (widening.type(x.id) == DataType::F32) x.id = double_bits(widening, x.id);
    }
    TREFOIL_TRY(widening.status());
    NodeImport n(workspace_, node, inputs);
    row.import(n);
    for (std::size_t i = 0; i < results.size() && n.ok(); ++i) {
      workspace_.doubles.emplace(results[i].id, n.arrange(n.outputs()[i], results[i].order));
    }
    return n.status();
  }

  // Folding sees an operator's tensors, but not the inputs that became its parameters or chose its branch.
  void inherit_dependence_on_shapes(const std::vector<Operand>& inputs, std::size_t first_new_value,
                                    const std::vector<Operand>& results) {
    const auto depends = [&](const Operand& x) {
      return x.id != kNoValue && graph_.values[x.id].contents && graph_.values[x.id].depends_on_shapes;
    };
    if (std::none_of(inputs.begin(), inputs.end(), depends)) return;
    for (std::size_t id = first_new_value; id < graph_.values.size(); ++id) graph_.values[id].depends_on_shapes = true;
    for (const Operand& result : results) {
      if (result.id != kNoValue) graph_.values[result.id].depends_on_shapes = true;
    }
  }

  static Status import_operator(const OperatorImport& row, NodeImport& n, std::vector<Operand>& results) {
    row.import(n);
    TREFOIL_TRY(n.check_attributes());
    results = n.outputs();
    for (std::size_t i = 0; i < results.size(); ++i) {
      // BatchNormalization's further outputs ask for training, and so matter even if nothing reads them.
      const bool is_needed = row.name == "BatchNormalization" ? n.wants_output(i) : n.is_output_read(i);
      if (is_needed && results[i].id == kNoValue) return unsupported("unsupported output", "number ", i);
    }
    return {};
  }

  Status import_branch(NodeImport& n, std::vector<Operand>& results) {
    const char* name = n.known_value(0, "the condition") != 0 ? "then_branch" : "else_branch";
    TREFOIL_TRY(n.status());
    const FileGraph* branch = n.attribute(name) != nullptr ? n.attribute(name)->graph.get() : nullptr;
    if (branch == nullptr || branch->outputs.size() != results.size()) {
      return invalid("a branch must give each of the node's outputs", name, " does not");
    }
    TREFOIL_TRY(graph_.budget.admit_nesting(static_cast<int>(scopes_.size())));
    open_scope(*branch);
    const Status status = import_subgraph(*branch, results);
    scopes_.pop_back();
    return within(name, status);
  }

  Status import_subgraph(const FileGraph& subgraph, std::vector<Operand>& results) {
    for (const FileNode& node : subgraph.nodes) TREFOIL_TRY(within(node.op, judge(node)));
    for (std::size_t i = 0; i < results.size(); ++i) {
      TREFOIL_LET(operand, read(subgraph.outputs[i].name));
      results[i] = operand;
    }
    return {};
  }

  const File& file_;
  const ModelSource& source_;
  const NetworkOptions& options_;
  Workspace workspace_;
  graph::Graph& graph_;
  std::vector<std::unordered_map<std::string, Named>> scopes_;  ///< the model's graph, then the branches inside it
};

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

  Result<ImportedGraph> import(const std::vector<TensorInfo>& input_infos,
                               const NetworkOptions& options) const override {
    return Importer(file_, *this, options).import(input_infos);
  }

 private:
  static Status declare(const char* role, const FilePort& port, std::vector<Model::Port>& ports) {
    const Result<TensorInfo> info = declared_info(port);
    if (info.ok()) ports.push_back({port.name, *info});
    return within(join({role, " '", port.name, "'"}), info.status());
  }

  File file_;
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
  std::vector<std::string> names{"If"};
  for (const OperatorTable table : all_tables()) {
    for (const OperatorImport& row : table) names.emplace_back(row.name);
  }
  return names;
}

}  // namespace trefoil::onnx

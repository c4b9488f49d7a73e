#include "formats/tflite/tflite.h"

#include <algorithm>

#include "core/error.h"
#include "formats/tflite/metadata.h"
#include "formats/tflite/node.h"
#include "formats/tflite/schema.h"

namespace trefoil::tflite {
namespace {

class Importer {
 public:
  Importer(const File& file, const NetworkOptions& options, const graph::Budget& budget)
      : file_(file),
        options_(options),
        buffer_(file.bytes()),
        variables_(file, buffer_, graph_),
        is_written_(file.tensors.size()),
        is_assumed_(file.tensors.size()) {
    graph_.budget = budget;
  }

  Result<ImportedGraph> import(const std::vector<TensorInfo>& inputs) && {
    for (const FileTensor& tensor : file_.tensors) declare(tensor);
    for (std::size_t i = 0; i < inputs.size(); ++i) TREFOIL_TRY(add_input(file_.inputs[i], inputs[i]));
    TREFOIL_TRY(graph_.budget.status());
    std::vector<NodeSupport> support;
    for (const FileNode& node : file_.nodes) {
      const std::string name = node.outputs.empty() ? "" : file_.tensors[node.outputs[0]].name;
      const std::size_t earlier = graph_.nodes.size();
      NodeSupport verdict{name, operator_name(node), judge(node)};
      verdict.needs_host = graph_.nodes.size() > earlier && graph_.nodes.back().operation.as<op::Lambda>() != nullptr;
      TREFOIL_TRY(add_support(support, std::move(verdict), graph_.budget));
    }
    if (buffer_.damaged()) return failure(StatusCode::BadFile, "the model is damaged: a node's options are unreadable");
    for (const ValueId id : file_.outputs) {
      if (!is_written_[id]) TREFOIL_TRY(never_written(id));
    }
    graph_.inputs = file_.inputs;
    graph_.outputs = file_.outputs;
    return ImportedGraph{std::move(graph_), std::move(support)};
  }

 private:
  // Shapes are inferred, as the file's hold only for its own input shapes.
  void declare(const FileTensor& tensor) {
    const bool is_constant = tensor.problem.ok() && tensor.is_stored;
    const ValueId id =
        is_constant ? graph_.add_value({tensor.name, tensor.info, tensor.contents})
                    : graph_.add_value({tensor.name, TensorInfo(tensor.info.data_type(), tensor.info.quantization())});
    is_written_[id] = is_constant;
  }

  Status add_input(ValueId id, const TensorInfo& info) {
    const FileTensor& tensor = file_.tensors[id];
    TREFOIL_TRY(tensor.problem);
    TREFOIL_TRY(check_descriptor(join({"input '", tensor.name, "'"}).c_str(), info));
    graph_.values[id] = {tensor.name, info};
    is_resized_ = is_resized_ || info.shape() != tensor.info.shape();
    is_written_[id] = true;
    return {};
  }

  Status judge(const FileNode& node) {
    const bool reads_assumed = std::any_of(node.inputs.begin(), node.inputs.end(),
                                           [&](ValueId id) { return id != graph::kNoValue && is_assumed_[id]; });
    Status status = import_node(node);
    for (const ValueId id : node.outputs) is_assumed_[id] = reads_assumed || !status.ok();
    if (status.ok()) return status;
    assume_outputs(node);
    const bool is_unknown = find_builtin(node) == nullptr;
    if (!reads_assumed || is_unknown) return status;
    return {status.code(), join({status.message(), " (perhaps only because an earlier node cannot run)"})};
  }

  // The readers of a bad node still get their support, from the shapes that the file declares.
  void assume_outputs(const FileNode& node) {
    for (const ValueId id : node.outputs) {
      graph_.values[id] = {file_.tensors[id].name, file_.tensors[id].info};
      is_written_[id] = true;
    }
  }

  Status never_written(ValueId id) const {
    TREFOIL_TRY(file_.tensors[id].problem);
    return failure(StatusCode::BadFile, "a tensor is used before anything writes it", "'", file_.tensors[id].name, "'");
  }

  Status check_input(ValueId id) {
    const FileTensor& tensor = file_.tensors[id];
    TREFOIL_TRY(tensor.problem);
    if (is_written_[id]) return {};
    // An empty constant, such as a scalar's shape, has no data to show that it is one.
    if (tensor.info.element_count() > 0) return never_written(id);
    graph_.values[id] = {tensor.name, tensor.info.as_constant(), tensor.contents};
    is_written_[id] = true;
    return {};
  }

  // `builtin` is null for a custom operator.
  Status check_tensors(const FileNode& node, const Builtin* builtin = nullptr) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const bool is_variable = builtin != nullptr && builtin->takes_variable(i);
      if (node.inputs[i] != graph::kNoValue && !is_variable) TREFOIL_TRY(check_input(node.inputs[i]));
    }
    const bool makes_handle = builtin != nullptr && operator_name(node) == "VAR_HANDLE";
    for (const ValueId id : node.outputs) {
      if (!makes_handle) TREFOIL_TRY(file_.tensors[id].problem);
      if (is_written_[id]) {
        return failure(StatusCode::BadFile, "a tensor is written twice", "'", file_.tensors[id].name, "'");
      }
      is_written_[id] = true;
    }
    return {};
  }

  bool is_as_declared(ValueId id) const {
    if (id == graph::kNoValue) return true;
    const FileTensor& tensor = file_.tensors[id];
    return tensor.has_rank ? graph_.values[id].info.shape() == tensor.info.shape() : !is_resized_;
  }

  // Callbacks with no `build` were written for the file's shapes, and could overrun an output of any other.
  Status declare_outputs(const FileNode& node, bool copies) {
    const bool as_declared =
        std::all_of(node.inputs.begin(), node.inputs.end(), [&](ValueId id) { return is_as_declared(id); });
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const FileTensor& output = file_.tensors[node.outputs[i]];
      if (!output.has_rank) continue;
      if (as_declared) {
        graph_.values[node.outputs[i]].info = output.info.as_constant(false);
        continue;
      }
      // Left with no shape, it will take this input's.
      const ValueId like = node.inputs[copies && i < node.inputs.size() ? i : 0];
      if (like == graph::kNoValue || file_.tensors[like].info.shape() == output.info.shape()) continue;
      return unsupported("a custom operator needs a build callback for other shapes", "the file's shape ",
                         output.info.shape(), " for output ", i, " holds only for the input shapes that it declares");
    }
    return {};
  }

  bool is_supplied(const FileNode& node) const {
    const auto found = options_.custom_operators.find(node.custom_name);
    return node.code == schema::kCustomOperator && found != options_.custom_operators.end() && found->second;
  }

  Status import_supplied(const FileNode& node) {
    TREFOIL_TRY(check_tensors(node));
    const op::Lambda lambda = options_.custom_operators.at(node.custom_name)(node.custom_options);
    graph::Operation operation(lambda);  // From here on, a refusal frees it.
    if (lambda.build == nullptr) TREFOIL_TRY(declare_outputs(node, /*copies=*/lambda.run == nullptr));
    return graph_.add_node({std::move(operation), node.inputs, node.outputs});
  }

  // Other operators would take such a tensor for plain integers, and pad or join it wrongly.
  Status check_zero_points(const FileNode& node) const {
    const std::string name = operator_name(node);
    if (name == "QUANTIZE" || name == "RESHAPE" || name == "SOFTMAX") return {};
    for (const std::vector<ValueId>* ids : {&node.inputs, &node.outputs}) {
      for (const ValueId id : *ids) {
        if (id == graph::kNoValue) continue;
        const FileTensor& tensor = file_.tensors[id];
        if (tensor.info.data_type() != DataType::S16 || tensor.info.quantization().empty()) continue;
        return unsupported("only QUANTIZE, RESHAPE and SOFTMAX take int16 with a zero point", "'", tensor.name,
                           "' has ", tensor.info.quantization());
      }
    }
    return {};
  }

  bool has_complex(const std::vector<ValueId>& ids) const {
    return std::any_of(ids.begin(), ids.end(),
                       [&](ValueId id) { return id != graph::kNoValue && file_.tensors[id].is_complex; });
  }

  Result<const Builtin*> builtin_for(const FileNode& node) const {
    const Builtin* builtin = find_builtin(node);
    if (builtin == nullptr) {
      return unsupported(node.code == schema::kCustomOperator
                             ? "unknown custom operator; an app can supply it in NetworkOptions::custom_operators"
                             : "unsupported operator");
    }
    if (!has_complex(node.inputs) && !has_complex(node.outputs)) return builtin;
    if (const Builtin* complex = find_complex_builtin(node)) return complex;
    return unsupported("unsupported data type", "COMPLEX64 is only for RFFT2D, RESHAPE, REAL, IMAG and COMPLEX_ABS");
  }

  Status import_node(const FileNode& node) {
    if (is_supplied(node)) return import_supplied(node);
    TREFOIL_LET(builtin, builtin_for(node));
    TREFOIL_TRY(check_tensors(node, builtin));
    TREFOIL_TRY(check_zero_points(node));
    const bool has_options = node.options_kind == builtin->options_kind;
    NodeImport import(file_, node, buffer_.table_at(has_options ? node.options_position : 0), graph_, variables_);
    for (std::size_t i = 0; i < builtin->required_inputs; ++i) {
      if (import.input(i) == graph::kNoValue) return invalid("an input is missing", "number ", i);
    }
    if (builtin->outputs != Builtin::kAnyNumber && node.outputs.size() != builtin->outputs) {
      if (builtin->outputs > 1) {
        return invalid("wrong number of outputs", "got ", node.outputs.size(), "; expected ", builtin->outputs);
      }
      return invalid(builtin->outputs == 1 ? "one output is needed" : "it has no outputs", "got ", node.outputs.size());
    }
    return builtin->import(import);
  }

  const File& file_;
  const NetworkOptions& options_;
  FlatBuffer buffer_;
  graph::Graph graph_;
  Variables variables_;
  std::vector<bool> is_written_;
  std::vector<bool> is_assumed_;  ///< whether a bad node comes before it
  bool is_resized_ = false;
};

class Source final : public ModelSource {
 public:
  Source(File file, ModelFile& stored) : file_(std::move(file)) {
    is_from_quantizer = file_.description == kQuantizersMark;
    input_hints = read_input_hints(file_, stored);
    for (const ValueId id : file_.inputs) {
      inputs.push_back({file_.tensors[id].name, file_.tensors[id].info, file_.input_names[id]});
    }
    for (const ValueId id : file_.outputs) {
      outputs.push_back({file_.tensors[id].name, file_.tensors[id].info, file_.output_names[id]});
    }
  }

  Result<ImportedGraph> import(const graph::Request& request) const override {
    std::vector<TensorInfo> infos;
    for (const graph::InputExample& input : request.inputs) infos.push_back(input.info);
    return Importer(file_, request.options, request.budget).import(infos);
  }

 private:
  File file_;
};

}  // namespace

Result<std::shared_ptr<ModelSource>> open(ModelFile& stored, const Limits& limits) {
  TREFOIL_LET(file, File::parse(stored, limits));
  return std::shared_ptr<ModelSource>(std::make_shared<Source>(std::move(file), stored));
}

}  // namespace trefoil::tflite

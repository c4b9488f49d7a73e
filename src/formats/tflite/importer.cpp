#include "formats/tflite/importer.h"

#include <algorithm>

#include "core/error.h"
#include "formats/tflite/calls.h"
#include "formats/tflite/schema.h"

namespace trefoil::tflite {
namespace {

class Importer {
 public:
  Importer(const File& file, const Subgraph& source, const graph::Request& request)
      : file_(file),
        source_(source),
        request_(request),
        buffer_(file.bytes()),
        graph_(request.start_graph()),
        variables_(file, buffer_, graph_),
        is_written_(source.tensors.size()),
        is_assumed_(source.tensors.size()),
        awaits_run_(source.tensors.size()) {}

  Result<ImportedGraph> import() && {
    for (const FileTensor& tensor : source_.tensors) declare(tensor);
    // States, and the Lambdas that an app makes, belong to one set of shapes.
    const bool keeps_shapes = std::any_of(source_.nodes.begin(), source_.nodes.end(),
                                          [&](const FileNode& node) { return has_state(node) || is_supplied(node); });
    for (std::size_t i = 0; i < source_.inputs.size(); ++i) {
      graph::InputExample example = request_.inputs[i];
      if (keeps_shapes) example.open_axes = 0;
      TREFOIL_TRY(add_input(source_.inputs[i], example));
    }
    TREFOIL_TRY(graph_.budget.status());
    std::vector<NodeSupport> support;
    for (const FileNode& node : source_.nodes) {
      const std::string name = node.outputs.empty() ? "" : source_.tensors[node.outputs[0]].name;
      const std::size_t earlier = graph_.nodes.size();
      NodeSupport own{name, operator_name(node), try_node(node)};
      own.needs_host = graph_.nodes.size() > earlier && graph_.nodes.back().operation.as<op::Lambda>() != nullptr;
      own.is_checked = !reads_any(node, is_assumed_) && !has_any(node.outputs, awaits_run_);
      TREFOIL_TRY(add_support(support, std::move(own), graph_.budget));
    }
    if (buffer_.damaged()) return failure(StatusCode::BadFile, "the model is damaged: a node's options are unreadable");
    for (const ValueId id : source_.outputs) {
      if (!is_written_[id]) TREFOIL_TRY(never_written(id));
    }
    if (graph_.is_unfinished) {
      // It runs only to learn shapes, and must leave the states as they are.
      for (graph::State& state : graph_.states) state.next = state.current;
    } else {
      graph_.outputs = source_.outputs;
    }
    return ImportedGraph{std::move(graph_), std::move(support)};
  }

 private:
  void declare(const FileTensor& tensor) {
    const bool is_constant = tensor.problem.ok() && tensor.is_stored;
    const ValueId id =
        graph_.add_value(is_constant ? graph::Value{tensor.name, tensor.info, tensor.contents} : unwritten(tensor));
    is_written_[id] = is_constant;
  }

  Status add_input(ValueId id, const graph::InputExample& example) {
    const FileTensor& tensor = source_.tensors[id];
    TREFOIL_TRY(tensor.problem);
    TREFOIL_TRY(check_descriptor(join({"input '", tensor.name, "'"}).c_str(), example.info));
    graph_.set_input(id, example);
    is_resized_ = is_resized_ || example.info.shape() != tensor.info.shape();
    is_written_[id] = true;
    return {};
  }

  static bool has_any(const std::vector<ValueId>& ids, const std::vector<bool>& tensors) {
    return std::any_of(ids.begin(), ids.end(), [&](ValueId id) { return id != graph::kNoValue && tensors[id]; });
  }

  static bool reads_any(const FileNode& node, const std::vector<bool>& tensors) {
    return has_any(node.inputs, tensors);
  }

  Status try_node(const FileNode& node) {
    const bool reads_assumed = reads_any(node, is_assumed_);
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
      graph_.values[id] = {source_.tensors[id].name, source_.tensors[id].info};
      is_written_[id] = true;
    }
  }

  Status never_written(ValueId id) const {
    TREFOIL_TRY(source_.tensors[id].problem);
    return failure(StatusCode::BadFile, "a tensor is used before anything writes it", "'", source_.tensors[id].name,
                   "'");
  }

  Status check_input(ValueId id) {
    const FileTensor& tensor = source_.tensors[id];
    TREFOIL_TRY(tensor.problem);
    if (is_written_[id]) return {};
    // An empty constant, such as a scalar's shape, has no data to show that it is one.
    if (tensor.info.element_count() > 0) return never_written(id);
    graph_.values[id] = {tensor.name, tensor.info.as_constant(), tensor.contents};
    is_written_[id] = true;
    return {};
  }

  // Other operators would take block-wise weights for plain integers.
  Status check_blocks(const FileNode& node, std::size_t input) const {
    const FileTensor& tensor = source_.tensors[node.inputs[input]];
    if (tensor.blocks == nullptr) return {};
    const bool takes_them =
        node.code == operator_code("FULLY_CONNECTED") || node.code == operator_code("EMBEDDING_LOOKUP");
    if (takes_them && input == 1) return {};
    return unsupported("block-wise quantisation is only for the weights of FULLY_CONNECTED and EMBEDDING_LOOKUP", "'",
                       tensor.name, "' is input ", input);
  }

  // `builtin` is null for a custom operator.
  Status check_tensors(const FileNode& node, const Builtin* builtin = nullptr) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const bool is_variable = builtin != nullptr && builtin->takes_variable(i);
      if (node.inputs[i] == graph::kNoValue || is_variable) continue;
      TREFOIL_TRY(check_input(node.inputs[i]));
      TREFOIL_TRY(check_blocks(node, i));
    }
    const bool makes_handle = builtin != nullptr && operator_name(node) == "VAR_HANDLE";
    for (const ValueId id : node.outputs) {
      if (!makes_handle) TREFOIL_TRY(source_.tensors[id].problem);
      if (is_written_[id]) {
        return failure(StatusCode::BadFile, "a tensor is written twice", "'", source_.tensors[id].name, "'");
      }
      is_written_[id] = true;
    }
    return {};
  }

  bool is_as_declared(ValueId id) const {
    if (id == graph::kNoValue) return true;
    const FileTensor& tensor = source_.tensors[id];
    return tensor.has_rank ? graph_.values[id].info.shape() == tensor.info.shape() : !is_resized_;
  }

  // Callbacks with no `build` were written for the file's shapes, and could overrun an output of any other.
  Status declare_outputs(const FileNode& node, bool copies) {
    const bool as_declared =
        std::all_of(node.inputs.begin(), node.inputs.end(), [&](ValueId id) { return is_as_declared(id); });
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const FileTensor& output = source_.tensors[node.outputs[i]];
      if (!output.has_rank) continue;
      if (as_declared) {
        graph_.values[node.outputs[i]].info = output.info.as_constant(false);
        continue;
      }
      // Left with no shape, it will take this input's.
      const ValueId like = node.inputs[copies && i < node.inputs.size() ? i : 0];
      if (like == graph::kNoValue || source_.tensors[like].info.shape() == output.info.shape()) continue;
      return unsupported("a custom operator needs a build callback for other shapes", "the file's shape ",
                         output.info.shape(), " for output ", i, " holds only for the input shapes that it declares");
    }
    return {};
  }

  bool is_supplied(const FileNode& node) const {
    const auto found = request_.options.custom_operators.find(node.custom_name);
    return node.code == schema::kCustomOperator && found != request_.options.custom_operators.end() && found->second;
  }

  Status import_supplied(const FileNode& node) {
    TREFOIL_TRY(check_tensors(node));
    if (reads_any(node, awaits_run_)) return leave_for_run(node);
    for (const ValueId id : node.inputs) graph_.fix_shape(id);
    const op::Lambda lambda = request_.options.custom_operators.at(node.custom_name)(node.custom_options);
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
        const FileTensor& tensor = source_.tensors[id];
        if (tensor.info.data_type() != DataType::S16 || tensor.info.quantization().empty()) continue;
        return unsupported("only QUANTIZE, RESHAPE and SOFTMAX take int16 with a zero point", "'", tensor.name,
                           "' has ", tensor.info.quantization());
      }
    }
    return {};
  }

  bool has_complex(const std::vector<ValueId>& ids) const {
    return std::any_of(ids.begin(), ids.end(),
                       [&](ValueId id) { return id != graph::kNoValue && source_.tensors[id].is_complex; });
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
    return unsupported("unsupported data type",
                       "COMPLEX64 is only for RFFT2D, RESHAPE, SQUEEZE, REAL, IMAG and COMPLEX_ABS");
  }

  Status import_node(const FileNode& node) {
    if (is_supplied(node)) return import_supplied(node);
    TREFOIL_LET(builtin, builtin_for(node));
    TREFOIL_TRY(check_tensors(node, builtin));
    TREFOIL_TRY(check_zero_points(node));
    if (has_state(node) && &source_ != &file_) return unsupported("a graph that IF or WHILE calls cannot have state");
    const bool has_options = node.options_kind == builtin->options_kind;
    NodeImport import({file_, source_, request_, graph_, variables_}, node,
                      buffer_.table_at(has_options ? node.options_position : 0));
    for (std::size_t i = 0; i < builtin->required_inputs; ++i) {
      if (import.input(i) == graph::kNoValue) return invalid("an input is missing", "number ", i);
    }
    if (builtin->outputs != Builtin::kAnyNumber && node.outputs.size() != builtin->outputs) {
      if (builtin->outputs > 1) {
        return invalid("wrong number of outputs", "got ", node.outputs.size(), "; expected ", builtin->outputs);
      }
      return invalid(builtin->outputs == 1 ? "one output is needed" : "it has no outputs", "got ", node.outputs.size());
    }
    return reads_any(node, awaits_run_) ? leave_for_run(node) : import_or_defer(*builtin, import);
  }

  Status import_or_defer(const Builtin& builtin, NodeImport& import) {
    const FileNode& node = import.stored();
    const Checkpoint start{graph_.values.size(), graph_.nodes.size(), graph_.guards.size()};
    const std::size_t times_fixed = graph_.times_fixed;
    Status status = builtin.import(import);
    const auto has_guesses = [&](ValueId id) { return graph_.has_guesses(id); };
    if (status.code() == StatusCode::InvalidArgument &&
        std::any_of(node.inputs.begin(), node.inputs.end(), has_guesses)) {
      // Only a run can tell whether the node is wrong, or the guess.
      roll_back(start);
      return leave_for_run(node);
    }
    TREFOIL_TRY(status);
    // The same goes for a call whose trial could not say what it gives.
    const auto is_described = [&](ValueId id) { return graph_.values[id].info.has_shape(); };
    if (!has_state(node) && !std::all_of(node.outputs.begin(), node.outputs.end(), is_described)) {
      return leave_for_run(node);
    }
    if (graph_.times_fixed == times_fixed || !can_be_deferred(node)) return {};
    // What has just been imported holds only for the examples, but it has shown what the results are.
    roll_back(start);
    return defer(import);
  }

  /// How much the graph had before a node was imported.
  struct Checkpoint {
    std::size_t values;
    std::size_t nodes;
    std::size_t guards;
  };

  // Observations of the node's inputs stay, as the inputs keep their elements for later readers.
  void roll_back(const Checkpoint& start) {
    graph_.nodes.erase(graph_.nodes.begin() + static_cast<std::ptrdiff_t>(start.nodes), graph_.nodes.end());
    graph_.guards.resize(start.guards);
    std::vector<graph::Observation>& observations = graph_.observations;
    while (!observations.empty() && static_cast<std::size_t>(observations.back().value) >= start.values) {
      observations.pop_back();
    }
  }

  Status leave_for_run(const FileNode& node) {
    // Every import must find the same states, or their contents would be lost.
    if (has_state(node)) return unsupported("a state cannot come after shapes that only a run can show");
    graph_.is_unfinished = true;
    for (const ValueId id : node.outputs) {
      graph_.values[id] = unwritten(source_.tensors[id]);
      awaits_run_[id] = true;
    }
    return {};
  }

  const File& file_;
  const Subgraph& source_;
  const graph::Request& request_;
  FlatBuffer buffer_;
  graph::Graph graph_;
  Variables variables_;
  std::vector<bool> is_written_;
  std::vector<bool> is_assumed_;  ///< whether a bad node comes before it
  std::vector<bool> awaits_run_;  ///< whether its shape is unknown until the unfinished graph has run
  bool is_resized_ = false;
};

}  // namespace

Result<ImportedGraph> import_subgraph(const File& file, const Subgraph& subgraph, const graph::Request& request) {
  return Importer(file, subgraph, request).import();
}

}  // namespace trefoil::tflite

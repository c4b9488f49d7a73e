#include "formats/onnx/importer.h"

#include <algorithm>

#include "core/types.h"
#include "formats/onnx/doubles.h"
#include "formats/onnx/float_steps.h"
#include "formats/onnx/normalization.h"
#include "formats/onnx/tables.h"
#include "formats/onnx/transformer_patterns.h"
#include "formats/onnx/widened.h"
#include "graph/passes/fold_into_weights.h"
#include "graph/passes/recognize.h"

namespace trefoil::onnx {
namespace {

// Before it, operators broadcast by other rules.
constexpr std::int64_t kOldestOpset = 7;

const OperatorImport* find_operator(std::string_view name) {
  static const auto kByName = [] {
    std::unordered_map<std::string_view, const OperatorImport*> by_name;
    for (const OperatorTable table : all_operators()) {
      for (const OperatorImport& importer : table) by_name[importer.name] = &importer;
    }
    return by_name;
  }();
  const auto found = kByName.find(name);
  return found != kByName.end() ? found->second : nullptr;
}

Status import_operator(const OperatorImport& importer, NodeImport& n, std::vector<Operand>& results) {
  importer.import(n);
  TREFOIL_TRY(n.check_attributes());
  results = n.outputs();
  for (std::size_t i = 0; i < results.size(); ++i) {
    // BatchNormalization's further outputs ask for training, and so matter even if nothing reads them.
    const bool is_needed = importer.name == "BatchNormalization" ? n.wants_output(i) : n.is_output_read(i);
    if (is_needed && results[i].id == kNoValue) return unsupported("unsupported output", "number ", i);
  }
  return {};
}

}  // namespace

std::vector<Operand> NodeImport::import_inner(FileNode inner, std::vector<Operand> inputs) {
  inner.outputs = node_.outputs;
  inner.opset = node_.opset;
  std::vector<Operand> results(std::max<std::size_t>(inner.outputs.size(), 1));
  if (!require(!inner.outputs.empty(), "an output is needed")) return results;
  NodeImport n(workspace_, inner, std::move(inputs));
  check(import_operator(*find_operator(inner.op), n, results));
  return results;
}

std::vector<OperatorTable> all_operators() {
  return {attention_operators(),
          constant_operators(),
          elementwise_operators(),
          indexing_operators(),
          linear_attention_operators(),
          loss_operators(),
          low_bit_operators(),
          matrix_operators(),
          movement_operators(),
          normalization_operators(),
          patch_operators(),
          quantized_operators(),
          random_operators(),
          recurrent_operators(),
          reduction_operators(),
          resize_operators(),
          runtime_attention_operators(),
          runtime_layer_operators(),
          sampling_operators(),
          selection_operators(),
          sequence_operators(),
          signal_operators(),
          window_operators()};
}

Importer::Importer(const ReadNames& read_names, const graph::Request& request)
    : request_(request), workspace_{read_names, request.options, request.start_graph()}, scopes_(1) {}

void Importer::open_scope(const FileGraph& file_graph) {
  scopes_.emplace_back();
  for (const FileTensor& tensor : file_graph.initializers) {
    const ValueId id = tensor.problem.ok() ? workspace_.add_tensor(tensor) : kNoValue;
    const Operand operand{id, natural_order(tensor.value.info.shape().rank()), tensor.widened};
    scopes_.back()[tensor.value.name] = {operand, tensor.problem};
  }
}

const Importer::Named* Importer::find(const std::string& name) const {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto found = scope->find(name); found != scope->end()) return &found->second;
  }
  return nullptr;
}

Result<Operand> Importer::read(const std::string& name) const {
  const Named* named = find(name);
  if (named == nullptr)
    return failure(StatusCode::BadFile, "a tensor is used before anything writes it", "'", name, "'");
  TREFOIL_TRY(named->problem);
  return named->operand;
}

Result<ValueId> Importer::result(const std::string& name) {
  TREFOIL_LET(operand, read(name));
  if (operand.id == kNoValue) return kNoValue;
  const FileNode writer{"", {}, {name}, {}};
  NodeImport n(workspace_, writer, {operand});
  const ValueId id = n.input(0);
  TREFOIL_TRY(n.status());
  return id;
}

Result<graph::Graph> Importer::finish() && {
  if (graph().is_unfinished) graph().outputs.clear();
  TREFOIL_TRY(slice_tables_first(graph()));
  // What a .tflite file's converter would have done, and so what the quantiser and the firmware compiler expect.
  TREFOIL_TRY(graph::fold_into_weights(graph()));
  TREFOIL_TRY(graph::recognize_gates(graph()));
  TREFOIL_TRY(graph::recognize_prelu(graph()));
  return std::move(graph());
}

Status Importer::add_node(const FileNode& node) {
  std::vector<Operand> results(node.outputs.size());
  Status status = import_node(node, results);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const std::string& name = node.outputs[i];
    if (name.empty() || scopes_.back().insert({name, {status.ok() ? results[i] : Operand{}, {}, &node}}).second)
      continue;
    status = failure(StatusCode::BadFile, "a tensor is written twice", "'", name, "'");
  }
  return status;
}

bool Importer::may_be_misled(const std::vector<Operand>& inputs) {
  const auto has_guesses = [&](ValueId id) { return graph().has_guesses(id); };
  const std::map<std::size_t, ValueId>& parameters = workspace_.parameters;
  return std::any_of(inputs.begin(), inputs.end(), [&](const Operand& x) { return has_guesses(x.id); }) ||
         std::any_of(parameters.begin(), parameters.end(), [&](const auto& each) { return has_guesses(each.second); });
}

Status Importer::import_node(const FileNode& node, std::vector<Operand>& results) {
  const OperatorImport* importer = find_operator(node.op);
  const bool is_control_flow =
      std::count(std::begin(kControlFlowOperators), std::end(kControlFlowOperators), node.op) > 0;
  if (importer == nullptr && !is_control_flow) return unsupported("unsupported operator");
  if (node.opset < kOldestOpset) {
    return unsupported("the operator set is too old", "it is ", node.opset, "; accepted: ", kOldestOpset, " on");
  }
  std::vector<Operand> inputs;
  for (const std::string& name : node.inputs) {
    TREFOIL_LET(operand, name.empty() ? Operand{} : read(name));
    if (!name.empty() && operand.id == kNoValue) return skip_node();
    inputs.push_back(operand);
  }
  workspace_.parameters.clear();
  const std::size_t guards = graph().guards.size();
  const std::size_t times_fixed = graph().times_fixed;
  Status status =
      is_control_flow ? import_control_flow(node, inputs, results) : import_layer(*importer, node, inputs, results);
  if (status.code() == StatusCode::InvalidArgument && may_be_misled(inputs)) {
    // Only a run can tell whether the node is wrong, or the guess.
    graph().guards.resize(guards);
    graph().is_unfinished = true;
    results.assign(results.size(), {});
    return skip_node();
  }
  if (!status.ok() || is_control_flow || graph().times_fixed == times_fixed) return status;
  // What has just been imported holds only for the examples. It has shown what the results are, and is left unused.
  graph().guards.resize(guards);
  return defer(*importer, node, inputs, results);
}

Status Importer::import_layer(const OperatorImport& importer, const FileNode& node, std::vector<Operand> inputs,
                              std::vector<Operand>& results) {
  const auto trace = [&](const std::string& name) {
    const Named* named = find(name);
    return named != nullptr && workspace_.doubles.count(named->operand.id) == 0 ? Traced{named->operand, named->writer}
                                                                                : Traced{};
  };
  if (request_.is_for_cpu && results.size() == 1) {
    if (const std::optional<Operand> whole = recognize_transformer_layer(workspace_, node, trace)) {
      results[0] = *whole;
      return {};
    }
  }
  FloatSteps steps(workspace_, node);
  TREFOIL_TRY(steps.widen(inputs));
  NodeImport n(workspace_, node, inputs);
  TREFOIL_TRY(import_operator(importer, n, results));
  TREFOIL_TRY(move_doubles(importer, node, inputs, results));
  TREFOIL_TRY(steps.narrow(results));
  if (request_.is_for_cpu && results.size() == 1) {
    results[0] = recognize_group_norm(workspace_, node, trace, results[0]).value_or(results[0]);
  }
  return follow_widened_types(node, inputs, results);
}

// Imports an operator that moves doubles once more, for their bits.
Status Importer::move_doubles(const OperatorImport& importer, const FileNode& node, std::vector<Operand> inputs,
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
  importer.import(n);
  for (std::size_t i = 0; i < results.size() && n.ok(); ++i) {
    workspace_.doubles.emplace(results[i].id, n.arrange(n.outputs()[i], results[i].order));
  }
  return n.status();
}

}  // namespace trefoil::onnx

#include "graph/model_source.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "graph/passes/half_precision.h"
#include "graph/states.h"
#include "runtime/access.h"

namespace trefoil {
namespace {

Status check_constant_inputs(const ModelSource& source, const NetworkOptions& options) {
  for (const auto& bound : options.constant_inputs) {
    if (!source.binds_constants) return unsupported("only an ONNX model's inputs can be bound as constants");
    const auto is_named = [&](const Model::Port& port) { return port.name == bound.first; };
    if (std::none_of(source.inputs.begin(), source.inputs.end(), is_named)) {
      return invalid("unknown constant input", "the model has no input named '", bound.first, "'");
    }
  }
  return {};
}

Status add_taps(graph::Graph& graph, const std::vector<std::string>& taps) {
  if (taps.empty()) return {};
  std::map<std::string_view, graph::ValueId> named;
  for (std::size_t id = 0; id < graph.values.size(); ++id) {
    const graph::Value& value = graph.values[id];
    if (!value.name.empty() && value.info.has_shape()) named.emplace(value.name, static_cast<graph::ValueId>(id));
  }
  for (const std::string& tap : taps) {
    const auto found = named.find(tap);
    if (found == named.end()) return unknown_tap(tap);
    graph.outputs.push_back(found->second);
  }
  return {};
}

Result<ImportedGraph> import_with_support(const Model& model, const NetworkOptions& options) {
  const ModelSource& source = detail::Access::source(model);
  const std::vector<Shape>& shapes = options.input_shapes;
  if (!shapes.empty() && shapes.size() != source.inputs.size()) {
    return invalid("one shape per input is needed", "got ", shapes.size(), "; the model has ", source.inputs.size());
  }
  TREFOIL_TRY(check_constant_inputs(source, options));
  std::vector<TensorInfo> inputs;
  for (const auto& [name, declared, signature_name] : source.inputs) {
    const Shape& shape = shapes.empty() ? declared.shape() : shapes[inputs.size()];
    const std::string place = join({"input ", inputs.size(), " '", name, "'"});
    if (shape.rank() != declared.shape().rank()) {
      return invalid("wrong rank", place, " was given shape ", shape, "; the model declares ", declared.shape());
    }
    const TensorInfo& input = inputs.emplace_back(shape, declared.data_type(), declared.quantization());
    if (check_descriptor("", input).ok()) TREFOIL_TRY(within(place, source.budget_for(options).admit(input)));
  }
  return source.import(inputs, options);
}

Status summarize(const std::vector<NodeSupport>& support) {
  std::string lines;
  int count = 0;
  StatusCode code = StatusCode::Ok;
  for (std::size_t i = 0; i < support.size(); ++i) {
    const NodeSupport& verdict = support[i];
    if (verdict.status.ok()) continue;
    if (count++ == 0) code = verdict.status.code();
    lines += join({"\n  node ", i, " ", verdict.op, " '", verdict.name, "': ", verdict.status.message()});
  }
  if (count == 0) return {};
  return {code, join({count, " of ", support.size(), " nodes cannot run:", lines})};
}

}  // namespace

Span<const Model::Port> Model::inputs() const { return source_->inputs; }
Span<const Model::Port> Model::outputs() const { return source_->outputs; }

Result<std::vector<NodeSupport>> check_support(const Model& model, const NetworkOptions& options) {
  TREFOIL_LET(imported, import_with_support(model, options));
  return std::move(imported.support);
}

Result<std::vector<std::size_t>> inputs_wanted_as_constants(const Model& model, const NetworkOptions& options) {
  if (!detail::Access::source(model).binds_constants) return std::vector<std::size_t>{};
  TREFOIL_LET(imported, import_with_support(model, options));
  return std::move(imported.wanted_constants);
}

Status add_support(std::vector<NodeSupport>& support, NodeSupport verdict, graph::Budget& budget) {
  const std::size_t text = verdict.name.size() + verdict.op.size() + std::strlen(verdict.status.message());
  if (!budget.admit_nodes(support.size() + 1).ok() || !budget.spend(text).ok()) {
    return within(join({"node ", support.size(), " ", verdict.op}), budget.status());
  }
  support.push_back(std::move(verdict));
  return {};
}

Status unknown_tap(const std::string& name) {
  return invalid("unknown tap", "the model computes no tensor named '", name, "'");
}

Result<graph::Graph> import_graph(const Model& model, const NetworkOptions& options) {
  TREFOIL_LET(imported, import_with_support(model, options));
  TREFOIL_TRY(summarize(imported.support));
  graph::Graph& graph = imported.graph;
  if (!imported.has_taps) TREFOIL_TRY(add_taps(graph, options.taps));
  for (const graph::ValueId id : graph.outputs) {
    TREFOIL_TRY(check_descriptor(join({"output '", graph.values[id].name, "'"}).c_str(), graph.values[id].info));
    TREFOIL_TRY(graph.budget.admit(graph.values[id].info));
  }
  graph.must_fold = true;
  TREFOIL_TRY(graph::keep_float_range(graph));
  graph::isolate_states(graph);
  TREFOIL_TRY(graph.budget.status());
  return std::move(graph);
}

}  // namespace trefoil

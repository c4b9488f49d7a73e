#include "graph/model_source.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "graph/passes/half_precision.h"
#include "graph/passes/isolate.h"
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

Result<ImportedGraph> import_with_support(const Model& model, const graph::Request& request) {
  const ModelSource& source = detail::Access::source(model);
  TREFOIL_TRY(check_constant_inputs(source, request.options));
  for (std::size_t i = 0; i < request.inputs.size(); ++i) {
    const TensorInfo& input = request.inputs[i].info;
    if (!check_descriptor("", input).ok()) continue;
    TREFOIL_TRY(
        within(join({"input ", i, " '", source.inputs[i].name, "'"}), graph::Budget(request.budget).admit(input)));
  }
  return source.import(request);
}

Status summarize(const std::vector<NodeSupport>& support) {
  std::string lines;
  int count = 0;
  StatusCode code = StatusCode::Ok;
  for (std::size_t i = 0; i < support.size(); ++i) {
    const NodeSupport& node = support[i];
    if (node.status.ok()) continue;
    if (count++ == 0) code = node.status.code();
    lines += join({"\n  node ", i, " ", node.op, " '", node.name, "': ", node.status.message()});
  }
  if (count == 0) return {};
  return {code, join({count, " of ", support.size(), " nodes cannot run:", lines})};
}

}  // namespace

Span<const Model::Port> Model::inputs() const { return source_->inputs; }
Span<const Model::Port> Model::outputs() const { return source_->outputs; }

Dims Model::open_axes(std::size_t input) const {
  Dims axes;
  if (input >= source_->input_hints.size()) return axes;
  const std::vector<std::string>& names = source_->input_hints[input].open_axes;
  for (std::size_t axis = 0; axis < names.size(); ++axis) {
    if (!names[axis].empty()) axes.push_back(static_cast<std::int32_t>(axis));
  }
  return axes;
}

Result<std::vector<NodeSupport>> check_support(const Model& model, const NetworkOptions& options) {
  TREFOIL_LET(request, fixed_request(model, options));
  TREFOIL_LET(imported, import_with_support(model, request));
  return std::move(imported.support);
}

Status add_support(std::vector<NodeSupport>& support, NodeSupport node, graph::Budget& budget) {
  const std::size_t text = node.name.size() + node.op.size() + std::strlen(node.status.message());
  if (!budget.admit_nodes(support.size() + 1).ok() || !budget.spend(text).ok()) {
    return within(join({"node ", support.size(), " ", node.op}), budget.status());
  }
  support.push_back(std::move(node));
  return {};
}

Status unknown_tap(const std::string& name) {
  return invalid("unknown tap", "the model computes no tensor named '", name, "'");
}

Result<std::vector<TensorInfo>> describe_inputs(const Model& model, const std::vector<Shape>& shapes) {
  const Span<const Model::Port> ports = model.inputs();
  if (!shapes.empty() && shapes.size() != ports.size()) {
    return invalid("one shape per input is needed", "got ", shapes.size(), "; the model has ", ports.size());
  }
  std::vector<TensorInfo> inputs;
  inputs.reserve(ports.size());
  for (const auto& [name, declared, signature_name] : ports) {
    const Shape& shape = shapes.empty() ? declared.shape() : shapes[inputs.size()];
    if (shape.rank() != declared.shape().rank()) {
      return invalid("wrong rank", "input ", inputs.size(), " '", name, "' was given shape ", shape,
                     "; the model declares ", declared.shape().rank(), " axes");
    }
    inputs.emplace_back(shape, declared.data_type(), declared.quantization());
  }
  return inputs;
}

Result<graph::Request> fixed_request(const Model& model, const NetworkOptions& options) {
  TREFOIL_LET(inputs, describe_inputs(model, options.input_shapes));
  graph::Request request{{}, options, graph::Budget(detail::Access::source(model).limits_for(options))};
  for (const TensorInfo& input : inputs) request.inputs.push_back({input});
  return request;
}

Result<graph::Graph> import_model(const Model& model, const graph::Request& request) {
  TREFOIL_LET(imported, import_with_support(model, request));
  TREFOIL_TRY(summarize(imported.support));
  if (!imported.has_taps && !imported.graph.is_unfinished) TREFOIL_TRY(add_taps(imported.graph, request.options.taps));
  return std::move(imported.graph);
}

Status finish_import(graph::Graph& graph) {
  graph.seen = nullptr;
  if (graph.is_unfinished) graph.outputs.clear();
  for (const graph::ValueId id : graph.outputs) {
    TREFOIL_TRY(check_descriptor(join({"output '", graph.values[id].name, "'"}).c_str(), graph.values[id].info));
    TREFOIL_TRY(graph.budget.admit(graph.values[id].info));
  }
  graph.must_fold = true;
  TREFOIL_TRY(graph::keep_float_range(graph));
  graph::isolate_states(graph);
  return graph.budget.status();
}

Result<graph::Graph> import_graph(const Model& model, const NetworkOptions& options, bool is_for_cpu) {
  TREFOIL_LET(request, fixed_request(model, options));
  request.is_for_cpu = is_for_cpu;
  TREFOIL_LET(graph, import_model(model, request));
  TREFOIL_TRY(finish_import(graph));
  TREFOIL_TRY(graph::check_is_static(graph));
  return std::move(graph);
}

}  // namespace trefoil

#include "graph/model_source.h"

#include <algorithm>

#include "core/error.h"
#include "graph/states.h"
#include "runtime/access.h"

namespace trefoil {
namespace {

Result<ImportedGraph> import_with_verdicts(const Model& model, const NetworkOptions& options) {
  const ModelSource& source = detail::Access::source(model);
  const std::vector<Shape>& shapes = options.input_shapes;
  if (!shapes.empty() && shapes.size() != source.inputs.size()) {
    return invalid("one shape per input is needed", "got ", shapes.size(), "; the model has ", source.inputs.size());
  }
  std::vector<TensorInfo> inputs;
  for (const auto& [name, declared, signature_name] : source.inputs) {
    const Shape& shape = shapes.empty() ? declared.shape() : shapes[inputs.size()];
    const std::string place = join({"input ", inputs.size(), " '", name, "'"});
    if (shape.rank() != declared.shape().rank()) {
      return invalid("wrong rank", place, " was given shape ", shape, "; the model declares ", declared.shape());
    }
    inputs.emplace_back(shape, declared.data_type(), declared.quantization());
  }
  return source.import(inputs, options);
}

Status summarize(const std::vector<Verdict>& verdicts) {
  std::string lines;
  int count = 0;
  StatusCode code = StatusCode::Ok;
  for (std::size_t i = 0; i < verdicts.size(); ++i) {
    const Verdict& verdict = verdicts[i];
    if (verdict.status.ok()) continue;
    if (count++ == 0) code = verdict.status.code();
    lines += join({"\n  node ", i, " ", verdict.op, " '", verdict.name, "': ", verdict.status.message()});
  }
  if (count == 0) return {};
  return {code, join({count, " of ", verdicts.size(), " nodes cannot run:", lines})};
}

}  // namespace

Span<const Model::Port> Model::inputs() const { return source_->inputs; }
Span<const Model::Port> Model::outputs() const { return source_->outputs; }

Result<std::vector<Verdict>> judge_nodes(const Model& model, const NetworkOptions& options) {
  TREFOIL_LET(imported, import_with_verdicts(model, options));
  return std::move(imported.verdicts);
}

Result<graph::Graph> import_graph(const Model& model, const NetworkOptions& options) {
  TREFOIL_LET(imported, import_with_verdicts(model, options));
  TREFOIL_TRY(summarize(imported.verdicts));
  graph::Graph& graph = imported.graph;
  for (const std::string& tap : options.taps) {
    const auto found = std::find_if(graph.values.begin(), graph.values.end(), [&](const graph::Value& value) {
      return value.name == tap && !tap.empty() && value.info.has_shape();
    });
    if (found == graph.values.end()) return invalid("unknown tap", "the model computes no tensor named '", tap, "'");
    graph.outputs.push_back(static_cast<graph::ValueId>(found - graph.values.begin()));
  }
  for (const graph::ValueId id : graph.outputs) {
    TREFOIL_TRY(check_descriptor(join({"output '", graph.values[id].name, "'"}).c_str(), graph.values[id].info));
  }
  graph::isolate_states(graph);
  return std::move(graph);
}

}  // namespace trefoil

#pragma once

#include <trefoil/model.h>
#include <trefoil/network.h>

#include "graph/control_flow.h"
#include "graph/support.h"

namespace trefoil {

struct ImportedGraph {
  graph::Graph graph;  ///< complete only if every node is supported
  std::vector<NodeSupport> support;
  /// Whether the graph's outputs already end with the taps. If not, they are the values of those names.
  bool has_taps = false;
};

/// What a file says of an input beside its port, for those who prepare its data.
struct InputHints {
  /// By axis: the name of one that is left open, "?" if it has no name, or "" for a fixed one. It may end early.
  std::vector<std::string> open_axes;
  /// The input takes (pixel - mean) / deviation. Each has one number, one per channel, or none if the file does not
  /// say.
  std::vector<float> mean;
  std::vector<float> deviation;
};

/// What a file format provides.
class detail::ModelSource {
 public:
  virtual ~ModelSource() = default;

  /// The request has an example for each of the model's inputs. A format may ignore which axes are open, and is then
  /// imported again for other shapes.
  virtual Result<ImportedGraph> import(const graph::Request& request) const = 0;

  Limits limits_for(const NetworkOptions& options) const { return options.limits.value_or(limits); }

  std::vector<Model::Port> inputs;
  std::vector<Model::Port> outputs;
  std::vector<InputHints> input_hints;      ///< one for each input of a model from a file
  std::vector<std::string> external_files;  ///< that hold weights, relative to the model's folder
  Limits limits;
  bool binds_constants = false;  ///< whether `import` heeds `NetworkOptions::constant_inputs`
  /// Its integer inputs then stand for the real numbers that the float model took.
  bool is_from_quantizer = false;
};

using detail::ModelSource;

/// Fails once the model is past a limit, after which no more nodes may be tried.
Status add_support(std::vector<NodeSupport>& support, NodeSupport node, graph::Budget& budget);

/// With no shapes, as the model declares them.
Result<std::vector<TensorInfo>> describe_inputs(const Model& model, const std::vector<Shape>& shapes);
/// For the options' input shapes, with no open axes.
Result<graph::Request> fixed_request(const Model& model, const NetworkOptions& options);
/// The model's graph, with the taps among its outputs, or a failure that lists all bad nodes.
Result<graph::Graph> import_model(const Model& model, const graph::Request& request);
/// What any graph needs after its import: valid outputs, float's range where halves lack it, and isolated states.
Status finish_import(graph::Graph& graph);

/// All three, for those who need every shape in advance. It refuses a model whose shapes depend on values.
Result<graph::Graph> import_graph(const Model& model, const NetworkOptions& options, bool is_for_cpu = false);

Status unknown_tap(const std::string& name);

}  // namespace trefoil

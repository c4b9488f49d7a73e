#pragma once

#include <trefoil/model.h>
#include <trefoil/network.h>

#include "graph/graph.h"
#include "graph/support.h"

namespace trefoil {

struct ImportedGraph {
  graph::Graph graph;  ///< complete only if every verdict is good
  std::vector<NodeSupport> support;
  /// Whether the graph's outputs already end with the taps. If not, they are the values of those names.
  bool has_taps = false;
  /// The inputs whose values some bad node needs to know.
  std::vector<std::size_t> wanted_constants{};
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

/// What a file format provides. Importing waits for the input shapes, since padding, reshapes and much else follow
/// from them. Packed weights outlast a change of shapes if every value keeps its number.
class detail::ModelSource {
 public:
  virtual ~ModelSource() = default;

  /// `inputs` has a valid descriptor for each of the model's.
  virtual Result<ImportedGraph> import(const std::vector<TensorInfo>& inputs, const NetworkOptions& options) const = 0;

  graph::Budget budget_for(const NetworkOptions& options) const {
    return graph::Budget(options.limits.value_or(limits));
  }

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
Status add_support(std::vector<NodeSupport>& support, NodeSupport verdict, graph::Budget& budget);

/// The model's graph for these options, with the taps among its outputs and its states isolated, or a failure that
/// lists all bad nodes.
Result<graph::Graph> import_graph(const Model& model, const NetworkOptions& options);

/// The inputs that are not bound as constants and need to be. Binding them may bring others to light.
Result<std::vector<std::size_t>> inputs_wanted_as_constants(const Model& model, const NetworkOptions& options);

Status unknown_tap(const std::string& name);

}  // namespace trefoil

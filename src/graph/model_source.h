#pragma once

#include <trefoil/model.h>
#include <trefoil/network.h>

#include "graph/graph.h"
#include "graph/verdicts.h"

namespace trefoil {

struct ImportedGraph {
  graph::Graph graph;  ///< complete only if every verdict is good
  std::vector<Verdict> verdicts;
};

/// What a file format provides. Importing waits for the input shapes, since padding, reshapes and much else follow
/// from them. Packed weights outlast a change of shapes if every value keeps its number.
class detail::ModelSource {
 public:
  virtual ~ModelSource() = default;

  /// `inputs` has a valid descriptor for each of the model's. Taps are left to the caller.
  virtual Result<ImportedGraph> import(const std::vector<TensorInfo>& inputs, const NetworkOptions& options) const = 0;

  std::vector<Model::Port> inputs;
  std::vector<Model::Port> outputs;
};

using detail::ModelSource;

/// The model's graph for these options, with the taps among its outputs and its states isolated, or a failure that
/// lists all bad nodes.
Result<graph::Graph> import_graph(const Model& model, const NetworkOptions& options);

}  // namespace trefoil

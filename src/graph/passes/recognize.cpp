#include "graph/passes/recognize.h"

#include <algorithm>

#include "core/error.h"
#include "core/types.h"

namespace trefoil::graph {

Status recognize_layers(Graph& graph) {
  const auto gives_quantized = [&](const Node& node) {
    return std::any_of(node.outputs.begin(), node.outputs.end(),
                       [&](ValueId id) { return is_quantized(graph.values[id].info.data_type()); });
  };
  if (std::any_of(graph.nodes.begin(), graph.nodes.end(), gives_quantized)) return {};
  TREFOIL_TRY(recognize_gates(graph));
  TREFOIL_TRY(recognize_prelu(graph));
  return recognize_norms(graph);
}

}  // namespace trefoil::graph

#include "graph/passes/recognize.h"

#include <algorithm>

#include "core/error.h"
#include "core/types.h"
#include "ops/transformer.h"

namespace trefoil::graph {

std::vector<bool> sources_of_integers(const Graph& graph) {
  std::vector<bool> is_source(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const Operation& operation = node->operation;
    const bool is_product = operation.has(ops::kMatrixProduct) || operation.as<ops::Attention>() != nullptr ||
                            operation.as<ops::LowBitFullyConnected>() != nullptr;
    const auto leads_to_integers = [&](ValueId id) {
      return is_quantized(graph.values[id].info.data_type()) || (is_source[id] && !is_product);
    };
    if (std::none_of(node->outputs.begin(), node->outputs.end(), leads_to_integers)) continue;
    for (const ValueId id : node->inputs) {
      if (id != kNoValue) is_source[id] = true;
    }
  }
  return is_source;
}

Status recognize_layers(Graph& graph) {
  const std::vector<bool> spared = sources_of_integers(graph);
  TREFOIL_TRY(recognize_gates(graph, spared));
  TREFOIL_TRY(recognize_prelu(graph, spared));
  return recognize_norms(graph, spared);
}

}  // namespace trefoil::graph

// Takes whole layers apart, for a consumer of the graph that lacks them. Every backend has them, and so does firmware.
// The quantiser must write TFLite's operators.
//
//   before:  y = Normalize(x, scale, shift)
//
//   after:   d = x - mean(x)
//            y = d * rsqrt(mean(d * d) + epsilon) * scale + shift
//
// The result keeps its value and its name. The new steps stay out of half precision.
#include "graph/passes/expand_layers.h"

#include <utility>

#include "core/error.h"
#include "graph/decompositions/decompositions.h"
#include "graph/decompositions/transformer.h"

namespace trefoil::graph {

Status expand_layers(Graph& graph) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    const auto* norm = node.operation.as<ops::Normalize>();
    const auto* attention = node.operation.as<ops::Attention>();
    if (norm == nullptr && attention == nullptr) {
      graph.nodes.push_back(std::move(node));
      continue;
    }
    decompositions::Builder b(graph, graph.values[node.outputs[0]].name);
    const ValueId first_step = b.next_value();
    const std::vector<ValueId>& in = node.inputs;
    const ValueId result = norm != nullptr
                               ? decompositions::normalize_in_parts(b, *norm, in[0], {-1}, in[1], in[2])
                               : decompositions::attention_in_parts(b, *attention, in[0], in[1], in[2], in[3]).output;
    TREFOIL_TRY(b.finish(decompositions::with_float_steps(b, first_step, result), node.outputs[0]));
  }
  return {};
}

}  // namespace trefoil::graph

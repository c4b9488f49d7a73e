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
namespace {

bool is_whole_layer(const Operation& operation) {
  return operation.as<ops::Normalize>() != nullptr || operation.as<ops::Attention>() != nullptr ||
         operation.as<ops::RotaryEmbedding>() != nullptr;
}

ValueId in_parts(decompositions::Builder& b, const Node& layer) {
  const std::vector<ValueId>& in = layer.inputs;
  if (const auto* norm = layer.operation.as<ops::Normalize>()) {
    return decompositions::normalize_in_parts(b, *norm, in[0], {-1}, in[1], in[2]);
  }
  if (const auto* attention = layer.operation.as<ops::Attention>()) {
    return decompositions::attention_in_parts(b, *attention, in[0], in[1], in[2], in[3]).output;
  }
  return decompositions::rotary_in_parts(b, *layer.operation.as<ops::RotaryEmbedding>(), in[0], in[1], in[2]);
}

}  // namespace

Status expand_layers(Graph& graph) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (!is_whole_layer(node.operation)) {
      graph.nodes.push_back(std::move(node));
      continue;
    }
    decompositions::Builder b(graph, graph.values[node.outputs[0]].name);
    const ValueId first_step = b.next_value();
    const ValueId result = in_parts(b, node);
    TREFOIL_TRY(b.finish(decompositions::with_float_steps(b, first_step, result), node.outputs[0]));
  }
  return {};
}

}  // namespace trefoil::graph

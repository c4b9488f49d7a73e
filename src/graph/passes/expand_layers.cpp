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

#include <optional>
#include <utility>

#include "core/error.h"
#include "graph/decompositions/decompositions.h"
#include "graph/decompositions/transformer.h"

namespace trefoil::graph {
namespace {

// Nothing if the node is not such a layer.
std::optional<ValueId> in_parts(decompositions::Builder& b, const Node& layer) {
  const std::vector<ValueId>& in = layer.inputs;
  if (const auto* norm = layer.operation.as<ops::Normalize>()) {
    return decompositions::normalize_in_parts(b, *norm, in[0], {-1}, in[1], in[2]);
  }
  if (const auto* attention = layer.operation.as<ops::Attention>()) {
    return decompositions::attention_in_parts(b, *attention, in[0], in[1], in[2], in[3]).output;
  }
  if (const auto* rotary = layer.operation.as<ops::RotaryEmbedding>()) {
    return decompositions::rotary_in_parts(b, *rotary, in[0], in[1], in[2]);
  }
  return std::nullopt;
}

}  // namespace

Status expand_layers(Graph& graph) {
  for (Node& node : std::exchange(graph.nodes, {})) {
    decompositions::Builder b(graph, node.outputs.empty() ? "" : graph.values[node.outputs[0]].name);
    const ValueId first_step = b.next_value();
    if (const std::optional<ValueId> result = in_parts(b, node)) {
      TREFOIL_TRY(b.finish(decompositions::with_float_steps(b, first_step, *result), node.outputs[0]));
    } else {
      graph.nodes.push_back(std::move(node));
    }
  }
  return {};
}

}  // namespace trefoil::graph

// A decoding step reads the whole cache once, so widening it first would triple the traffic to memory.
//
//   before:  y = Attention(q, Cast(k), Cast(v))          after:  y = Attention(q, k, v)
//
// Where the kernels want floats after all, as for a long prompt, the runtime widens the two in the layer's workspace.
#include "graph/passes/half_caches.h"

#include "graph/dataflow.h"
#include "ops/transformer.h"

namespace trefoil::graph {

void read_half_caches(Graph& graph) {
  const Dataflow flow(graph);
  const auto halves_of = [&](ValueId id) {
    const Node* cast = flow.producer(id);
    const bool widens = cast != nullptr && cast->operation.as<op::Cast>() != nullptr &&
                        graph.values[cast->inputs[0]].info.data_type() == DataType::F16;
    return widens ? cast->inputs[0] : kNoValue;
  };
  for (Node& node : graph.nodes) {
    if (node.operation.as<ops::Attention>() == nullptr) continue;
    const ValueId keys = halves_of(node.inputs[1]);
    const ValueId values = halves_of(node.inputs[2]);
    if (keys == kNoValue || values == kNoValue) continue;
    node.inputs[1] = keys;
    node.inputs[2] = values;
  }
  remove_unused(graph);
}

}  // namespace trefoil::graph

// Pooling treats each channel alone, so planes can be pooled as a batch of images of one channel.
//
//   before:  t = Permute(x)   to {n, h, w, c}        after:  t = Reshape(x)   to {n * c, h, w, 1}
//            u = Pooling(t)                                  u = Pooling(t)
//            y = Permute(u)   to {n, c, h, w}                y = Reshape(u)
#include "graph/passes/pool_planes.h"

#include "graph/dataflow.h"

namespace trefoil::graph {
namespace {

bool permutes_to(const Node* node, const Dims& order) {
  const auto* permute = node != nullptr ? node->operation.as<op::Permute>() : nullptr;
  return permute != nullptr && permute->order == order;
}

}  // namespace

void pool_planes(Graph& graph) {
  // Each row of a plane costs a few calls. That pays only for long rows, and for channels that would not fill a vector.
  constexpr std::int32_t kLongRow = 128, kManyChannels = 8;
  const Dataflow flow(graph);
  for (Node& back : graph.nodes) {
    const Node* pool = permutes_to(&back, {0, 3, 1, 2}) ? flow.private_producer(back.inputs[0]) : nullptr;
    const auto* op = pool != nullptr ? pool->operation.as<op::Pooling>() : nullptr;
    Node* there = op != nullptr && !op->is_global ? flow.private_producer(pool->inputs[0]) : nullptr;
    if (!permutes_to(there, {0, 2, 3, 1})) continue;
    const Value& image = graph.values[pool->inputs[0]];
    if (image.info.data_type() != DataType::F32 || !image.open_shape.empty() || image.info.shape()[2] < kLongRow ||
        image.info.shape()[3] >= kManyChannels || image.info.element_count() == 0) {
      continue;
    }
    for (const ValueId id : {pool->inputs[0], pool->outputs[0]}) {
      const Shape shape = graph.values[id].info.shape();
      graph.values[id].info = TensorInfo({shape[0] * shape[3], shape[1], shape[2], 1}, DataType::F32);
    }
    for (Node* node : {there, &back})
      node->operation = Operation(op::Reshape{graph.values[node->outputs[0]].info.shape()});
  }
}

}  // namespace trefoil::graph

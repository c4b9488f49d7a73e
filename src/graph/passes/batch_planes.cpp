// Pooling and resizing treat each channel alone, so they can take planes as a batch of images of one channel.
//
//   before:  t = Permute(x)   to {n, h, w, c}        after:  t = Reshape(x)   to {n * c, h, w, 1}
//            u = Pooling(t)                                  u = Pooling(t)
//            y = Permute(u)   to {n, c, h, w}                y = Reshape(u)
#include "graph/passes/batch_planes.h"

#include <algorithm>

#include "cpu/pool.h"
#include "graph/dataflow.h"

namespace trefoil::graph {
namespace {

bool permutes_to(const Node* node, const Dims& order) {
  const auto* permute = node != nullptr ? node->operation.as<op::Permute>() : nullptr;
  return permute != nullptr && permute->order == order;
}

// Each row of a plane costs a few calls, which pays only for long rows.
bool gains_from_planes(const Operation& operation, const Shape& image, const Shape& result) {
  const std::int32_t width = image[2], channels = image[3];
  if (const auto* scale = operation.as<op::Scale>()) {
    return scale->interpolation == op::Scale::Interpolation::Nearest && std::max(width, scale->size.width) >= 32;
  }
  const auto* pooling = operation.as<op::Pooling>();
  if (pooling == nullptr || pooling->is_global) return false;
  // The kernels of cpu/planar_pool.cpp are the quickest, but their vectors must be filled by a row of the result or,
  // where they pick results from the windows at every pixel, by a row of the image.
  if (pooling->kind <= op::Pooling::Kind::Average &&
      std::max(pooling->window.height, pooling->window.width) <= cpu::kLargestPlanarWindow)
    return pooling->stride.width <= 2 ? std::min(width, result[2]) >= 12 : width >= 24;
  // The others lose their full vectors on planes, unless the channels would not have filled them.
  return width >= 128 && channels < 8;
}

}  // namespace

void batch_planes(Graph& graph) {
  const Dataflow flow(graph);
  for (Node& back : graph.nodes) {
    const Node* layer = permutes_to(&back, {0, 3, 1, 2}) ? flow.private_producer(back.inputs[0]) : nullptr;
    Node* there = layer != nullptr && layer->inputs.size() == 1 ? flow.private_producer(layer->inputs[0]) : nullptr;
    if (!permutes_to(there, {0, 2, 3, 1})) continue;
    const Value& image = graph.values[layer->inputs[0]];
    if (image.info.data_type() != DataType::F32 || !image.open_shape.empty() || !layer->sizes.empty() ||
        image.info.element_count() == 0 ||
        !gains_from_planes(layer->operation, image.info.shape(), graph.values[layer->outputs[0]].info.shape())) {
      continue;
    }
    for (const ValueId id : {layer->inputs[0], layer->outputs[0]}) {
      const Shape shape = graph.values[id].info.shape();
      graph.values[id].info = TensorInfo({shape[0] * shape[3], shape[1], shape[2], 1}, DataType::F32);
    }
    for (Node* node : {there, &back})
      node->operation = Operation(op::Reshape{graph.values[node->outputs[0]].info.shape()});
  }
}

}  // namespace trefoil::graph

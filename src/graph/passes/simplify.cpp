// Fuses clamps into their producers, and padding with zeros into the convolutions that read it.
//
//   before:  p = Pad(x)
//            t = Convolution(p, w, b)
//            y = Clamp(t)
//
//   after:   y = Convolution{more padding, clamp}(x, w, b)
#include "graph/passes/simplify.h"

#include <algorithm>

#include "graph/dataflow.h"
#include "graph/passes/large_biases.h"
#include "ops/window.h"

namespace trefoil::graph {
namespace {

// With equal scales on both sides a clamp only compares stored values, so its producer can do it.
void fuse_clamp(Graph& graph, Dataflow& flow, Node& node) {
  const Activation* clamp = node.operation.as<Activation>();
  if (clamp == nullptr || clamp->kind != Activation::Kind::Clamp) return;
  Node* producer = flow.private_producer(node.inputs[0]);
  if (producer == nullptr || graph.values[node.inputs[0]].info != graph.values[node.outputs[0]].info) return;
  Activation* own = producer->operation.fused_activation();
  if (own == nullptr) return;
  *own = Activation::clamp(std::clamp(own->lower, clamp->lower, clamp->upper),
                           std::clamp(own->upper, clamp->lower, clamp->upper));
  flow.take_over_output(*producer, node);
}

template <class Convolution>
void fuse_padding(Graph& graph, const Dataflow& flow, Node& node) {
  Convolution* convolution = node.operation.as<Convolution>();
  const Node* producer = convolution != nullptr ? flow.producer(node.inputs[0]) : nullptr;
  const op::Pad* pad = producer != nullptr ? producer->operation.as<op::Pad>() : nullptr;
  if (pad == nullptr || !adds_zeros(*pad) || pad->before[0] + pad->after[0] + pad->before[3] + pad->after[3] > 0) {
    return;
  }

  // Padding to the same size, and the part of any padding that the last window reaches, follow from the image's size.
  const SymbolicShape extents = graph.shape_of(node.inputs[0]);
  const bool has_open_size = !extents[1].is_fixed() || !extents[2].is_fixed();
  if (!producer->sizes.empty() || (has_open_size && convolution->padding.is_same)) return;
  const Shape& image = graph.values[node.inputs[0]].info.shape();
  const Shape& weights = graph.values[node.inputs[1]].info.shape();
  const ops::Window window{{weights[1], weights[2]}, convolution->stride, convolution->dilation, convolution->padding};
  const WindowAxis y = window.y(image);
  const WindowAxis x = window.x(image);
  const auto after = [&](const WindowAxis& axis, std::int32_t given) {
    return has_open_size ? given : std::max(axis.source(axis.output - 1, axis.size - 1) + 1 - axis.input, 0);
  };
  ops::Window fused = window;
  fused.padding = {y.padding + pad->before[1], after(y, window.padding.bottom) + pad->after[1],
                   x.padding + pad->before[2], after(x, window.padding.right) + pad->after[2]};
  if (!fused.check(graph.values[producer->inputs[0]].info.shape()).ok()) return;
  convolution->padding = fused.padding;
  node.inputs[0] = producer->inputs[0];
}

}  // namespace

void simplify(Graph& graph) {
  remove_unused(graph);
  widen_large_biases(graph);
  Dataflow flow(graph);
  for (Node& node : graph.nodes) {
    fuse_clamp(graph, flow, node);
    fuse_padding<op::Convolution>(graph, flow, node);
    fuse_padding<op::DepthwiseConvolution>(graph, flow, node);
  }
  remove_unused(graph);
}

}  // namespace trefoil::graph

#include "graph/passes/epilogues.h"

#include "graph/dataflow.h"
#include "ops/checks.h"
#include "ops/fused_convolution.h"

namespace trefoil::graph {
namespace {

// The convolution that writes `id`, if nothing else needs that and it has done nothing that comes after `stage`.
const op::Convolution* open_convolution(const Graph& graph, const Dataflow& flow, ValueId id, std::size_t stage) {
  const Node* producer = flow.private_producer(id);
  if (producer == nullptr || !is_float(graph.values[id].info.data_type()) || has_reached(*producer, stage)) {
    return nullptr;
  }
  const auto* fused = producer->operation.as<ops::FusedConvolution>();
  const op::Convolution* convolution =
      fused != nullptr ? &fused->convolution : producer->operation.as<op::Convolution>();
  if (convolution == nullptr) return nullptr;
  const Activation& clamp = convolution->activation;
  return clamp.lower == Activation{}.lower && clamp.upper == Activation{}.upper ? convolution : nullptr;
}

// A shortcut that was widened with channels of zeros need not be.
ValueId without_added_channels(const Graph& graph, const Dataflow& flow, ValueId id) {
  const Node* producer = flow.producer(id);
  const op::Pad* pad = producer != nullptr ? producer->operation.as<op::Pad>() : nullptr;
  if (pad == nullptr || !adds_zeros(*pad) || pad->before != Dims{0, 0, 0, 0} ||
      pad->after != Dims{0, 0, 0, pad->after[3]}) {
    return id;
  }
  return graph.values[producer->inputs[0]].info.element_count() > 0 ? producer->inputs[0] : id;
}

void fuse_residual(const Graph& graph, const Dataflow& flow, Node& node) {
  const op::Add* add = residual_addition(graph, node);
  if (add == nullptr) return;
  for (const std::size_t side : {0, 1}) {
    const op::Convolution* found = open_convolution(graph, flow, node.inputs[side], kAddend);
    if (found == nullptr) continue;
    op::Convolution convolution = *found;
    convolution.activation = add->activation;
    return absorb(node, *flow.producer(node.inputs[side]), Operation(ops::FusedConvolution{convolution}), kAddend,
                  without_added_channels(graph, flow, node.inputs[1 - side]));
  }
}

void fuse_prelu(const Graph& graph, const Dataflow& flow, Node& node) {
  if (!is_prelu_by_channel(graph, node)) return;
  const op::Convolution* convolution = open_convolution(graph, flow, node.inputs[0], kSlopes);
  if (convolution == nullptr) return;
  absorb(node, *flow.producer(node.inputs[0]), Operation(ops::FusedConvolution{*convolution}), kSlopes, node.inputs[1]);
}

}  // namespace

bool has_reached(const Node& node, std::size_t stage) {
  for (std::size_t i = stage; i < node.inputs.size(); ++i) {
    if (node.inputs[i] != kNoValue) return true;
  }
  return false;
}

const op::Add* residual_addition(const Graph& graph, const Node& node) {
  const op::Add* add = node.operation.as<op::Add>();
  const auto shape = [&](std::size_t side) { return graph.values[node.inputs[side]].info.shape(); };
  return add != nullptr && shape(0) == shape(1) ? add : nullptr;
}

bool is_prelu_by_channel(const Graph& graph, const Node& node) {
  if (node.operation.as<op::PRelu>() == nullptr) return false;
  const Shape& input = graph.values[node.inputs[0]].info.shape();
  const TensorInfo& slopes = graph.values[node.inputs[1]].info;
  const std::int32_t channels = ops::last_extent(input);
  return slopes.is_constant() && slopes.shape().rank() <= input.rank() && product(slopes.shape()) == channels &&
         ops::last_extent(slopes.shape()) == channels;
}

void absorb(Node& node, const Node& producer, Operation fused, std::size_t stage, ValueId operand) {
  node.inputs = producer.inputs;
  node.inputs.resize(kSlopes + 1, kNoValue);
  node.inputs[stage] = operand;
  node.operation = std::move(fused);
}

void fuse_epilogues(Graph& graph) {
  const Dataflow flow(graph);
  for (Node& node : graph.nodes) {
    fuse_residual(graph, flow, node);
    fuse_prelu(graph, flow, node);
  }
  remove_unused(graph);
}

}  // namespace trefoil::graph

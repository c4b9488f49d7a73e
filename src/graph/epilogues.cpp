#include "graph/epilogues.h"

#include "graph/dataflow.h"
#include "ops/checks.h"
#include "ops/fused_convolution.h"

namespace trefoil::graph {
namespace {

constexpr std::size_t kAddend = 3;
constexpr std::size_t kSlopes = 4;

// The convolution that writes `id`, if nothing else needs that and it has done nothing that comes after `stage`.
const op::Convolution* open_convolution(const Graph& graph, const Dataflow& flow, ValueId id, std::size_t stage) {
  const Node* producer = flow.private_producer(id);
  if (producer == nullptr || !is_float(graph.values[id].info.data_type())) return nullptr;
  for (std::size_t i = stage; i < producer->inputs.size(); ++i) {
    if (producer->inputs[i] != kNoValue) return nullptr;
  }
  const auto* fused = producer->operation.as<ops::FusedConvolution>();
  const op::Convolution* convolution =
      fused != nullptr ? &fused->convolution : producer->operation.as<op::Convolution>();
  if (convolution == nullptr) return nullptr;
  const Activation& clamp = convolution->activation;
  return clamp.lower == Activation{}.lower && clamp.upper == Activation{}.upper ? convolution : nullptr;
}

// The fused node takes the later one's place, where all its inputs exist. The convolution is then unused.
void absorb(Node& node, const Node& producer, const op::Convolution& convolution, std::size_t stage, ValueId operand) {
  node.inputs = producer.inputs;
  node.inputs.resize(kSlopes + 1, kNoValue);
  node.inputs[stage] = operand;
  node.operation = Operation(ops::FusedConvolution{convolution});
}

// A shortcut that was widened with channels of zeros need not be.
ValueId without_added_channels(const Graph& graph, const Dataflow& flow, ValueId id) {
  const Node* producer = flow.producer(id);
  const op::Pad* pad = producer != nullptr ? producer->operation.as<op::Pad>() : nullptr;
  if (pad == nullptr || pad->value != 0 || pad->before != Dims{0, 0, 0, 0} ||
      pad->after != Dims{0, 0, 0, pad->after[3]}) {
    return id;
  }
  return graph.values[producer->inputs[0]].info.element_count() > 0 ? producer->inputs[0] : id;
}

void fuse_residual(const Graph& graph, const Dataflow& flow, Node& node) {
  const op::Add* add = node.operation.as<op::Add>();
  if (add == nullptr || graph.values[node.inputs[0]].info.shape() != graph.values[node.inputs[1]].info.shape()) return;
  for (const std::size_t side : {0, 1}) {
    const op::Convolution* found = open_convolution(graph, flow, node.inputs[side], kAddend);
    if (found == nullptr) continue;
    op::Convolution convolution = *found;
    convolution.activation = add->activation;
    return absorb(node, *flow.producer(node.inputs[side]), convolution, kAddend,
                  without_added_channels(graph, flow, node.inputs[1 - side]));
  }
}

void fuse_prelu(const Graph& graph, const Dataflow& flow, Node& node) {
  if (node.operation.as<op::PRelu>() == nullptr) return;
  const op::Convolution* convolution = open_convolution(graph, flow, node.inputs[0], kSlopes);
  if (convolution == nullptr) return;
  const TensorInfo& slopes = graph.values[node.inputs[1]].info;
  const std::int32_t channels = graph.values[node.inputs[0]].info.shape()[3];
  const bool is_per_channel =
      slopes.shape().rank() <= 4 && product(slopes.shape()) == channels && ops::last_extent(slopes.shape()) == channels;
  if (is_per_channel && slopes.is_constant())
    absorb(node, *flow.producer(node.inputs[0]), *convolution, kSlopes, node.inputs[1]);
}

}  // namespace

void fuse_epilogues(Graph& graph) {
  const Dataflow flow(graph);
  for (Node& node : graph.nodes) {
    fuse_residual(graph, flow, node);
    fuse_prelu(graph, flow, node);
  }
  remove_unused(graph);
}

}  // namespace trefoil::graph

#include "graph/passes/chains.h"

#include "graph/dataflow.h"
#include "graph/passes/epilogues.h"
#include "ops/chained_convolution.h"

namespace trefoil::graph {
namespace {

using ops::ChainedConvolution;

template <class... Heads>
std::optional<ChainedConvolution> start_chain(const Operation& operation, const QuantizationInfo& quantization) {
  std::optional<ChainedConvolution> chain;
  const auto start = [&](const auto* head) {
    if (head != nullptr) chain = ChainedConvolution{*head, quantization};
  };
  (start(operation.as<Heads>()), ...);
  return chain;
}

// The chain that writes `id`, if nothing else needs that and the chain has not yet reached `stage`.
std::optional<ChainedConvolution> open_chain(const Graph& graph, const Dataflow& flow, ValueId id, std::size_t stage) {
  const Node* producer = flow.private_producer(id);
  if (producer == nullptr || has_reached(*producer, stage)) return std::nullopt;
  if (const auto* chain = producer->operation.as<ChainedConvolution>()) return *chain;
  return start_chain<op::Convolution, op::DepthwiseConvolution, op::Deconvolution, op::FullyConnected>(
      producer->operation, graph.values[id].info.quantization());
}

void chain_residual(const Graph& graph, const Dataflow& flow, Node& node) {
  const op::Add* add = residual_addition(graph, node);
  if (add == nullptr) return;
  for (const std::size_t side : {0, 1}) {
    std::optional<ChainedConvolution> chain = open_chain(graph, flow, node.inputs[side], kAddend);
    if (!chain) continue;
    chain->add = *add;
    chain->sum_quantization = graph.values[node.outputs[0]].info.quantization();
    return absorb(node, *flow.producer(node.inputs[side]), Operation(*chain), kAddend, node.inputs[1 - side]);
  }
}

void chain_prelu(const Graph& graph, const Dataflow& flow, Node& node) {
  if (!is_prelu_by_channel(graph, node)) return;
  const std::optional<ChainedConvolution> chain = open_chain(graph, flow, node.inputs[0], kSlopes);
  if (chain) absorb(node, *flow.producer(node.inputs[0]), Operation(*chain), kSlopes, node.inputs[1]);
}

}  // namespace

void fuse_chains(Graph& graph) {
  const Dataflow flow(graph);
  for (Node& node : graph.nodes) {
    chain_residual(graph, flow, node);
    chain_prelu(graph, flow, node);
  }
  remove_unused(graph);
}

}  // namespace trefoil::graph

// Fuses element-wise nodes into the layer with weights that they follow, as far as the backend takes them.
//
//   before:  t = Convolution(x, w, b)
//            u = Add(t, shortcut)
//            y = PRelu(u, slopes)
//
//   after:   y = FusedLayer{Convolution, [Add of input 3, PRelu of input 4]}(x, w, b, shortcut, slopes)
//
// Nothing else may read t or u. The fused node takes the place of the last one, where all its inputs exist.
#include "graph/passes/fuse_post_ops.h"

#include <optional>

#include "backend/host_epilogue.h"
#include "graph/dataflow.h"
#include "graph/passes/shapes.h"

namespace trefoil::graph {
namespace {

// Each `operand_of` says whether a node can be a post-operation of its input `side`, and gives the operand if so.

std::optional<ValueId> operand_of(const op::Add& /*op*/, const Graph& graph, const Node& node, std::size_t side) {
  if (!have_same_shape(graph, node.inputs[0], node.inputs[1])) return std::nullopt;
  return node.inputs[1 - side];
}

std::optional<ValueId> operand_of(const op::PRelu& /*op*/, const Graph& graph, const Node& node, std::size_t side) {
  if (side != 0 || !is_constant_per_channel(graph, node.inputs[1], node.inputs[0])) return std::nullopt;
  return node.inputs[1];
}

// The operation as an alternative of a variant of operators, if it is among them.
template <class... Ops>
bool narrow_to(const Operation& operation, std::variant<Ops...>& found) {
  const auto take = [&](const auto* op) {
    if (op != nullptr) found = *op;
    return op != nullptr;
  };
  return (take(operation.as<Ops>()) || ...);
}

// A shortcut that was widened with channels of zeros need not be.
ValueId without_added_channels(const Graph& graph, const Dataflow& flow, ValueId id) {
  const Node* producer = flow.producer(id);
  const op::Pad* pad = producer != nullptr ? producer->operation.as<op::Pad>() : nullptr;
  if (pad == nullptr || !producer->sizes.empty() || !adds_zeros(*pad) || pad->before != Dims{0, 0, 0, 0} ||
      pad->after != Dims{0, 0, 0, pad->after[3]}) {
    return id;
  }
  return graph.values[producer->inputs[0]].info.shape()[3] > 0 ? producer->inputs[0] : id;
}

// Appends `node` to the post-operations of the layer that writes its input `side`.
bool try_to_fuse(const Graph& graph, const Dataflow& flow, Node& node, std::size_t side, TakesPostOps takes) {
  ops::PostOp post_op;
  if (!narrow_to(node.operation, post_op.op)) return false;
  const Node* producer = flow.private_producer(node.inputs[side]);
  std::optional<ops::FusedLayer> layer = producer != nullptr ? as_fused_layer(producer->operation) : std::nullopt;
  const TensorInfo& output = graph.values[node.outputs[0]].info;
  if (!layer || layer->post_ops.full() || output.element_count() == 0) return false;
  const std::optional<ValueId> operand =
      std::visit([&](const auto& op) { return operand_of(op, graph, node, side); }, post_op.op);
  if (!operand) return false;

  post_op.operand = static_cast<std::uint8_t>(producer->inputs.size());
  post_op.input_quantization = graph.values[node.inputs[side]].info.quantization();
  layer->post_ops.push_back(post_op);
  Node fused{Operation(*layer), producer->inputs, node.outputs};
  fused.inputs.push_back(*operand);
  const FusedPlan plan = ops::lower(*layer, graph.input_infos(fused), output);
  if (!takes(plan)) return false;
  // Any node may end up on the CPU, where only an epilogue can read an operand that lacks channels.
  if (host::takes_post_ops(plan)) fused.inputs.back() = without_added_channels(graph, flow, *operand);
  node = std::move(fused);
  return true;
}

void fuse_into_a_producer(const Graph& graph, const Dataflow& flow, Node& node, TakesPostOps backend_takes) {
  // Where two layers meet in an addition, the one that the CPU could fuse it into comes first. It stays fused if
  // placement moves it there. Every backend takes what the CPU does.
  for (const TakesPostOps takes : {host::takes_post_ops, backend_takes}) {
    for (std::size_t side = 0; side < node.inputs.size(); ++side) {
      if (try_to_fuse(graph, flow, node, side, takes)) return;
    }
  }
}

}  // namespace

std::optional<ops::FusedLayer> as_fused_layer(const Operation& operation) {
  if (const auto* fused = operation.as<ops::FusedLayer>()) return *fused;
  ops::FusedLayer plain;
  return narrow_to(operation, plain.layer) ? std::optional(plain) : std::nullopt;
}

void fuse_post_ops(Graph& graph, TakesPostOps backend_takes) {
  const Dataflow flow(graph);
  for (Node& node : graph.nodes) fuse_into_a_producer(graph, flow, node, backend_takes);
  remove_unused(graph);
}

}  // namespace trefoil::graph

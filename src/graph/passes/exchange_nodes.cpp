// An element-wise node gives the same result before a move as after it. Two exchanges are worth making.
//
// An addition or a clamp goes before a reshape, to meet the layer that it can be fused into. Every 1-D convolution and
// many dense layers end in a reshape.
//
//   before:  t = Convolution(x, w, b)              after:  t = Convolution(x, w, b)
//            r = Reshape(t)                                u = Add(t, Reshape(shortcut))
//            y = Add(r, shortcut)                          y = Reshape(u)
//
// A dequantisation goes after a move, which then has a quarter of the bytes. Converters leave floats around the moves
// that they lack in integers, so it often meets a quantisation there, and the two become a table.
//
//   before:  f = Dequantize(x)                     after:  u = Gather(x, indices)
//            y = Gather(f, indices)                        y = Dequantize(u)
#include "graph/passes/exchange_nodes.h"

#include <utility>

#include "graph/dataflow.h"
#include "graph/passes/shapes.h"

namespace trefoil::graph {
namespace {

bool only_picks_elements(const Operation& operation) {
  if (const auto* scale = operation.as<op::Scale>()) return scale->interpolation == op::Scale::Interpolation::Nearest;
  return operation.has(ops::kMoves) && operation.as<op::Pad>() == nullptr &&
         operation.as<op::Concatenate>() == nullptr && operation.as<ops::Broadcast>() == nullptr;
}

// It appends the nodes that it makes to the graph, which holds those before the node in hand.
class Exchanger {
 public:
  explicit Exchanger(Graph& graph) : graph_(graph), flow_(graph), first_new_value_(graph.values.size()) {}

  void try_to_exchange(Node& node, std::size_t side) {
    const Node* producer = private_producer(node.inputs[side]);
    if (producer == nullptr || producer->inputs.size() != 1) return;
    const ValueId source = producer->inputs[0];
    const ValueId result = node.outputs[0];
    if (producer->operation.as<op::Dequantize>() != nullptr) {
      if (side != 0 || graph_.values[source].contents || !only_picks_elements(node.operation)) return;
      return exchange(node, side, *producer, add_value_like(result, /*shape=*/result, /*elements=*/source));
    }
    if (producer->operation.as<op::Reshape>() == nullptr || !may_be_fused(node, side, source)) return;
    if (node.inputs.size() == 2) {
      ValueId& operand = node.inputs[1 - side];
      const ValueId reshaped = add_value_like(operand, /*shape=*/source, /*elements=*/operand);
      const Value& value = graph_.values[reshaped];
      graph_.nodes.push_back({Operation(op::Reshape{value.info.shape()}), {operand}, {reshaped}, value.open_shape});
      operand = reshaped;
    }
    exchange(node, side, *producer, add_value_like(result, /*shape=*/source, /*elements=*/result));
  }

 private:
  bool is_new(ValueId id) const { return static_cast<std::size_t>(id) >= first_new_value_; }
  const Node* private_producer(ValueId id) const {
    return id != kNoValue && !is_new(id) ? flow_.private_producer(id) : nullptr;
  }

  bool may_be_fused(const Node& node, std::size_t side, ValueId source) const {
    const Node* layer = private_producer(source);
    if (!is_new(source) && (layer == nullptr || !layer->operation.has(ops::kHasWeights))) return false;
    if (const auto* activation = node.operation.as<Activation>()) return activation->kind == Activation::Kind::Clamp;
    if (node.operation.as<op::Add>() == nullptr) return false;
    const Value& operand = graph_.values[node.inputs[1 - side]];
    return is_float(operand.info.data_type()) && !operand.contents &&
           have_same_shape(graph_, node.inputs[0], node.inputs[1]);
  }

  ValueId add_value_like(ValueId name, ValueId shape, ValueId elements) {
    const TensorInfo& info = graph_.values[elements].info;
    Value value = {graph_.values[name].name,
                   TensorInfo(graph_.values[shape].info.shape(), info.data_type(), info.quantization())};
    value.open_shape = graph_.values[shape].open_shape;
    value.is_exact = graph_.values[elements].is_exact;
    return graph_.add_value(std::move(value));
  }

  // The node keeps its place and its output, and becomes the producer. So the next node can be exchanged with it too.
  void exchange(Node& node, std::size_t side, const Node& producer, ValueId between) {
    Node& first = graph_.nodes.emplace_back(node);
    first.inputs[side] = producer.inputs[0];
    first.outputs[0] = between;
    node.operation = producer.operation;
    node.sizes = producer.sizes;
    node.inputs.assign(1, between);
  }

  Graph& graph_;
  const Dataflow flow_;
  std::size_t first_new_value_;
};

}  // namespace

void exchange_nodes(Graph& graph) {
  Exchanger exchanger(graph);
  for (Node& node : std::exchange(graph.nodes, {})) {
    for (std::size_t side = 0; side < node.inputs.size(); ++side) exchanger.try_to_exchange(node, side);
    graph.nodes.push_back(node);
  }
  remove_unused(graph);
}

}  // namespace trefoil::graph

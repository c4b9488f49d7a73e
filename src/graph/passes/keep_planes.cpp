// ONNX's images are planar, and Trefoil's convolutions take their channels last. In a long chain of layers the two
// transposes hardly count. Around a single shallow layer, they cost more than the layer itself.
//
//   before:  p = Permute(x)                 after:  y = PlanarConvolution(x, w, b)
//            t = Convolution(p, w, b)
//            y = Permute(t)
//
// Reshapes may stand between these, as they do in one dimension. An image of one channel is the same in both layouts,
// so that side needs no transpose. The pass never adds a transpose, and is for fixed shapes.
#include "graph/passes/keep_planes.h"

#include "core/build_options.h"
#include "cpu/planar_convolution.h"
#include "graph/dataflow.h"
#include "ops/checks.h"

namespace trefoil::graph {
namespace {

/// Whether the node transposes a matrix of these sizes for each image of the batch.
bool transposes_matrices(const Graph& graph, const Node& node, std::int32_t rows, std::int32_t columns) {
  const auto* permute = node.operation.as<op::Permute>();
  if (permute == nullptr || !graph.values[node.inputs[0]].open_shape.empty()) return false;
  const Shape& shape = graph.values[node.inputs[0]].info.shape();
  const int rank = shape.rank();
  if (rank < 3) return false;
  // After the batch, the axes must be rotated, so that those from `split` on come first.
  const int split = ops::wrap_axis(permute->order[1], rank);
  for (int i = 1; i < rank; ++i) {
    if (split == 0 || ops::wrap_axis(permute->order[i], rank) != 1 + (split + i - 2) % (rank - 1)) return false;
  }
  return product(shape, 1, split) == rows && product(shape, split, rank) == columns;
}

/// The node that alone gives `id` its elements, perhaps through reshapes, and gives them to nothing else.
Node* sole_source(const Dataflow& flow, ValueId id) {
  Node* node = flow.private_producer(id);
  while (node != nullptr && node->operation.as<op::Reshape>() != nullptr) node = flow.private_producer(node->inputs[0]);
  return node;
}

/// `last` is the node that gives the planar result: a Permute, or the layer itself.
void try_planes(const Graph& graph, const Dataflow& flow, Device& cpu, const Node& layer, Node& last) {
  if (!layer.operation.has(ops::kHasWeights) || layer.operation.as<op::FullyConnected>() != nullptr) return;
  const Value& image = graph.values[layer.inputs[0]];
  const TensorInfo& result = graph.values[layer.outputs[0]].info;
  const auto is_open = [&](ValueId id) { return id != kNoValue && !graph.values[id].open_shape.empty(); };
  if (image.info.data_type() != DataType::F32 || result.element_count() == 0 || !layer.sizes.empty() ||
      is_open(last.outputs[0]) || std::any_of(layer.inputs.begin(), layer.inputs.end(), is_open)) {
    return;
  }
  const Shape& in = image.info.shape();
  const Shape& out = result.shape();
  const bool ends_planar = &last == &layer ? out[3] == 1 : transposes_matrices(graph, last, out[1] * out[2], out[3]);
  if (!ends_planar) return;
  std::vector<ValueId> inputs = layer.inputs;
  if (in[3] != 1) {
    const Node* first = sole_source(flow, inputs[0]);
    if (first == nullptr || !transposes_matrices(graph, *first, in[3], in[1] * in[2])) return;
    inputs[0] = first->inputs[0];
  }
  const std::vector<Plan> plans = layer.operation.lower(graph.input_infos(layer), {&result, 1});
  const ConvolutionPlan& plan = *std::get_if<ConvolutionPlan>(plans.data());
  if (!cpu::prefers_planes(cpu, plan)) return;
  last.operation = Operation(ops::PlanarConvolution{{plan}});
  last.inputs = std::move(inputs);
}

}  // namespace

void keep_planes(Graph& graph, Device& cpu) {
  if constexpr (is_built("PlanarConvolution")) {
    const Dataflow flow(graph);
    bool has_changed = false;
    for (Node& node : graph.nodes) {
      const Node* layer = node.operation.as<op::Permute>() != nullptr ? sole_source(flow, node.inputs[0]) : &node;
      if (layer != nullptr) try_planes(graph, flow, cpu, *layer, node);
      has_changed |= node.operation.as<ops::PlanarConvolution>() != nullptr;
    }
    if (has_changed) remove_unused(graph);
  }
}

}  // namespace trefoil::graph

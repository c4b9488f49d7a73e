// A dynamically quantised model stores 8-bit weights, and lets a convolution or a dense layer round its input to 8
// bits. Importers make a float layer of it, which every pass and backend knows. Here it gets its integers back where
// they are faster.
//
//   before:  y = Convolution(x, w as floats, b)
//
//   after:   y = FusedLayer{Convolution}(x, w, b, scales)
//
// The floats are computed only when asked for, so they then never exist.
#include "graph/passes/keep_integer_weights.h"

#include "backend/host_epilogue.h"
#include "core/build_options.h"
#include "cpu/dynamic_convolution.h"
#include "graph/decompositions/builder.h"
#include "graph/passes/fuse_post_ops.h"

namespace trefoil::graph {
namespace {

// The choice changes results, so it must not depend on the shape that a network happens to start with. An open extent
// is taken to be that of a usual image or signal.
void assume_usual_size(const SymbolicShape& image, bool is_dense, ConvolutionPlan& plan) {
  // Importers give integers only to those dense layers that have many rows.
  plan.batch = is_dense ? 48 : 1;
  if (is_dense) return;
  const std::int32_t usual = image[1].is_fixed() || image[2].is_fixed() ? 256 : 20;
  for (const int axis : {1, 2}) {
    if (image[axis].is_fixed()) continue;
    WindowAxis& window = axis == 1 ? plan.y : plan.x;
    window.input = window.output = usual;
    (plan.transposed ? window.output : window.input) = saturate(std::int64_t{usual} * window.stride);
    window.padding = plan.transposed ? 0 : (window.size - 1) * window.dilation / 2;
  }
}

Status try_integers(Graph& graph, Device& cpu, Node& node) {
  const std::optional<ops::FusedLayer> layer = as_fused_layer(node.operation);
  if (!layer) return {};
  const TensorInfo floats = graph.values[node.inputs[1]].info;
  const std::shared_ptr<const IntegerWeights> integers = graph.values[node.inputs[1]].integers;
  if (integers == nullptr || floats.data_type() != DataType::F32 || graph.values[node.inputs[0]].has_open_channels()) {
    return {};
  }
  const TensorInfo levels =
      TensorInfo(floats.shape(), DataType::QASYMM8_SIGNED, {1, integers->zero_point}).as_constant();
  const TensorInfo& result = graph.values[node.outputs[0]].info;
  auto inputs = graph.input_infos(node);
  inputs[1] = &levels;
  ConvolutionPlan estimate = host::absorb_post_ops(ops::lower(*layer, inputs, result)).convolution;
  assume_usual_size(graph.shape_of(node.inputs[0]), std::holds_alternative<op::FullyConnected>(layer->layer), estimate);
  if (std::min(estimate.y.output, estimate.x.output) == 0 || !cpu::prefers_integers(cpu, estimate)) return {};

  decompositions::Builder b(graph, "scales");
  node.operation = Operation(*layer);
  node.inputs[1] = graph.add_value({"", levels, integers->levels});
  node.inputs.resize(ops::FusedLayer::kScalesInput, kNoValue);
  node.inputs.push_back(b.constant({{floats.shape()[0]}, DataType::F32}, integers->scales));
  return b.status();
}

}  // namespace

Status keep_integer_weights(Graph& graph, Device& cpu) {
  if constexpr (is_built("Convolution") && is_built(DataType::F32)) {
    for (Node& node : graph.nodes) TREFOIL_TRY(try_integers(graph, cpu, node));
  }
  return {};
}

}  // namespace trefoil::graph

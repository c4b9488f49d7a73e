// Divides a layer between the device and the CPU.
//
//   before:  y = Convolution(x, w, b)
//
//   after:   top    = Convolution(x[:, :m], w, b)      on the device
//            bottom = Convolution(x[:, n:], w, b)      on the CPU
//            y      = Concatenate(top, bottom)
//
// The slices of x overlap where the windows do, and each part keeps only its own side's padding. The axis is the
// outermost that has more than one row, so each slice and part is one run of bytes, and the memory plan copies nothing.
#include "graph/planning/divide_rows.h"

#include <algorithm>
#include <cmath>

#include "ops/fused_layer.h"
#include "ops/window.h"

namespace trefoil::graph {
namespace {

template <class Op>
Op* layer_in(const Operation& operation) {
  auto* fused = operation.as<ops::FusedLayer>();
  return fused != nullptr ? std::get_if<Op>(&fused->layer) : operation.as<Op>();
}

/// The window of a convolution on its input, and the operator's own padding, for a pass to change.
struct Sliding {
  WindowAxis y;
  WindowAxis x;
  Padding2D* padding = nullptr;
};

Sliding sliding_of(const Graph& graph, const Node& node) {
  const auto of = [&](auto& op) {
    const Shape& image = graph.values[node.inputs[0]].info.shape();
    const Shape& weights = graph.values[node.inputs[1]].info.shape();
    const ops::Window window{{weights[1], weights[2]}, op.stride, op.dilation, op.padding};
    return Sliding{window.y(image), window.x(image), &op.padding};
  };
  if (auto* op = layer_in<op::Convolution>(node.operation)) return of(*op);
  auto* depthwise = layer_in<op::DepthwiseConvolution>(node.operation);
  return depthwise != nullptr ? of(*depthwise) : Sliding{};
}

// The pixels under the window of an output, which may lie in the padding.
std::int32_t first_pixel(const WindowAxis& axis, std::int32_t output) { return output * axis.stride - axis.padding; }
std::int32_t end_pixel(const WindowAxis& axis, std::int32_t output) {
  return first_pixel(axis, output) + (axis.size - 1) * axis.dilation + 1;
}

// It is -1 if the node cannot be divided.
int row_axis(const Graph& graph, const Node& node) {
  const Sliding sliding = sliding_of(graph, node);
  if (sliding.padding == nullptr && layer_in<op::FullyConnected>(node.operation) == nullptr) return -1;
  const auto is_open = [&](ValueId id) { return id != kNoValue && !graph.values[id].open_shape.empty(); };
  if (std::any_of(node.inputs.begin(), node.inputs.end(), is_open)) return -1;
  const Shape& input = graph.values[node.inputs[0]].info.shape();
  const Shape& output = graph.values[node.outputs[0]].info.shape();
  if (input.rank() != output.rank() || graph.values[node.inputs[0]].info.element_count() == 0) return -1;
  int axis = 0;
  while (axis + 1 < output.rank() && output[axis] == 1) ++axis;
  if (sliding.padding == nullptr) {
    const bool has_same_rows = product(input, 0, axis + 1) == output[axis] && input[axis] == output[axis];
    return axis + 1 < output.rank() && has_same_rows ? axis : -1;
  }
  // A part whose windows lay wholly in the padding would have no input.
  const bool sees_image = end_pixel(sliding.y, 0) > 0 && first_pixel(sliding.y, output[1] - 1) < input[1];
  return axis == 0 || (axis == 1 && sees_image) ? axis : -1;
}

class RowDivider {
 public:
  RowDivider(Graph& graph, Placement& places) : graph_(graph), places_(places) {}

  void divide(const Node& node, Place place) {
    glue_ = {Side::Home, "", 0, place.origin, /*is_listed=*/false};
    axis_ = row_axis(graph_, node);
    const std::int32_t rows = graph_.values[node.outputs[0]].info.shape()[axis_];
    const std::int32_t on_cpu =
        std::clamp(static_cast<std::int32_t>(std::lround(double{place.cpu_share} * rows)), std::int32_t{1}, rows - 1);
    place.cpu_share = static_cast<float>(on_cpu) / static_cast<float>(rows);
    const ValueId top = add_part(node, 0, rows - on_cpu, place);
    place.side = Side::Cpu;
    const ValueId bottom = add_part(node, rows - on_cpu, rows, place);
    add({Operation(op::Concatenate{axis_}), {top, bottom}, node.outputs}, glue_);
  }

  void add(Node node, Place place) {
    graph_.nodes.push_back(std::move(node));
    places_.push_back(std::move(place));
  }

 private:
  ValueId add_rows_of(ValueId whole, std::int32_t rows) {
    const Value& value = graph_.values[whole];
    Shape shape = value.info.shape();
    shape[axis_] = rows;
    return graph_.add_value({value.name, TensorInfo(shape, value.info.data_type(), value.info.quantization())});
  }

  ValueId add_slice(ValueId whole, std::int32_t first, std::int32_t end) {
    if (end - first == graph_.values[whole].info.shape()[axis_]) return whole;
    op::StridedSlice slice;
    for (int axis = 0; axis <= axis_; ++axis) {
      slice.begin.push_back(axis < axis_ ? 0 : first);
      slice.end.push_back(axis < axis_ ? 1 : end);
    }
    const ValueId part = add_rows_of(whole, end - first);
    add({Operation(slice), {whole}, {part}}, glue_);
    return part;
  }

  ValueId add_part(const Node& node, std::int32_t first, std::int32_t end, const Place& place) {
    Node part{node.operation.clone(), node.inputs, {}};
    if (const auto [y, x, padding] = sliding_of(graph_, part); padding != nullptr && axis_ == 1) {
      const std::int32_t top = first_pixel(y, first), bottom = end_pixel(y, end - 1);
      *padding = {std::max(-top, 0), std::max(bottom - y.input, 0), x.padding,
                  std::max(end_pixel(x, x.output - 1) - x.input, 0)};
      part.inputs[0] = add_slice(node.inputs[0], std::max(top, 0), std::min(bottom, y.input));
    } else {
      part.inputs[0] = add_slice(node.inputs[0], first, end);
    }
    if (const auto* fused = node.operation.as<ops::FusedLayer>()) {
      for (const ops::PostOp& post_op : fused->post_ops) {
        if (!std::holds_alternative<op::Add>(post_op.op)) continue;
        part.inputs[post_op.operand] = add_slice(node.inputs[post_op.operand], first, end);
      }
    }
    const ValueId output = add_rows_of(node.outputs[0], end - first);
    part.outputs = {output};
    add(std::move(part), place);
    return output;
  }

  Graph& graph_;
  Placement& places_;
  Place glue_;  ///< for the slices and the concatenation
  int axis_ = 0;
};

}  // namespace

std::int32_t divisible_rows(const Graph& graph, const Node& node) {
  const int axis = row_axis(graph, node);
  return axis < 0 ? 1 : graph.values[node.outputs[0]].info.shape()[axis];
}

void divide_rows(Graph& graph, Placement& places) {
  const std::vector<Node> nodes = std::exchange(graph.nodes, {});
  const Placement before = std::exchange(places, {});
  RowDivider divider(graph, places);
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (before[i].cpu_share > 0) {
      divider.divide(nodes[i], before[i]);
    } else {
      divider.add(nodes[i], before[i]);
    }
  }
}

}  // namespace trefoil::graph

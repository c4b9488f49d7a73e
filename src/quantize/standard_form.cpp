#include "quantize/standard_form.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/types.h"
#include "formats/tflite/writer.h"
#include "graph/dataflow.h"
#include "graph/decompositions/decompositions.h"
#include "ops/window.h"

namespace trefoil::quantization {
namespace {

using decompositions::Builder;
using graph::Node;
using Kind = Activation::Kind;
using Operands = std::vector<ValueId>;

// ---- Element-wise ----

ValueId clamped(Builder& b, ValueId x, const Activation& clamp) {
  if (clamp.lower == 0 && (clamp.upper == 6 || std::isinf(clamp.upper))) return b.add(clamp, {x});
  if (std::isfinite(clamp.lower)) x = b.apply(Formula::Maximum, {x, b.scalar(clamp.lower, x)});
  return std::isfinite(clamp.upper) ? b.apply(Formula::Minimum, {x, b.scalar(clamp.upper, x)}) : x;
}

ValueId negative_part(Builder& b, ValueId x) { return b.add(op::Multiply{Activation::relu()}, {x, b.scalar(-1, x)}); }

ValueId hard_sigmoid(Builder& b, ValueId x, double slope, double intercept) {
  const ValueId stretched = std::abs(6 * slope - 1) < 1e-6 ? x : b.times(x, b.scalar(6 * slope, x));
  return b.times(b.add(op::Add{Activation::relu6()}, {stretched, b.scalar(6 * intercept, x)}), b.scalar(1.0 / 6, x));
}

ValueId softplus(Builder& b, ValueId x) {
  const ValueId small = b.apply(Formula::Exp, {b.times(b.apply(Formula::Abs, {x}), b.scalar(-1, x))});
  return b.plus(b.add(Activation::relu(), {x}), b.apply(Formula::Log, {b.plus(small, b.scalar(1, x))}));
}

ValueId activated(Builder& b, const Activation& op, ValueId x, Precision precision) {
  switch (op.kind) {
    case Kind::Clamp:
      return clamped(b, x, op);
    case Kind::HardSwish:
      return precision == Precision::Int16 ? b.times(x, hard_sigmoid(b, x, 1.0 / 6, 0.5)) : b.add(op, {x});
    case Kind::Swish:
      return b.times(x, b.add(Activation::logistic(), {x}));
    case Kind::Gelu:
      return b.apply(Formula::Gelu, {x});
    case Kind::Softplus:
      return softplus(b, x);
    case Kind::Elu: {
      const ValueId plain = b.apply(Formula::Elu, {x});
      return op.slope == 1 ? plain : b.add(Activation::leaky_relu(op.slope), {plain});
    }
    case Kind::Linear:
      return b.plus(b.times(x, b.scalar(op.slope, x)), b.scalar(op.intercept, x));
    case Kind::HardSigmoid:
      return hard_sigmoid(b, x, op.slope, op.intercept);
    case Kind::Square:
      return b.times(x, x);
    case Kind::Sqrt:
      return b.apply(Formula::Sqrt, {x});
    default:
      return b.add(op, {x});
  }
}

/// Calls `build` with the operator, less its activation if TFLite cannot fuse that.
template <class Op, class Build>
ValueId with_activation(Builder& b, Op op, Build build) {
  const Activation own = op.activation;
  if (tflite::can_fuse(own)) return build(op);
  op.activation = {};
  return clamped(b, build(op), own);
}

// ---- Windows ----

/// Leaves `window` with SAME or VALID padding, and gives the image for that.
ValueId padded(Builder& b, ValueId image, ops::Window& window, double value) {
  const WindowAxis y = window.y(b.shape(image));
  const WindowAxis x = window.x(b.shape(image));
  for (const Padding2D& standard : {Padding2D{}, Padding2D::same()}) {
    window.padding = standard;
    const auto is_like = [](const WindowAxis& a, const WindowAxis& c) {
      return a.padding == c.padding && a.output == c.output;
    };
    if (is_like(y, window.y(b.shape(image))) && is_like(x, window.x(b.shape(image)))) return image;
  }
  window.padding = {};
  const auto after = [](const WindowAxis& axis) {
    return std::max(axis.source(axis.output - 1, axis.size - 1) + 1 - axis.input, 0);
  };
  return b.add(op::Pad{{0, y.padding, x.padding, 0}, {0, after(y), after(x), 0}, value}, {image});
}

template <class Convolution>
ValueId weighted(Builder& b, Convolution op, Operands in) {
  const Shape weights = b.shape(in[1]);
  ops::Window window{{weights[1], weights[2]}, op.stride, op.dilation, op.padding};
  in[0] = padded(b, in[0], window, 0);
  op.padding = window.padding;
  return b.add(op, in);
}

ValueId weighted(Builder& b, const op::FullyConnected& op, const Operands& in) { return b.add(op, in); }

ValueId weighted(Builder& b, op::Deconvolution op, const Operands& in) {
  const Padding2D crop = op.padding;
  if (crop.is_same || crop.top + crop.bottom + crop.left + crop.right == 0) return b.add(op, in);
  const ValueId cropped = b.add(op, in);
  if (!b.ok()) return kNoValue;
  const Size2D size{b.shape(cropped)[1], b.shape(cropped)[2]};
  op.padding = {};
  op.output_size = Size2D{crop.top + size.height + crop.bottom, crop.left + size.width + crop.right};
  return b.add(op::StridedSlice{{0, crop.top, crop.left}, {INT32_MAX, crop.top + size.height, crop.left + size.width}},
               {b.add(op, in)});
}

/// How many pixels of the image each window covers, as {height, width, 1}.
ValueId coverage(Builder& b, const ops::Window& window, const Shape& image) {
  const WindowAxis y = window.y(image);
  const WindowAxis x = window.x(image);
  const auto inside = [](const WindowAxis& axis, std::int32_t at) {
    return std::max(std::min(axis.source(at, axis.size), axis.input) - std::max(axis.source(at, 0), 0), 1);
  };
  std::vector<double> counts;
  for (std::int32_t row = 0; row < y.output; ++row) {
    for (std::int32_t column = 0; column < x.output; ++column) counts.push_back(inside(y, row) * inside(x, column));
  }
  return b.constant(TensorInfo({y.output, x.output, 1}, DataType::F32), counts);
}

ValueId pooled(Builder& b, const op::Pooling& op, ValueId image) {
  using Pool = op::Pooling::Kind;
  const Shape shape = b.shape(image);
  const ops::Window asked =
      op.is_global ? ops::Window{{shape[1], shape[2]}, {}, {}, {}} : ops::Window{op.window, op.stride, {}, op.padding};
  ops::Window window = asked;
  const ValueId input = padded(b, image, window, op.kind == Pool::Max ? -HUGE_VAL : 0);
  op::Pooling plain{op.kind, window.size, window.stride, window.padding, op.activation};
  if (op.kind == Pool::Max || (input == image && op.kind != Pool::Sum)) return b.add(plain, {input});

  // TFLite has no sum, and counts padding that was made beforehand.
  plain.kind = op.kind == Pool::Sum ? Pool::Average : op.kind;
  plain.activation = {};
  ValueId factors = coverage(b, window, b.shape(input));
  if (op.kind != Pool::Sum) factors = b.over(factors, coverage(b, asked, shape));
  if (op.kind == Pool::L2) factors = b.apply(Formula::Sqrt, {factors});
  return b.add(op::Multiply{op.activation}, {b.add(plain, {input}), factors});
}

// ---- Indices ----

// TFLite's indices do not count from the end.
ValueId gathered(Builder& b, const ops::Gather& op, const Operands& in) {
  const ValueId is_negative = b.apply(Formula::Less, {in[1], b.scalar(0, in[1])});
  const ValueId from_end = b.plus(in[1], b.scalar(b.shape(in[0])[b.axis(in[0], op.axis)], in[1]));
  return b.add(op, {in[0], b.apply(Formula::Select, {is_negative, from_end, in[1]})});
}

// XNNPACK, which LiteRT uses by default, takes a slice that ends at 0 for the whole axis. Exporters leave such empty
// slices in front of concatenations.
ValueId joined(Builder& b, const op::Concatenate& op, Operands in) {
  const auto is_empty = [&](ValueId id) { return product(b.shape(id)) == 0; };
  if (std::all_of(in.begin(), in.end(), is_empty) || std::none_of(in.begin(), in.end(), is_empty)) return kNoValue;
  in.erase(std::remove_if(in.begin(), in.end(), is_empty), in.end());
  return b.add(op, in);
}

// ---- Nodes ----

ValueId zero_bias(Builder& b, ValueId result) {
  const std::int32_t channels = b.shape(result)[b.rank(result) - 1];
  return b.constant(TensorInfo({channels}, DataType::F32), std::vector<double>(channels));
}

template <class Op>
ValueId arithmetic(Builder& b, const Op& op, const Operands& in) {
  return with_activation(b, op, [&](const Op& plain) { return b.add(plain, in); });
}

// Moves the elements along the axis, towards its end unless `backwards`, and lets zeros in.
ValueId shifted(Builder& b, ValueId input, int axis, std::int32_t distance, bool backwards) {
  const Shape shape = b.shape(input);
  op::Pad zeros;
  for (int other = 0; other < shape.rank(); ++other) {
    zeros.before.push_back(other == axis && !backwards ? distance : 0);
    zeros.after.push_back(other == axis && backwards ? distance : 0);
  }
  const std::int32_t first = backwards ? distance : 0;
  return b.add(zeros, {b.slice(input, axis, first, first + shape[axis] - distance)});
}

// TFLite's own takes no quantised tensors. Each pass doubles the number of terms that every element holds.
ValueId summed_by_doubling(Builder& b, const ops::CumulativeSum& op, ValueId input) {
  const int axis = b.axis(input, op.axis);
  const std::int32_t length = b.shape(input)[axis];
  ValueId sums = op.is_exclusive && length > 0 ? shifted(b, input, axis, 1, op.backwards) : input;
  for (std::int64_t distance = 1; distance < length && b.ok(); distance *= 2) {
    sums = b.plus(sums, shifted(b, sums, axis, static_cast<std::int32_t>(distance), op.backwards));
  }
  return sums;
}

/// kNoValue for a node that is left as it is.
ValueId standard_form(Builder& b, const Node& node, Precision precision) {
  const graph::Operation& operation = node.operation;
  const ValueId own = node.outputs[0];
  Operands in = node.inputs;
  if (const auto* op = operation.as<ops::Gather>()) return gathered(b, *op, in);
  if (const auto* op = operation.as<op::Concatenate>()) return joined(b, *op, in);
  if (const auto* op = operation.as<ops::CumulativeSum>()) return summed_by_doubling(b, *op, in[0]);
  if (const auto* op = operation.as<op::Pad>(); op && op->border == op::Pad::Border::Edge) {
    return decompositions::pad_by_gathers(b, in[0], op->before, op->after, decompositions::Border::Edge);
  }
  if (b.type(own) != DataType::F32) return kNoValue;

  ValueId result = kNoValue;
  visit_weighted(operation, [&](const auto& op) {
    in[2] = in[2] == kNoValue ? zero_bias(b, own) : b.reshape(in[2], {product(b.shape(in[2]))});
    result = with_activation(b, op, [&](const auto& plain) { return weighted(b, plain, in); });
  });
  if (const auto* op = operation.as<op::MatMul>();
      op && !op->transpose_a && b.is_constant(in[1]) && b.rank(in[1]) == 2) {
    const ValueId weights = op->transpose_b ? in[1] : b.permute(in[1], {1, 0});
    return b.add(op::FullyConnected{{}, /*keep_dims=*/true}, {in[0], weights, zero_bias(b, own)});
  }
  if (const auto* op = operation.as<op::Pooling>()) {
    return with_activation(b, *op, [&](const op::Pooling& plain) { return pooled(b, plain, in[0]); });
  }
  if (const auto* op = operation.as<op::Add>()) return arithmetic(b, *op, in);
  if (const auto* op = operation.as<op::Subtract>()) return arithmetic(b, *op, in);
  if (const auto* op = operation.as<op::Multiply>()) return arithmetic(b, *op, in);
  if (const auto* op = operation.as<Activation>()) return activated(b, *op, in[0], precision);
  if (const auto* op = operation.as<ops::Evaluate>()) {
    if (op->formula == Formula::Swish) return activated(b, {Kind::Swish}, in[0], precision);
    if (op->formula == Formula::Softplus) return softplus(b, in[0]);
    if (op->formula == Formula::SquaredDifference) return b.apply(Formula::Square, {b.minus(in[0], in[1])});
    if (op->formula == Formula::Divide && b.is_constant(in[1])) {
      return b.times(in[0], b.over(b.scalar(1, in[1]), in[1]));
    }
  }
  // TFLite's integer sums cannot be trusted to change the scale.
  if (const auto* op = operation.as<ops::ReduceSum>(); op && is_integer(precision) && product(b.shape(in[0])) > 0) {
    const std::int32_t terms = product(b.shape(in[0])) / product(b.shape(own));
    return b.times(b.add(op::ReduceMean{op->axes, op->keep_dims}, in), b.scalar(terms, own));
  }
  if (operation.as<op::PRelu>() != nullptr && precision == Precision::Int16) {
    return b.plus(in[0], b.times(negative_part(b, in[0]), b.minus(b.scalar(1, in[1]), in[1])));
  }
  return operation.as<op::Cast>() != nullptr ? in[0] : result;
}

/// An addition that follows a layer would cost a rounding, and the layer's bias does it for nothing.
Status fold_into_bias(graph::Graph& graph, graph::Dataflow& flow, Node& addition, Precisions& precisions) {
  Builder b(graph, "");
  for (const int side : {0, 1}) {
    const ValueId result = addition.inputs[side];
    const ValueId offsets = addition.inputs[1 - side];
    Node* layer = flow.private_producer(result);
    if (layer == nullptr || !b.is_constant(offsets) || role_of(graph, *layer, Precision::Float) != Role::Weighted) {
      continue;
    }
    const std::int32_t count = product(b.shape(offsets));
    const bool is_per_channel = count == 1 || count == b.shape(offsets)[b.rank(offsets) - 1];
    if (!is_per_channel || b.shape(result) != b.shape(addition.outputs[0])) continue;
    visit_weighted(layer->operation, [&](auto& op) {
      if (std::isfinite(op.activation.lower) || std::isfinite(op.activation.upper)) return;
      op.activation = addition.operation.as<op::Add>()->activation;
      layer->inputs[2] = b.plus(layer->inputs[2], b.reshape(offsets, {count}));
      precisions[addition.outputs[0]] = std::max(precisions[addition.outputs[0]], precisions[result]);
      flow.take_over_output(*layer, addition);
    });
    break;
  }
  return b.status();
}

Status widen_narrow_floats(graph::Graph& graph) {
  Builder b(graph, "");
  for (ValueId id = 0, count = b.next_value(); id < count; ++id) {
    if (!is_narrow_float(b.type(id)) || !b.info(id).has_shape()) continue;
    const ValueId wide = b.is_constant(id) ? b.convert(id, DataType::F32) : kNoValue;
    graph::Value& value = graph.values[id];
    value.info = TensorInfo(value.info.shape(), DataType::F32).as_constant(wide != kNoValue);
    if (wide != kNoValue) value.contents = graph.values[wide].contents;
  }
  return b.status();
}

}  // namespace

Status put_in_standard_form(graph::Graph& graph, Precisions& precisions) {
  TREFOIL_TRY(widen_narrow_floats(graph));
  for (Node& node : std::exchange(graph.nodes, {})) {
    const ValueId own = node.outputs[0];
    const Precision precision = precisions[own];
    const std::string name = graph.values[own].name;
    Builder b(graph, name);
    const ValueId result = standard_form(b, node, precision);
    if (result == kNoValue) graph.nodes.push_back(std::move(node));
    TREFOIL_TRY(within(name, result == kNoValue ? b.status() : b.finish(result, own)));
    precisions.resize(graph.values.size(), precision);
  }
  graph::Dataflow flow(graph);
  for (Node& node : graph.nodes) {
    if (node.operation.as<op::Add>() != nullptr) TREFOIL_TRY(fold_into_bias(graph, flow, node, precisions));
  }
  precisions.resize(graph.values.size());
  graph::remove_unused(graph);
  return {};
}

}  // namespace trefoil::quantization

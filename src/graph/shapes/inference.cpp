#include "graph/shapes/inference.h"

#include <algorithm>

#include "core/fixed_point.h"
#include "ops/checks.h"
#include "ops/general.h"
#include "ops/window.h"

namespace trefoil::graph {
namespace {

// Of two extents that must be equal, the one that says more: a number, or else the one that is known sooner.
Dim simpler_extent(Dim a, Dim b) {
  return std::pair(a.depends_on_data(), a.id()) <= std::pair(b.depends_on_data(), b.id()) ? a : b;
}

Dim sliced_extent(Dim extent, Dim begin, Dim end, std::int64_t step) {
  const std::int64_t least = step > 0 ? 0 : -1;
  const auto resolve = [&](Dim index) {
    if (index.is_fixed() && index.example() >= INT32_MAX) return extent + least;
    if (index.is_fixed() && index.example() <= -INT32_MAX) return Dim(least);
    return minimum(maximum(select(less(index, 0), index + extent, index), least), extent + least);
  };
  const Dim distance = step > 0 ? resolve(end) - resolve(begin) : resolve(begin) - resolve(end);
  return (maximum(distance, 0) + (std::abs(step) - 1)) / std::abs(step);
}

SymbolicShape windowed_shape(const SymbolicShape& image, const ops::Window& window, Dim channels) {
  const auto slid = [&](Dim extent, std::int64_t size, std::int64_t stride, std::int64_t dilation, Dim padding) {
    const Dim starts = window.padding.is_same ? extent : extent + padding - (size - 1) * dilation;
    return (starts + (stride - 1)) / stride;
  };
  const auto& [size, stride, dilation, padding] = window;
  return {image[0], slid(image[1], size.height, stride.height, dilation.height, Dim(padding.top) + padding.bottom),
          slid(image[2], size.width, stride.width, dilation.width, Dim(padding.left) + padding.right), channels};
}

class ShapeRules {
 public:
  ShapeRules(Graph& graph, const Node& node)
      : graph_(graph), node_(node), example_(graph.values[node.outputs[0]].info.shape()) {}

  std::optional<SymbolicShape> shape() {
    if (node_.outputs.size() > 1) return std::nullopt;
    if (node_.operation.binding().sharing == Sharing::Elementwise) return broadcast_inputs();
    return first_of<op::Reshape, op::ExpandDims, op::Permute, op::StridedSlice, op::Pad, op::Concatenate,
                    ops::Broadcast, ops::Gather, ops::Scatter, ops::TopK, ops::Reduce, ops::ReduceSum, op::ReduceMean,
                    op::Softmax, ops::CumulativeSum, ops::Normalize, op::FullyConnected, op::MatMul, op::Convolution,
                    op::DepthwiseConvolution, op::Deconvolution, op::Pooling, op::Scale, ops::LowBitFullyConnected,
                    ops::Attention, ops::RotaryEmbedding>();
  }

 private:
  template <class... Ops>
  std::optional<SymbolicShape> first_of() {
    std::optional<SymbolicShape> result;
    static_cast<void>(((node_.operation.as<Ops>() != nullptr && (result = rule(*node_.operation.as<Ops>()))) || ...));
    return result;
  }

  SymbolicShape input(std::size_t index) const { return graph_.shape_of(node_.inputs[index]); }
  /// One of the sizes, which is `fixed` if the node has none that are open.
  Dim size(int index, std::int32_t fixed) const { return node_.sizes.empty() ? fixed : node_.sizes[index]; }

  SymbolicShape broadcast_inputs() {
    SymbolicShape shape;
    for (const ValueId id : node_.inputs) {
      if (id != kNoValue) shape = broadcast_shape(graph_, shape, graph_.shape_of(id));
    }
    return shape;
  }

  SymbolicShape reduced(const Dims& axes, bool keep_dims) const {
    const SymbolicShape from = input(0);
    SymbolicShape shape;
    for (int axis = 0; axis < from.rank(); ++axis) {
      const auto is_this = [&](int listed) { return ops::wrap_axis(listed, from.rank()) == axis; };
      const bool is_reduced = std::any_of(axes.begin(), axes.end(), is_this);
      if (!is_reduced || keep_dims) shape.push_back(is_reduced ? 1 : from[axis]);
    }
    return shape;
  }

  SymbolicShape rule(const op::Reshape& op) const {
    return with_free_axis(graph_, node_.sizes.empty() ? SymbolicShape(op.shape) : node_.sizes, input(0));
  }
  SymbolicShape rule(const ops::Broadcast& op) const {
    return node_.sizes.empty() ? SymbolicShape(op.shape) : node_.sizes;
  }
  SymbolicShape rule(const op::Softmax& /*op*/) const { return input(0); }
  SymbolicShape rule(const ops::CumulativeSum& /*op*/) const { return input(0); }
  SymbolicShape rule(const ops::Normalize& /*op*/) const { return input(0); }
  SymbolicShape rule(const ops::Scatter& /*op*/) const { return input(0); }
  SymbolicShape rule(const ops::Reduce& op) const { return reduced(op.axes, op.keep_dims); }
  SymbolicShape rule(const ops::ReduceSum& op) const { return reduced(op.axes, op.keep_dims); }
  SymbolicShape rule(const op::ReduceMean& op) const { return reduced(op.axes, op.keep_dims); }

  SymbolicShape rule(const op::ExpandDims& op) const {
    SymbolicShape shape = input(0);
    shape.insert(shape.begin() + ops::wrap_axis(op.axis, shape.rank() + 1), 1);
    return shape;
  }

  SymbolicShape rule(const op::Permute& op) const {
    const SymbolicShape from = input(0);
    SymbolicShape shape;
    for (const int axis : op.order) shape.push_back(from[ops::wrap_axis(axis, from.rank())]);
    return shape;
  }

  SymbolicShape rule(const op::StridedSlice& op) const {
    SymbolicShape shape = input(0);
    const int axes = op.begin.rank();
    for (int axis = 0; axis < axes; ++axis) {
      shape[axis] = sliced_extent(shape[axis], size(axis, op.begin[axis]), size(axes + axis, op.end[axis]),
                                  op.step.rank() > 0 ? op.step[axis] : 1);
    }
    return shape;
  }

  SymbolicShape rule(const op::Pad& op) const {
    SymbolicShape shape = input(0);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      shape[axis] = shape[axis] + size(axis, op.before[axis]) + size(shape.rank() + axis, op.after[axis]);
    }
    return shape;
  }

  SymbolicShape rule(const op::Concatenate& op) const {
    SymbolicShape shape = input(0);
    for (std::size_t i = 1; i < node_.inputs.size(); ++i) {
      const SymbolicShape part = input(i);
      for (int axis = 0; axis < shape.rank(); ++axis) {
        const bool is_joined = axis == ops::wrap_axis(op.axis, shape.rank());
        shape[axis] = is_joined ? shape[axis] + part[axis] : simpler_extent(shape[axis], part[axis]);
      }
    }
    return shape;
  }

  SymbolicShape rule(const ops::Gather& op) const {
    SymbolicShape shape = input(0);
    const SymbolicShape indices = input(1);
    shape.insert(shape.erase(shape.begin() + ops::wrap_axis(op.axis, shape.rank())), indices.begin(), indices.end());
    return shape;
  }

  SymbolicShape rule(const ops::TopK& op) const {
    SymbolicShape shape = input(0);
    shape[ops::wrap_axis(op.axis, shape.rank())] = op.count;
    return shape;
  }

  SymbolicShape rule(const op::FullyConnected& op) const {
    const SymbolicShape weights = input(1);
    SymbolicShape shape = op.keep_dims ? input(0) : SymbolicShape{input(0).product() / weights[1], 0};
    shape.back() = weights[0];
    return shape;
  }

  SymbolicShape with_last(Dim extent) const {
    SymbolicShape shape = input(0);
    shape.back() = extent;
    return shape;
  }
  SymbolicShape rule(const ops::LowBitFullyConnected& /*op*/) const { return with_last(input(1)[0]); }
  SymbolicShape rule(const ops::Attention& /*op*/) const { return with_last(input(2)[3]); }
  SymbolicShape rule(const ops::RotaryEmbedding& /*op*/) const { return input(0); }

  SymbolicShape rule(const op::MatMul& op) {
    const SymbolicShape a = input(0);
    const SymbolicShape b = input(1);
    SymbolicShape shape =
        broadcast_shape(graph_, SymbolicShape(a.begin(), a.end() - 2), SymbolicShape(b.begin(), b.end() - 2));
    shape.push_back(a[a.rank() - (op.transpose_a ? 1 : 2)]);
    shape.push_back(b[b.rank() - (op.transpose_b ? 2 : 1)]);
    return shape;
  }

  Size2D filter_size() const {
    const Shape& weights = graph_.values[node_.inputs[1]].info.shape();
    return {weights[1], weights[2]};
  }
  SymbolicShape rule(const op::Convolution& op) const {
    return windowed_shape(input(0), {filter_size(), op.stride, op.dilation, op.padding}, input(1)[0]);
  }
  SymbolicShape rule(const op::DepthwiseConvolution& op) const {
    return windowed_shape(input(0), {filter_size(), op.stride, op.dilation, op.padding}, input(1)[3]);
  }

  SymbolicShape rule(const op::Deconvolution& op) const {
    // Each pixel more in the input gives a stride more in the output, wherever the padding has put its start.
    const SymbolicShape image = input(0);
    const auto grown = [&](int axis, std::int32_t stride) {
      return op.output_size ? Dim(example_[axis]) : (image[axis] - image[axis].example()) * stride + example_[axis];
    };
    return {image[0], grown(1, op.stride.height), grown(2, op.stride.width), input(1)[0]};
  }

  SymbolicShape rule(const op::Pooling& op) const {
    const SymbolicShape image = input(0);
    if (op.is_global) return {image[0], 1, 1, image[3]};
    return windowed_shape(image, {op.window, op.stride, {}, op.padding}, image[3]);
  }

  SymbolicShape rule(const op::Scale& op) const {
    const SymbolicShape image = input(0);
    return {image[0], op.size.height, op.size.width, image[3]};
  }

  Graph& graph_;
  const Node& node_;
  Shape example_;
};

void set_dims(Dims& dims, Span<const std::int64_t> sizes, int first) {
  for (int axis = 0; axis < dims.rank(); ++axis) dims[axis] = saturate(sizes[first + axis]);
}

}  // namespace

void infer_symbolic_shapes(Graph& graph, const Node& node) {
  if (node.operation.as<ops::LinearAttention>() != nullptr) {
    SymbolicShape shape = graph.shape_of(node.inputs[LinearAttentionPlan::kValue]);
    shape[2] = maximum(shape[2], graph.shape_of(node.inputs[LinearAttentionPlan::kQuery])[2]);
    graph.set_shape(node.outputs[0], shape);
    return graph.set_shape(node.outputs[1], graph.shape_of(node.inputs[LinearAttentionPlan::kState]));
  }
  const std::optional<SymbolicShape> shape = ShapeRules(graph, node).shape();
  if (shape && shape->example() == graph.values[node.outputs[0]].info.shape()) {
    return graph.set_shape(node.outputs[0], *shape);
  }
  for (const ValueId id : node.outputs) graph.open_all_axes(id, node);
}

Dim broadcast_extent(Graph& graph, Dim a, Dim b) {
  if (a == 1 || b == 1) return a == 1 ? b : a;
  // Extents that are equal in the example are nearly always equal by design, as a mask's and a sentence's are.
  // Assuming so lets the layers after them share memory and be fused.
  const bool is_either = a.is_fixed() || b.is_fixed() || (a.example() == b.example() && graph.assume(equal(a, b)));
  if (is_either) return simpler_extent(a, b);
  // Norms take an axis's first element from all of it. That slice is empty if the axis is, so its extent is open too.
  return b == sliced_extent(a, 0, 1, 1) ? a : select(equal(a, 1), b, a);
}

SymbolicShape broadcast_shape(Graph& graph, const SymbolicShape& a, const SymbolicShape& b) {
  SymbolicShape shape;
  for (int from_end = std::max(a.rank(), b.rank()); from_end > 0; --from_end) {
    shape.push_back(broadcast_extent(graph, from_end <= a.rank() ? a[a.rank() - from_end] : 1,
                                     from_end <= b.rank() ? b[b.rank() - from_end] : 1));
  }
  return shape;
}

SymbolicShape with_free_axis(Graph& graph, SymbolicShape shape, const SymbolicShape& from) {
  const auto free = std::find(shape.begin(), shape.end(), -1);
  if (free == shape.end()) return shape;
  *free = 1;
  const auto without_zeros = [](SymbolicShape extents) {
    for (Dim& extent : extents) extent = maximum(extent, 1);
    return extents.product();
  };
  // The operator has another rule for empty tensors. The plain quotient says more to later nodes, and seldom differs.
  const Dim quotient = from.product() / shape.product();
  const Dim exact = select(equal(shape.product(), 0), without_zeros(from) / without_zeros(shape), quotient);
  *free = quotient.example() == exact.example() && graph.assume(equal(quotient, exact)) ? quotient : exact;
  return shape;
}

Operation with_sizes(const Operation& operation, Span<const std::int64_t> sizes) {
  Operation sized = operation.clone();
  if (auto* reshape = sized.as<op::Reshape>()) {
    set_dims(reshape->shape, sizes, 0);
  } else if (auto* broadcast = sized.as<ops::Broadcast>()) {
    set_dims(broadcast->shape, sizes, 0);
  } else if (auto* slice = sized.as<op::StridedSlice>()) {
    set_dims(slice->begin, sizes, 0);
    set_dims(slice->end, sizes, slice->begin.rank());
  } else if (auto* pad = sized.as<op::Pad>()) {
    set_dims(pad->before, sizes, 0);
    set_dims(pad->after, sizes, pad->before.rank());
  }
  return sized;
}

}  // namespace trefoil::graph

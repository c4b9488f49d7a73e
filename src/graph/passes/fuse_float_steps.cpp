// Chains of F32 nodes that would each take a pass over a tensor become the operators of cpu/fused_floats.h.
//
//   before:                                            after:
//   (x - mean) * scale + shift                         MultiplyAdd(x, mean, scale, shift)
//   normalize(x in groups) * scale + shift             GroupNormalize(x, scale, shift)
//   d - log(sum(exp(d))), where d = x - max(x)         LogSoftmax(x)
//
// The first may lack either of its sums. The norm is what decompositions::normalize makes, between any reshapes. As in
// patterns.h, only a chain's last node is rewritten.
#include "graph/passes/fuse_float_steps.h"

#include "cpu/fused_floats.h"
#include "graph/passes/cpu_operator.h"
#include "graph/passes/patterns.h"
#include "graph/passes/recognize.h"
#include "graph/passes/shapes.h"

namespace trefoil::graph {
namespace {

constexpr Binding kMultiplyAddBinding = cpu_binding("MultiplyAdd", make_fused_kernel<cpu::MultiplyAdd>);
constexpr Binding kGroupNormBinding = cpu_binding("GroupNormalize", make_fused_kernel<cpu::GroupNormalize>);
constexpr Binding kLogSoftmaxBinding = cpu_binding("LogSoftmax", make_fused_kernel<cpu::LogSoftmax>);

// A bit for each of the axes.
unsigned axis_bits(const Dims& axes, int rank) {
  unsigned bits = 0;
  for (const int axis : axes) bits |= 1U << ops::wrap_axis(axis, rank);
  return bits;
}

class FloatChains {
 public:
  explicit FloatChains(Graph& graph) : graph_(graph), match_(graph), is_spared_(sources_of_integers(graph)) {}

  void fuse(Node& node) {
    if (node.outputs.size() != 1 || graph_.values[node.outputs[0]].info.data_type() != DataType::F32) return;
    if (is_spared_[node.outputs[0]] || !fuse_log_softmax(node)) fuse_multiply_add(node);
  }

 private:
  // Input `index` of the node, or kNoValue if there is no node.
  static ValueId input(const Node* node, std::size_t index = 0) {
    return node != nullptr ? node->inputs[index] : kNoValue;
  }
  int rank(ValueId id) const { return graph_.values[id].info.shape().rank(); }

  // The axes over which `id` is that reduction of `x`, keeping its rank. Else 0.
  template <class Reduction>
  unsigned reduced_axes(ValueId id, ValueId x) const {
    const auto* op = match_.made_by<Reduction>(id);
    return op != nullptr && op->keep_dims && input(match_.producer(id)) == x ? axis_bits(op->axes, rank(x)) : 0;
  }

  bool fuse_log_softmax(Node& node) {
    if (formula_of(node) != Formula::Subtract) return false;
    const Node* lowered = match_.made_by(Formula::Subtract, node.inputs[0]);
    const ValueId total = input(match_.made_by(Formula::Log, node.inputs[1]));
    if (lowered == nullptr || match_.made_by<ops::ReduceSum>(total) == nullptr) return false;
    const ValueId x = lowered->inputs[0];
    const ValueId powers = input(match_.producer(total));
    const auto* largest = match_.made_by<ops::Reduce>(lowered->inputs[1]);
    // Shorter rows are faster in steps that each take many of them at once.
    constexpr std::int32_t kShortRow = 24;
    if (input(match_.made_by(Formula::Exp, powers)) != node.inputs[0] || largest == nullptr ||
        largest->formula != Formula::Maximum || ops::last_extent(graph_.values[x].info.shape()) < kShortRow) {
      return false;
    }
    const unsigned last = 1U << (rank(x) - 1);
    if (reduced_axes<ops::Reduce>(lowered->inputs[1], x) != last || reduced_axes<ops::ReduceSum>(total, powers) != last)
      return false;
    node.operation = cpu_operation(kLogSoftmaxBinding, cpu::LogSoftmax{});
    node.inputs.assign(1, x);
    return true;
  }

  // Whether `operand` is one number, or one for each channel of `x`. The first that has several says which axes are the
  // channels.
  bool is_per_channel(ValueId operand, ValueId x, cpu::MultiplyAdd& op) const {
    const SymbolicShape whole = graph_.shape_of(x);
    const SymbolicShape shape = graph_.shape_of(operand);
    const int missing = whole.rank() - shape.rank();
    int first = 0, end = shape.rank();
    while (end > 0 && shape[end - 1] == 1) --end;
    while (first < end && shape[first] == 1) ++first;
    if (missing < 0 || end == 0) return missing >= 0;
    for (int axis = first; axis < end; ++axis) {
      if (shape[axis] != whole[missing + axis]) return false;
    }
    // The kernel copies these operands, which pays only if each is used often.
    constexpr std::size_t kLeastUses = 4;
    if (graph_.values[operand].info.element_count() * kLeastUses > graph_.values[x].info.element_count() &&
        graph_.values[x].open_shape == graph_.values[operand].open_shape) {
      return false;
    }
    if (op.end_axis == 0) std::tie(op.first_axis, op.end_axis) = std::pair(missing + first, missing + end);
    return op.first_axis == missing + first && op.end_axis == missing + end;
  }

  // If the node combines a tensor with such an operand, this notes the operand and gives the tensor. Else kNoValue.
  ValueId split(const Node& node, bool commutes, cpu::MultiplyAdd& op, ValueId& operand) const {
    for (std::size_t side = 0; side < (commutes ? 2 : 1); ++side) {
      const ValueId x = node.inputs[side];
      if (!have_same_shape(graph_, x, node.outputs[0]) || !is_per_channel(node.inputs[1 - side], x, op)) continue;
      operand = node.inputs[1 - side];
      return x;
    }
    return kNoValue;
  }

  void fuse_multiply_add(Node& node) {
    const Activation* clamp = node.operation.has(ops::kArithmetic) ? node.operation.fused_activation() : nullptr;
    if (clamp == nullptr) return;
    cpu::MultiplyAdd op;
    op.activation = *clamp;
    op.subtracts_shift = node.operation.as<op::Subtract>() != nullptr;
    ValueId offset = kNoValue, scale = kNoValue, shift = kNoValue;
    const Node* product = &node;
    if (node.operation.as<op::Multiply>() == nullptr) {
      const ValueId scaled = split(node, !op.subtracts_shift, op, shift);
      product = scaled != kNoValue ? match_.flow.private_producer(scaled) : nullptr;
      if (product == nullptr || formula_of(*product) != Formula::Multiply) return;
    }
    ValueId x = split(*product, /*commutes=*/true, op, scale);
    if (x == kNoValue) return;
    if (shift != kNoValue && !is_spared_[node.outputs[0]] && fuse_group_norm(node, op, x, scale, shift)) return;
    const Node* sum = match_.flow.private_producer(x);
    const std::optional<Formula> formula = sum != nullptr ? formula_of(*sum) : std::nullopt;
    if (formula == Formula::Add || formula == Formula::Subtract) {
      const ValueId base = split(*sum, formula == Formula::Add, op, offset);
      if (base != kNoValue) x = base;
      op.subtracts_offset = base != kNoValue && formula == Formula::Subtract;
    }
    if (offset == kNoValue && shift == kNoValue) return;
    node.operation = cpu_operation(kMultiplyAddBinding, op);
    node.inputs = {x, offset, scale, shift};
  }

  // How a norm divides its input: into {batch, pixels, groups, length}, with statistics over the pixels and the length.
  struct Norm {
    ValueId x = kNoValue;
    Dim pixels = 1;
    Dim groups = 1;
    Dim length = 1;
    float epsilon = 0;
  };

  // Looks back through reshapes, as far as a value of the same shape as `like` if that is given.
  ValueId before_reshapes(ValueId id, ValueId like = kNoValue) const {
    while (match_.made_by<op::Reshape>(id) != nullptr && (like == kNoValue || !have_same_shape(graph_, id, like))) {
      id = input(match_.producer(id));
    }
    return id;
  }

  Norm norm_of(ValueId id) {
    const Node* node = match_.producer(id);
    if (const auto* rows = match_.made_by<ops::Normalize>(id)) {
      if (!rows->centres || node->inputs[1] != kNoValue || node->inputs[2] != kNoValue) return {};
      return {node->inputs[0], 1, 1, graph_.shape_of(id).back(), rows->epsilon};
    }
    node = match_.made_by(Formula::Multiply, id);
    const Node* centred = match_.made_by(Formula::Subtract, input(node));
    const Node* padded = match_.made_by(Formula::Add, input(match_.made_by(Formula::Rsqrt, input(node, 1))));
    if (centred == nullptr || padded == nullptr) return {};
    const ValueId offsets = centred->inputs[0];
    const unsigned axes = reduced_axes<op::ReduceMean>(centred->inputs[1], offsets);
    if (axes == 0 || match_.made_by<op::ReduceMean>(padded->inputs[0]) == nullptr) return {};
    const ValueId squares = input(match_.producer(padded->inputs[0]));
    const Node* square = match_.made_by(Formula::Multiply, squares);
    const ValueId small = padded->inputs[1];
    const std::optional<double> epsilon = graph_.values[small].contents ? match_.number(small) : std::nullopt;
    if (input(square, 0) != input(node) || input(square, 1) != input(node) || !epsilon ||
        reduced_axes<op::ReduceMean>(padded->inputs[0], squares) != axes) {
      return {};
    }
    Norm norm{offsets, 1, 1, 1, static_cast<float>(*epsilon)};
    const SymbolicShape shape = graph_.shape_of(offsets);
    int axis = shape.rank();
    const auto take_axes = [&](unsigned are_reduced) {
      const int end = axis;
      while (axis > 0 && ((axes >> (axis - 1) & 1) == are_reduced || shape[axis - 1] == 1)) --axis;
      return shape.product(axis, end);
    };
    norm.length = take_axes(1);
    norm.groups = take_axes(0);
    norm.pixels = take_axes(1);
    take_axes(0);
    if (axis > 0) return {};
    // A norm is the same without the subtraction of a number from each whole group.
    const Node* moved = match_.made_by(Formula::Subtract, offsets);
    if (moved != nullptr && have_same_shape(graph_, moved->inputs[0], offsets) &&
        have_same_shape(graph_, moved->inputs[1], centred->inputs[1])) {
      norm.x = moved->inputs[0];
    }
    return norm;
  }

  // How many channels each of the norm's groups has, if they lie along that axis of `shape`. Else 0.
  static std::int64_t group_channels(const Norm& norm, const SymbolicShape& shape, int axis) {
    const Dim pixels = shape.product(1, axis);
    const Dim inner = shape.product(axis + 1, shape.rank());
    if (!shape[axis].is_fixed() || (pixels != 1 && inner != 1)) return 0;
    const std::int64_t all = shape[axis].example();
    if (norm.pixels == 1 && norm.length == shape.product(1, shape.rank())) return all;
    const std::int64_t channels = norm.length.example() / std::max<std::int64_t>(inner.example(), 1);
    const bool fits = channels > 0 && all % channels == 0 && norm.length == inner * channels && norm.pixels == pixels &&
                      (pixels == 1 || norm.groups * channels == all);
    return fits ? channels : 0;
  }

  bool fuse_group_norm(Node& node, cpu::MultiplyAdd affine, ValueId unit, ValueId scale, ValueId shift) {
    const Norm norm = norm_of(before_reshapes(unit));
    const ValueId x = before_reshapes(norm.x, unit);
    if (affine.end_axis == 0) std::tie(affine.first_axis, affine.end_axis) = std::pair(1, 2);
    const int axis = affine.first_axis;
    if (x == kNoValue || !have_same_shape(graph_, x, unit) || axis == 0 || axis >= rank(x) ||
        affine.end_axis != axis + 1)
      return false;
    const auto channels = static_cast<std::int32_t>(group_channels(norm, graph_.shape_of(x), axis));
    if (channels == 0) return false;
    node.operation = cpu_operation(kGroupNormBinding, cpu::GroupNormalize{affine, channels, norm.epsilon});
    node.inputs = {x, kNoValue, scale, shift};
    return true;
  }

  Graph& graph_;
  Matcher match_;
  std::vector<bool> is_spared_;  ///< from the fusions that change the rounding
};

}  // namespace

void fuse_float_steps(Graph& graph) {
  if (!cpu::has_vector_kernels()) return;
  FloatChains chains(graph);
  // A chain is met at its end, before any shorter one inside it.
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) chains.fuse(*node);
  remove_unused(graph);
}

}  // namespace trefoil::graph

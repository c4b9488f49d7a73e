// A QDQ model with 16-bit activations runs in float, with a trip through integers after each layer. As it is
// imported, that takes up to seven passes over the tensor:
//
//     Divide, Round, Add, clamp, Convert to integers, Convert to F32, Subtract, Multiply    becomes    RoundTrip
//
// Only Round, the conversions and Multiply are always there. As in patterns.h, only the last node is rewritten.
#include "graph/passes/fuse_round_trips.h"

#include <cmath>

#include "core/types.h"
#include "cpu/fused_floats.h"
#include "graph/passes/cpu_operator.h"
#include "graph/passes/patterns.h"
#include "graph/passes/shapes.h"

namespace trefoil::graph {
namespace {

constexpr Binding kRoundTripBinding = cpu_binding("RoundTrip", make_fused_kernel<cpu::RoundTrip>);

// Follows a chain of F32 nodes backwards.
class StepsBack {
 public:
  StepsBack(Matcher& match, ValueId from) : match_(match), id_(from) {}

  ValueId id() const { return id_; }

  bool take(Formula formula) { return move_past(match_.made_by(formula, id_)); }

  /// The number that is the second operand of the next node, if that computes `formula`.
  std::optional<float> take_with_number(Formula formula) { return take_number_of(match_.made_by(formula, id_)); }

  /// The same for an operator that may end in a clamp, which this gives too.
  template <class Op>
  std::optional<float> take_clamped(Activation& clamp) {
    const Op* op = match_.made_by<Op>(id_);
    const std::optional<float> number = op != nullptr ? take_number_of(match_.producer(id_)) : std::nullopt;
    if (number) clamp = op->activation;
    return number;
  }

  bool take_clamp(Activation& clamp) {
    const auto* op = match_.made_by<Activation>(id_);
    if (op == nullptr || op->kind != Activation::Kind::Clamp) return false;
    clamp = *op;
    return move_past(match_.producer(id_));
  }

 private:
  bool move_past(const Node* node) {
    if (node != nullptr) id_ = node->inputs[0];
    return node != nullptr;
  }

  std::optional<float> take_number_of(const Node* node) {
    if (node == nullptr || !have_same_shape(match_.graph(), node->inputs[0], id_)) return std::nullopt;
    const std::optional<double> number = match_.number(node->inputs[1]);
    if (!number) return std::nullopt;
    move_past(node);
    return static_cast<float>(*number);
  }

  Matcher& match_;
  ValueId id_;
};

// Whether a float holds it and its neighbours exactly, so that converting it changes nothing.
bool is_small_integer(float number) { return std::abs(number) <= 1 << 23 && number == std::trunc(number); }

void fuse_round_trip(Matcher& match, Node& node) {
  const auto type = [&](ValueId id) { return match.constants.type(id); };
  StepsBack steps(match, node.outputs[0]);
  cpu::RoundTrip op;
  const std::optional<float> scale = steps.take_clamped<op::Multiply>(op.activation);
  if (!scale) return;
  op.scale = *scale;
  op.subtracted = steps.take_with_number(Formula::Subtract).value_or(0);
  if (!steps.take(Formula::Convert)) return;
  const DataType integers = type(steps.id());
  if (!steps.take(Formula::Convert) || type(steps.id()) != DataType::F32) return;

  Activation range;
  if (steps.take_clamp(range)) {
    op.added = steps.take_with_number(Formula::Add).value_or(0);
  } else {
    op.added = steps.take_clamped<op::Add>(range).value_or(0);
  }
  if (integers != DataType::S32 && integers != DataType::S16 && integers != DataType::S8 && integers != DataType::U8)
    return;
  const IntegerRange stored = stored_range(integers);
  const float least = std::max(range.lower, static_cast<float>(stored.min));
  const float most = std::min(range.upper, static_cast<float>(stored.max));
  if (!steps.take(Formula::Round) || !is_small_integer(op.added) || !is_small_integer(op.subtracted) ||
      !is_small_integer(least) || !is_small_integer(most) || least > most) {
    return;
  }
  op.least = static_cast<std::int32_t>(least);
  op.most = static_cast<std::int32_t>(most);
  op.divisor = steps.take_with_number(Formula::Divide).value_or(1);
  match.replace(node, cpu_operation(kRoundTripBinding, op), {steps.id()});
}

}  // namespace

void fuse_round_trips(Graph& graph) {
  if (!cpu::has_vector_kernels()) return;
  Matcher match(graph);
  for (Node& node : graph.nodes) {
    if (node.outputs.size() == 1 && match.constants.type(node.outputs[0]) == DataType::F32)
      fuse_round_trip(match, node);
  }
  remove_unused(graph);
}

}  // namespace trefoil::graph

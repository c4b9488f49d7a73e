// Recognises layer norm and RMS norm over the last stored axis.
//
//   before, from PyTorch:                      before, from Keras through the TFLite converter:
//     d = x - mean(x)    (RMS norm: d = x)       m = mean(x)
//     u = d / sqrt(mean(d * d) + epsilon)        g = rsqrt(mean((x - m)^2) + epsilon) * scale
//     y = u * scale + shift                      y = x * g + (shift - m * g)
//
//   after:  y = Normalize{centres, epsilon}(x, scale, shift)
//
// The scale and the shift may be missing. On the left, u is recognised first, and then takes them in one at a time.
// Each step has several forms: a square may be a product or a power, a mean may be a sum times 1 / n, and the
// division may be a product with a reciprocal. A reduction may drop its axis, for a later reshape to put back.
#include <cmath>

#include "graph/passes/patterns.h"
#include "graph/passes/recognize.h"
#include "graph/passes/shapes.h"

namespace trefoil::graph {
namespace {

// x, or x - mean(x).
struct Deviations {
  bool operator==(const Deviations& other) const { return x == other.x && is_centred == other.is_centred; }

  ValueId x = kNoValue;
  bool is_centred = false;
};

// sqrt(mean(deviations^2) + epsilon)
struct Spread {
  Deviations of;
  float epsilon = 0;

  Operation normalization() const { return Operation(ops::Normalize{of.is_centred, epsilon}); }
};

// It may name other axes too, if their extents are 1.
template <class Reduction>
bool reduces_last_axis(const Reduction* op, const SymbolicShape& input) {
  bool has_last = false;
  for (int i = 0; op != nullptr && i < op->axes.rank(); ++i) {
    const int axis = ops::wrap_axis(op->axes[i], input.rank());
    if (axis == input.rank() - 1) {
      has_last = true;
    } else if (input[axis] != 1) {
      return false;
    }
  }
  return has_last;
}

// A reshape keeps the order of the rows' statistics, so only their shape at the end matters.
ValueId unshaped(Matcher& match, ValueId id) {
  const bool is_reshaped = match.made_by<op::Reshape>(id) != nullptr || match.made_by<op::ExpandDims>(id) != nullptr;
  return is_reshaped ? match.producer(id)->inputs[0] : id;
}

// Matcher::line_of, which also looks through a reshape among the steps.
Line unshaped_line(Matcher& match, ValueId id) {
  const Line outer = match.line_of(id);
  const Line inner = match.line_of(unshaped(match, outer.base));
  return {inner.base, outer.scale * inner.scale, outer.offset + outer.scale * inner.offset};
}

// Whether broadcasting gives each row of x its own element of `id`.
bool has_one_per_row(Matcher& match, ValueId id, ValueId x) {
  SymbolicShape shape = match.constants.dims(id);
  SymbolicShape column = match.constants.dims(x);
  if (column.empty()) return false;
  column.back() = 1;
  while (shape.rank() < column.rank()) shape.insert(shape.begin(), 1);
  return shape == column;
}

// The value of which `base * scale` is the mean over the last axis, or else kNoValue.
ValueId averaged(Matcher& match, ValueId base, double scale) {
  const Node* node = match.producer(base);
  if (node == nullptr || node->inputs.empty()) return kNoValue;
  const SymbolicShape input = match.constants.dims(node->inputs[0]);
  if (reduces_last_axis(match.made_by<op::ReduceMean>(base), input)) return scale == 1 ? node->inputs[0] : kNoValue;
  if (!reduces_last_axis(match.made_by<ops::ReduceSum>(base), input)) return kNoValue;
  const Dim terms = input.back();
  return terms.is_fixed() && match.is_close(scale * static_cast<double>(terms.example()), 1, base) ? node->inputs[0]
                                                                                                   : kNoValue;
}

bool is_mean_in_any_shape(Matcher& match, ValueId id, ValueId x, double sign) {
  const Line line = unshaped_line(match, id);
  return line.offset == 0 && averaged(match, line.base, sign * line.scale) == x;
}

bool is_mean_of(Matcher& match, ValueId id, ValueId x) {
  return is_mean_in_any_shape(match, id, x, 1) && has_one_per_row(match, id, x);
}

Deviations deviations_of(Matcher& match, ValueId id) {
  const Node* difference = match.made_by(Formula::Subtract, id);
  if (difference == nullptr || !is_mean_of(match, difference->inputs[1], difference->inputs[0])) return {id, false};
  return {difference->inputs[0], true};
}

// What `id` is the square of.
std::optional<Deviations> squared(Matcher& match, ValueId id) {
  const Node* node = match.producer(id);
  const std::optional<Formula> formula = node != nullptr ? formula_of(*node) : std::nullopt;
  if (formula == Formula::SquaredDifference && is_mean_of(match, node->inputs[1], node->inputs[0])) {
    return Deviations{node->inputs[0], true};
  }
  const bool is_square = (formula == Formula::Multiply && node->inputs[0] == node->inputs[1]) ||
                         (formula == Formula::Power && match.number(node->inputs[1]) == 2.0);
  return is_square ? std::optional(deviations_of(match, node->inputs[0])) : std::nullopt;
}

// From the value under the root.
std::optional<Spread> spread_from_square(Matcher& match, ValueId id) {
  const Line line = unshaped_line(match, id);
  const std::optional<Deviations> of = squared(match, averaged(match, line.base, line.scale));
  const auto epsilon = static_cast<float>(line.offset);
  return of && epsilon >= 0 && std::isfinite(epsilon) ? std::optional(Spread{*of, epsilon}) : std::nullopt;
}

std::optional<Spread> spread_of(Matcher& match, ValueId id) {
  const Node* root = match.made_by(Formula::Sqrt, unshaped(match, id));
  return root != nullptr ? spread_from_square(match, root->inputs[0]) : std::nullopt;
}

// The spread that `id` is the reciprocal of.
std::optional<Spread> inverted_spread(Matcher& match, ValueId id) {
  const Node* node = match.producer(unshaped(match, id));
  const std::optional<Formula> formula = node != nullptr ? formula_of(*node) : std::nullopt;
  if (formula == Formula::Divide && match.number(node->inputs[0]) == 1.0) return spread_of(match, node->inputs[1]);
  if (formula == Formula::Rsqrt || (formula == Formula::Power && match.number(node->inputs[1]) == -0.5)) {
    return spread_from_square(match, node->inputs[0]);
  }
  return std::nullopt;
}

// The other operand of the sum or product that writes `id`, if one of them passes the test. Else kNoValue.
template <class Test>
ValueId beside(Matcher& match, Formula formula, ValueId id, Test test) {
  const Node* node = match.made_by(formula, id);
  if (node == nullptr) return kNoValue;
  return test(node->inputs[0]) ? node->inputs[1] : test(node->inputs[1]) ? node->inputs[0] : kNoValue;
}

// A scale or a shift as Normalize takes it.
ValueId as_vector(Matcher& match, ValueId constant) {
  return constant != kNoValue ? match.constants.reshape(constant, {product(match.constants.shape(constant))})
                              : kNoValue;
}

// d / spread(d)
void recognize_quotient(Matcher& match, Node& node) {
  const std::optional<Formula> formula = formula_of(node);
  if (formula != Formula::Divide && formula != Formula::Multiply) return;
  for (const std::size_t side : {0, 1}) {
    if (side == 1 && formula == Formula::Divide) break;
    const ValueId other = node.inputs[1 - side];
    const std::optional<Spread> spread = (formula == Formula::Divide ? spread_of : inverted_spread)(match, other);
    if (spread && spread->of == deviations_of(match, node.inputs[side]) &&
        has_one_per_row(match, other, spread->of.x)) {
      return match.replace(node, spread->normalization(), {spread->of.x, kNoValue, kNoValue});
    }
  }
}

// Normalize(x) * scale, and Normalize(x, scale) + shift
void take_in_scale_or_shift(Matcher& match, Node& node) {
  const std::optional<ConstantStep> step = match.constant_step(&node);
  if (!step || (step->formula != Formula::Multiply && step->formula != Formula::Add)) return;
  const Node* norm = match.flow.private_producer(step->input);
  if (norm == nullptr || norm->operation.as<ops::Normalize>() == nullptr ||
      !is_constant_per_channel(match.graph(), step->constant, step->input)) {
    return;
  }
  std::vector<ValueId> inputs = norm->inputs;
  ValueId& place = inputs[step->formula == Formula::Multiply ? 1 : 2];
  if (place != kNoValue || inputs[2] != kNoValue) return;
  place = as_vector(match, step->constant);
  match.replace(node, norm->operation, inputs);
}

// The g of the opening comment.
struct Gain {
  Spread spread;
  ValueId scale = kNoValue;
};

std::optional<Gain> gain_of(Matcher& match, ValueId id, const Deviations& of) {
  const ValueId x = of.x;
  const auto is_scale = [&](ValueId operand) { return is_constant_per_channel(match.graph(), operand, x); };
  const ValueId unscaled = beside(match, Formula::Multiply, id, is_scale);
  const ValueId inverse = unscaled != kNoValue ? unscaled : id;
  const std::optional<Spread> spread = inverted_spread(match, inverse);
  if (!spread || !(spread->of == of) || !has_one_per_row(match, inverse, x)) return std::nullopt;
  if (unscaled == kNoValue) return Gain{*spread};
  return Gain{*spread, beside(match, Formula::Multiply, id, [&](ValueId operand) { return operand == unscaled; })};
}

// If `id` is shift - mean(x) * gain: that shift, which is kNoValue where there is none.
std::optional<ValueId> shift_of(Matcher& match, ValueId id, ValueId x, ValueId gain) {
  // With no scale and no shift, these steps are on one number for each row, and may have any shape until their end.
  const bool is_by_row = has_one_per_row(match, id, x);
  if (is_by_row) id = unshaped(match, id);
  const auto is_gain = [&](ValueId operand) {
    return operand == gain || (is_by_row && operand == unshaped(match, gain));
  };
  const auto is_scaled_mean = [&](ValueId term, double sign) {
    const Line line = match.line_of(term);
    const ValueId mean = beside(match, Formula::Multiply, line.base, is_gain);
    return line.offset == 0 && is_mean_in_any_shape(match, mean, x, sign * line.scale) &&
           (is_by_row || has_one_per_row(match, mean, x));
  };
  if (is_scaled_mean(id, -1)) return kNoValue;
  const Node* difference = match.made_by(Formula::Subtract, id);
  const ValueId shift = difference != nullptr && is_scaled_mean(difference->inputs[1], 1)
                            ? difference->inputs[0]
                            : beside(match, Formula::Add, id, [&](ValueId term) { return is_scaled_mean(term, -1); });
  if (match.number(shift) == 0.0) return kNoValue;
  return shift != kNoValue && !is_by_row && is_constant_per_channel(match.graph(), shift, x) ? std::optional(shift)
                                                                                             : std::nullopt;
}

// x * g + (shift - mean(x) * g)
void recognize_distributed(Matcher& match, Node& node) {
  if (formula_of(node) != Formula::Add) return;
  for (const std::size_t term : {0, 1}) {
    const Node* scaled = match.made_by(Formula::Multiply, node.inputs[term]);
    for (std::size_t side = 0; scaled != nullptr && side < 2; ++side) {
      const ValueId x = scaled->inputs[side];
      const ValueId g = scaled->inputs[1 - side];
      const std::optional<Gain> gain = gain_of(match, g, {x, true});
      const std::optional<ValueId> shift = gain ? shift_of(match, node.inputs[1 - term], x, g) : std::nullopt;
      if (!gain || !shift) continue;
      return match.replace(node, gain->spread.normalization(),
                           {x, as_vector(match, gain->scale), as_vector(match, *shift)});
    }
  }
}

// d * g, as Keras 3 writes it
void recognize_gained(Matcher& match, Node& node) {
  for (std::size_t side = 0; side < 2 && formula_of(node) == Formula::Multiply; ++side) {
    const Deviations of = deviations_of(match, node.inputs[side]);
    if (const std::optional<Gain> gain = gain_of(match, node.inputs[1 - side], of)) {
      match.replace(node, gain->spread.normalization(), {of.x, as_vector(match, gain->scale), kNoValue});
    }
  }
}

void recognize_norm(Matcher& match, Node& node) {
  recognize_quotient(match, node);
  recognize_distributed(match, node);
  recognize_gained(match, node);
  take_in_scale_or_shift(match, node);
}

}  // namespace

Status recognize_norms(Graph& graph, const std::vector<bool>& spared) {
  return rewrite_float_nodes(graph, recognize_norm, spared);
}

}  // namespace trefoil::graph

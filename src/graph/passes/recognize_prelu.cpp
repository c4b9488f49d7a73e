// Recognises PReLU, as the sum of its two halves.
//
//   before:  y = relu(x) + slopes * min(x, 0)        or  relu(x) - slopes * relu(-x), as Keras has it
//
//   after:   y = PRelu(x, slopes)
#include <cmath>

#include "graph/passes/patterns.h"
#include "graph/passes/recognize.h"

namespace trefoil::graph {
namespace {

// The x of which `id` is the maximum or minimum with 0, or else kNoValue.
ValueId input_of_half(Matcher& match, ValueId id, Formula extremum) {
  if (const auto* clamp = match.made_by<Activation>(id); clamp != nullptr && clamp->kind == Activation::Kind::Clamp) {
    const bool is_relu = clamp->lower == 0 && std::isinf(clamp->upper);
    const bool is_mirror_image = clamp->upper == 0 && std::isinf(clamp->lower);
    return (extremum == Formula::Maximum ? is_relu : is_mirror_image) ? match.producer(id)->inputs[0] : kNoValue;
  }
  const Node* node = match.made_by(extremum, id);
  if (node == nullptr) return kNoValue;
  if (match.number(node->inputs[0]) == 0.0) return node->inputs[1];
  return match.number(node->inputs[1]) == 0.0 ? node->inputs[0] : kNoValue;
}

void recognize_halves(Matcher& match, Node& node) {
  const std::optional<Formula> formula = formula_of(node);
  if (formula != Formula::Add && formula != Formula::Subtract) return;
  for (const std::size_t side : {0, 1}) {
    const ValueId x = input_of_half(match, node.inputs[side], Formula::Maximum);
    const std::optional<ConstantStep> step = match.constant_step(match.producer(node.inputs[1 - side]));
    if (x == kNoValue || !step || step->formula != Formula::Multiply || (side == 1 && formula != Formula::Add))
      continue;
    const Line half = match.line_of(step->input);
    const Line mirrored = match.line_of(input_of_half(match, half.base, Formula::Maximum));
    const bool is_mirrored = mirrored.base == x && mirrored.scale == -1 && mirrored.offset == 0;
    if (half.offset != 0 || (!is_mirrored && input_of_half(match, half.base, Formula::Minimum) != x)) continue;
    const double factor = half.scale * (is_mirrored ? -1 : 1) * (formula == Formula::Add ? 1 : -1);
    const ValueId slopes = match.constants.times(step->constant, match.constants.scalar(factor, x));
    return match.replace(node, Operation(op::PRelu{}), {x, slopes});
  }
}

}  // namespace

Status recognize_prelu(Graph& graph, const std::vector<bool>& spared) {
  return rewrite_float_nodes(graph, recognize_halves, spared);
}

}  // namespace trefoil::graph

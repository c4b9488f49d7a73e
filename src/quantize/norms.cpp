#include "quantize/norms.h"

#include "graph/passes/patterns.h"

namespace trefoil::quantization {
namespace {

using graph::Matcher;

/// The steps from a norm's input to its root.
struct Statistics {
  ValueId input = kNoValue;  ///< if there is no such norm
  std::vector<ValueId> steps{};
};

bool is_root(Matcher& match, const graph::Node& node) {
  const std::optional<Formula> formula = graph::formula_of(node);
  if (formula == Formula::Power) return std::abs(match.number(node.inputs[1]).value_or(0)) == 0.5;
  return formula == Formula::Sqrt || formula == Formula::Rsqrt;
}

// What `id` is a mean or a sum of, but for steps by single numbers such as epsilon. Else kNoValue.
ValueId summed(Matcher& match, ValueId id, std::vector<ValueId>& steps) {
  const ValueId sum = match.line_of(id).base;
  if (match.made_by<op::ReduceMean>(sum) == nullptr && match.made_by<ops::ReduceSum>(sum) == nullptr) return kNoValue;
  while (id != sum) {
    steps.push_back(id);
    const std::vector<ValueId>& operands = match.producer(id)->inputs;
    id = operands[match.constants.is_constant(operands[0]) ? 1 : 0];
  }
  steps.push_back(sum);
  return match.producer(sum)->inputs[0];
}

// What `id` is the square of, or kNoValue.
ValueId base_of_square(Matcher& match, ValueId id) {
  const graph::Node* product = match.made_by(Formula::Multiply, id);
  if (product != nullptr && product->inputs[0] == product->inputs[1]) return product->inputs[0];
  const graph::Node* power = match.made_by(Formula::Power, id);
  return power != nullptr && match.number(power->inputs[1]) == 2.0 ? power->inputs[0] : kNoValue;
}

Statistics statistics_under(Matcher& match, const graph::Node& root) {
  Statistics found{kNoValue, root.outputs};
  const ValueId square = summed(match, root.inputs[0], found.steps);
  found.input = base_of_square(match, square);
  found.steps.push_back(square);
  // The input is centred on its mean, and before that perhaps on its first element.
  while (const graph::Node* difference = match.made_by(Formula::Subtract, found.input)) {
    const ValueId whole = difference->inputs[0];
    const ValueId centre = difference->inputs[1];
    std::vector<ValueId> steps{found.input, centre};
    const bool is_element =
        match.made_by<op::StridedSlice>(centre) != nullptr && match.producer(centre)->inputs[0] == whole;
    if (!is_element && summed(match, centre, steps) != whole) break;
    found.steps.insert(found.steps.end(), steps.begin(), steps.end());
    found.input = whole;
  }
  return found;
}

// The input of the norm that a node carries on: it is arithmetic on nothing but that, its steps and constants.
ValueId norm_continued_by(const graph::Graph& graph, const graph::Node& node, const std::vector<ValueId>& norm_inputs) {
  // A group norm is reshaped before its scale.
  if (node.operation.as<op::Reshape>() != nullptr) return norm_inputs[node.inputs[0]];
  if (!node.operation.has(ops::kArithmetic) && graph::formula_of(node) != Formula::Divide) return kNoValue;
  for (const std::size_t side : {0, 1}) {
    const ValueId input = norm_inputs[node.inputs[side]];
    const ValueId other = node.inputs[1 - side];
    if (input != kNoValue && (graph.values[other].contents || other == input || norm_inputs[other] == input)) {
      return input;
    }
  }
  return kNoValue;
}

}  // namespace

Status keep_norms_in_float(graph::Graph& graph, std::vector<Observation>& seen, Precisions& precisions) {
  Matcher match(graph);
  // By value, the input of the norm that it is a step of.
  std::vector<ValueId> norm_inputs(graph.values.size(), kNoValue);
  for (const graph::Node& node : graph.nodes) {
    const Statistics statistics = is_root(match, node) ? statistics_under(match, node) : Statistics{};
    if (statistics.input == kNoValue) continue;
    for (const ValueId id : statistics.steps) norm_inputs[id] = statistics.input;
  }
  for (const graph::Node& node : graph.nodes) {
    const ValueId result = node.outputs[0];
    if (norm_inputs[result] == kNoValue) norm_inputs[result] = norm_continued_by(graph, node, norm_inputs);
    if (norm_inputs[result] == kNoValue) continue;
    precisions[result] = Precision::Float;
    seen[result].is_in_norm = true;
  }
  return match.constants.status();
}

}  // namespace trefoil::quantization

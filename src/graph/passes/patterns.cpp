#include "graph/passes/patterns.h"

#include <cmath>

#include "core/types.h"
#include "graph/passes/shapes.h"

namespace trefoil::graph {
namespace {

std::optional<Formula> unless_clamped(Formula formula, const Activation& clamp) {
  return clamp.lower == Activation{}.lower && clamp.upper == Activation{}.upper ? std::optional(formula) : std::nullopt;
}

}  // namespace

std::optional<Formula> formula_of(const Node& node) {
  const Operation& operation = node.operation;
  if (const auto* op = operation.as<op::Add>()) return unless_clamped(Formula::Add, op->activation);
  if (const auto* op = operation.as<op::Subtract>()) return unless_clamped(Formula::Subtract, op->activation);
  if (const auto* op = operation.as<op::Multiply>()) return unless_clamped(Formula::Multiply, op->activation);
  const auto* evaluate = operation.as<ops::Evaluate>();
  return evaluate != nullptr ? std::optional(evaluate->formula) : std::nullopt;
}

const Node* Matcher::made_by(Formula formula, ValueId id) const {
  const Node* node = producer(id);
  return node != nullptr && formula_of(*node) == formula ? node : nullptr;
}

std::optional<ConstantStep> Matcher::constant_step(const Node* node) {
  const std::optional<Formula> formula = node != nullptr ? formula_of(*node) : std::nullopt;
  if (!formula || *formula < Formula::Add || *formula > Formula::Divide ||
      !is_float(constants.type(node->outputs[0]))) {
    return std::nullopt;
  }
  ConstantStep step{*formula, node->inputs[0], node->inputs[1]};
  const bool commutes = formula == Formula::Add || formula == Formula::Multiply;
  if (commutes && constants.is_constant(step.input)) std::swap(step.input, step.constant);
  if (!constants.is_constant(step.constant) || !have_same_shape(graph(), step.input, node->outputs[0])) {
    return std::nullopt;
  }
  return step;
}

std::optional<double> Matcher::number(ValueId id) {
  if (!constants.is_constant(id) || product(constants.shape(id)) != 1) return std::nullopt;
  const std::vector<double> numbers = constants.values(id, "a constant");
  return numbers.empty() ? std::nullopt : std::optional(numbers[0]);
}

Line Matcher::line_of(ValueId id) {
  constexpr int kMaxSteps = 4;
  Line line{id};
  for (int i = 0; i < kMaxSteps; ++i) {
    const std::optional<ConstantStep> step = constant_step(producer(line.base));
    const std::optional<double> operand = step ? number(step->constant) : std::nullopt;
    if (!step || !operand) break;
    if (step->formula == Formula::Add) line.offset += line.scale * *operand;
    if (step->formula == Formula::Subtract) line.offset -= line.scale * *operand;
    if (step->formula == Formula::Multiply) line.scale *= *operand;
    if (step->formula == Formula::Divide) line.scale /= *operand;
    line.base = step->input;
  }
  return line;
}

bool Matcher::is_close(double got, double wanted, ValueId like) const {
  return std::abs(got - wanted) <= (constants.type(like) == DataType::F32 ? 1e-6 : 1e-3) * wanted;
}

void Matcher::replace(Node& node, Operation operation, std::vector<ValueId> inputs) {
  if (!constants.ok() || !have_same_shape(graph(), inputs[0], node.outputs[0])) return;
  node.operation = std::move(operation);
  node.inputs = std::move(inputs);
}

Status rewrite_float_nodes(Graph& graph, void (*rewrite)(Matcher& match, Node& node), const std::vector<bool>& spared) {
  graph.must_fold = true;
  remove_unused(graph);
  Matcher match(graph);
  for (Node& node : graph.nodes) {
    if (node.outputs.size() != 1 || (!spared.empty() && spared[node.outputs[0]])) continue;
    if (is_float(graph.values[node.outputs[0]].info.data_type())) rewrite(match, node);
  }
  remove_unused(graph);
  return match.constants.status();
}

}  // namespace trefoil::graph

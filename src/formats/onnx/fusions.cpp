#include "formats/onnx/fusions.h"

#include <cmath>

#include "core/error.h"
#include "core/types.h"
#include "formats/onnx/node.h"
#include "graph/dataflow.h"
#include "graph/passes/float_range.h"
#include "ops/checks.h"

namespace trefoil::onnx {
namespace {

using graph::Node;
using graph::Operation;

// No activation has been fused into these yet.
std::optional<Formula> formula_of(const Node& node) {
  if (node.operation.as<op::Add>() != nullptr) return Formula::Add;
  if (node.operation.as<op::Subtract>() != nullptr) return Formula::Subtract;
  if (node.operation.as<op::Multiply>() != nullptr) return Formula::Multiply;
  const auto* evaluate = node.operation.as<ops::Evaluate>();
  return evaluate != nullptr ? std::optional(evaluate->formula) : std::nullopt;
}

// A node that adds, subtracts, multiplies by or divides by a constant.
struct ConstantStep {
  Formula formula;
  ValueId input;
  ValueId constant;
};

// base * scale + offset
struct Line {
  ValueId base;
  double scale = 1;
  double offset = 0;
};

class Fuser {
 public:
  explicit Fuser(graph::Graph& graph) : flow_(graph), b_(graph, "") {}

  const Status& status() const { return b_.status(); }

  // x * gate(x), with numbers multiplied in anywhere.
  void fuse_gate(Node& node) {
    const Line whole = line_of(node.outputs[0]);
    const Node* product = flow_.producer(whole.base);
    if (!is_float(b_.type(node.outputs[0])) || whole.offset != 0 || product == nullptr ||
        formula_of(*product) != Formula::Multiply) {
      return;
    }
    for (const std::size_t side : {0, 1}) {
      const Line x = line_of(product->inputs[side]);
      const Line outer = line_of(product->inputs[1 - side]);
      const Node* gate = flow_.producer(outer.base);
      if (gate == nullptr || x.offset != 0) continue;
      const Line inner = line_of(gate->inputs[0]);
      if (inner.base != x.base) continue;
      const double factor = whole.scale * x.scale * outer.scale;
      const auto is = [&](double got, double wanted) { return std::abs(got - wanted) <= tolerance(x.base) * wanted; };
      const Activation* clamp = gate->operation.as<Activation>();
      if (clamp != nullptr && clamp->kind == Activation::Kind::Clamp && clamp->lower == 0 && outer.offset == 0 &&
          is(factor * clamp->upper, 1) && is(factor * inner.scale, 1.0 / 6) && is(factor * inner.offset, 0.5)) {
        return replace(node, Operation(Activation::hard_swish()), {x.base});
      }
      if (formula_of(*gate) == Formula::Erf && outer.offset == outer.scale && is(factor, 0.5) && inner.offset == 0 &&
          is(inner.scale, std::sqrt(0.5))) {
        return replace(node, Operation(ops::Evaluate{Formula::Gelu}), {x.base});
      }
    }
  }

  // relu(x) + slopes * min(x, 0), where the second term may also be written with relu(-x).
  void fuse_prelu(Node& node) {
    const std::optional<Formula> formula = formula_of(node);
    if ((formula != Formula::Add && formula != Formula::Subtract) || !is_float(b_.type(node.outputs[0]))) return;
    for (const std::size_t side : {0, 1}) {
      const ValueId x = input_of_half(node.inputs[side], Formula::Maximum);
      const std::optional<ConstantStep> step = constant_step(flow_.producer(node.inputs[1 - side]));
      if (x == kNoValue || !step || step->formula != Formula::Multiply || (side == 1 && formula != Formula::Add)) {
        continue;
      }
      const Line half = line_of(step->input);
      const Line mirrored = line_of(input_of_half(half.base, Formula::Maximum));
      const bool is_mirrored = mirrored.base == x && mirrored.scale == -1 && mirrored.offset == 0;
      if (half.offset != 0 || (!is_mirrored && input_of_half(half.base, Formula::Minimum) != x)) continue;
      const double factor = half.scale * (is_mirrored ? -1 : 1) * (formula == Formula::Add ? 1 : -1);
      return replace(node, Operation(op::PRelu{}), {x, b_.times(step->constant, b_.scalar(factor, x))});
    }
  }

  // A constant for each channel, after a layer with constant weights.
  void fuse_into_weights(Node& node) {
    const std::optional<ConstantStep> step = constant_step(&node);
    Node* layer = step ? flow_.private_producer(step->input) : nullptr;
    if (!step || layer == nullptr || b_.graph().budget.is_folding_overdrawn()) return;
    const Operation& operation = layer->operation;
    const bool is_depthwise = operation.as<op::DepthwiseConvolution>() != nullptr;
    if (!is_depthwise && operation.as<op::Convolution>() == nullptr && operation.as<op::Deconvolution>() == nullptr &&
        operation.as<op::FullyConnected>() == nullptr) {
      return;
    }
    ValueId& weights = layer->inputs[1];
    ValueId& bias = layer->inputs[2];
    const std::int32_t count = product(b_.shape(step->constant));
    if (!b_.is_constant(weights) || (bias != kNoValue && !b_.is_constant(bias)) ||
        count != ops::last_extent(b_.shape(step->constant)) || !is_finite(step->constant, step->formula)) {
      return;
    }
    const ValueId numbers = b_.reshape(step->constant, {count});
    const std::vector<ValueId> unfused = layer->inputs;
    const Shape channels{ops::last_extent(b_.shape(step->input))};
    if (step->formula == Formula::Multiply || step->formula == Formula::Divide) {
      Shape by_output = filled(b_.rank(weights), 1);
      by_output[is_depthwise ? 3 : 0] = count;
      weights = b_.apply(step->formula, {weights, b_.reshape(numbers, by_output)});
    } else if (bias == kNoValue && step->formula == Formula::Add) {
      // A zero made here would count as depending on shapes, and each resize would pack the weights again.
      bias = b_.broadcast(numbers, channels);
      return flow_.take_over_output(*layer, node);
    } else if (bias == kNoValue) {
      bias = b_.broadcast(b_.scalar(0, weights), channels);
    }
    if (bias != kNoValue) bias = b_.apply(step->formula, {b_.reshape(bias, channels), numbers});
    // Where halves cannot hold the new constants, both steps stay, and what passes between them is a float.
    if ((weights != unfused[1] && !is_representable(weights)) || (bias != kNoValue && !is_representable(bias))) {
      layer->inputs = unfused;
      b_.graph().values[step->input].is_exact = true;
      return;
    }
    flow_.take_over_output(*layer, node);
  }

 private:
  bool is_representable(ValueId constant) {
    if (b_.type(constant) != DataType::F16 || !b_.is_constant(constant)) return true;
    const Result<bool> fits = graph::weights_fit_in_half(b_.graph().values[constant]);
    return b_.check(fits.status()) && *fits;
  }

  // Constants such as 1/6 were rounded to the model's type.
  double tolerance(ValueId id) const { return b_.type(id) == DataType::F32 ? 1e-6 : 1e-3; }

  void replace(Node& node, Operation operation, std::vector<ValueId> inputs) {
    if (b_.shape(inputs[0]) != b_.shape(node.outputs[0])) return;
    node.operation = std::move(operation);
    node.inputs = std::move(inputs);
  }

  // An infinite weight would give NaN for an input of 0.
  bool is_finite(ValueId constant, Formula formula) {
    for (const double number : b_.values(constant, "a constant")) {
      if (!std::isfinite(formula == Formula::Divide ? 1 / number : number)) return false;
    }
    return true;
  }

  // Only in floats, and where the constant does not widen the result.
  std::optional<ConstantStep> constant_step(const Node* node) const {
    const std::optional<Formula> formula = node != nullptr ? formula_of(*node) : std::nullopt;
    if (!formula || *formula < Formula::Add || *formula > Formula::Divide || !is_float(b_.type(node->outputs[0]))) {
      return std::nullopt;
    }
    ConstantStep step{*formula, node->inputs[0], node->inputs[1]};
    const bool commutes = formula == Formula::Add || formula == Formula::Multiply;
    if (commutes && b_.is_constant(step.input)) std::swap(step.input, step.constant);
    if (!b_.is_constant(step.constant) || b_.shape(step.input) != b_.shape(node->outputs[0])) return std::nullopt;
    return step;
  }

  std::optional<double> lone_number(ValueId id) {
    if (!b_.is_constant(id) || product(b_.shape(id)) != 1) return std::nullopt;
    const std::vector<double> numbers = b_.values(id, "a constant");
    return numbers.empty() ? std::nullopt : std::optional(numbers[0]);
  }

  // Looks back through a few steps by single numbers.
  Line line_of(ValueId id) {
    constexpr int kMaxSteps = 4;
    Line line{id};
    for (int i = 0; i < kMaxSteps && id != kNoValue; ++i) {
      const std::optional<ConstantStep> step = constant_step(flow_.producer(line.base));
      const std::optional<double> number = step ? lone_number(step->constant) : std::nullopt;
      if (!step || !number) break;
      if (step->formula == Formula::Add) line.offset += line.scale * *number;
      if (step->formula == Formula::Subtract) line.offset -= line.scale * *number;
      if (step->formula == Formula::Multiply) line.scale *= *number;
      if (step->formula == Formula::Divide) line.scale /= *number;
      line.base = step->input;
    }
    return line;
  }

  // The x of which `id` is the maximum or minimum with 0, or else kNoValue.
  ValueId input_of_half(ValueId id, Formula extremum) {
    const Node* node = flow_.producer(id);
    if (node == nullptr) return kNoValue;
    if (const Activation* clamp = node->operation.as<Activation>();
        clamp != nullptr && clamp->kind == Activation::Kind::Clamp) {
      const bool is_relu = clamp->lower == 0 && std::isinf(clamp->upper);
      const bool is_mirror_image = clamp->upper == 0 && std::isinf(clamp->lower);
      return (extremum == Formula::Maximum ? is_relu : is_mirror_image) ? node->inputs[0] : kNoValue;
    }
    if (formula_of(*node) != extremum) return kNoValue;
    if (lone_number(node->inputs[0]) == 0.0) return node->inputs[1];
    return lone_number(node->inputs[1]) == 0.0 ? node->inputs[0] : kNoValue;
  }

  graph::Dataflow flow_;
  decompositions::Builder b_;  ///< only for constants, which add no nodes
};

Status for_each_node(graph::Graph& graph, void (Fuser::*fuse)(Node&)) {
  graph::remove_unused(graph);
  Fuser fuser(graph);
  for (Node& node : graph.nodes) (fuser.*fuse)(node);
  return fuser.status();
}

}  // namespace

Status fuse_layers(graph::Graph& graph) {
  graph.must_fold = true;
  TREFOIL_TRY(for_each_node(graph, &Fuser::fuse_into_weights));
  TREFOIL_TRY(for_each_node(graph, &Fuser::fuse_gate));
  return for_each_node(graph, &Fuser::fuse_prelu);
}

}  // namespace trefoil::onnx

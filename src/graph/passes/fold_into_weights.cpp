// Folds arithmetic with a constant for each channel into the constant weights and bias of the layer before it.
//
//   before:  t = FullyConnected(x, w)             or any convolution
//            u = Multiply(t, scale)               or Divide
//            y = Add(u, shift)                    or Subtract
//
//   after:   y = FullyConnected(x, w * scale, shift)
//
// It comes before clamps are fused into layers.
#include "graph/passes/fold_into_weights.h"

#include <cmath>

#include "core/types.h"
#include "graph/passes/float_range.h"
#include "graph/passes/patterns.h"
#include "ops/checks.h"

namespace trefoil::graph {
namespace {

bool is_representable(decompositions::Builder& b, ValueId constant) {
  if (b.type(constant) != DataType::F16 || !b.is_constant(constant)) return true;
  const Result<bool> fits = weights_fit_in_half(b.graph().values[constant]);
  return b.check(fits.status()) && *fits;
}

// An infinite weight would give NaN for an input of 0.
bool is_finite(decompositions::Builder& b, const ConstantStep& step) {
  for (const double number : b.values(step.constant, "a constant")) {
    if (!std::isfinite(step.formula == Formula::Divide ? 1 / number : number)) return false;
  }
  return true;
}

// Its weights cannot take a factor, but a bias that it lacks is free.
void fold_into_low_bit_layer(Matcher& match, const ConstantStep& step, Node& layer, Node& node) {
  decompositions::Builder& b = match.constants;
  const std::int32_t outputs = b.shape(layer.inputs[1])[0];
  const Shape shape = b.shape(step.constant);
  ValueId& bias = layer.inputs[4];
  if (step.formula != Formula::Add || bias != kNoValue || product(shape) != outputs ||
      ops::last_extent(shape) != outputs)
    return;
  bias = b.reshape(step.constant, {outputs});
  match.flow.take_over_output(layer, node);
}

// Gives the new weights the integers of the old, with new scales.
void rescale_integers(decompositions::Builder& b, ValueId old, const ConstantStep& step, ValueId weights) {
  if (!b.ok() || b.graph().values[old].integers == nullptr) return;
  auto integers = std::make_shared<IntegerWeights>(*b.graph().values[old].integers);
  const std::vector<double> numbers = b.values(step.constant, "a constant");
  for (std::size_t i = 0; i < integers->scales.size() && b.ok(); ++i) {
    const double number = numbers[i % numbers.size()];
    integers->scales[i] *= step.formula == Formula::Divide ? 1 / number : number;
  }
  b.graph().values[weights].integers = integers;
}

void fold_constant_step(Matcher& match, Node& node) {
  decompositions::Builder& b = match.constants;
  const std::optional<ConstantStep> step = match.constant_step(&node);
  Node* layer = step ? match.flow.private_producer(step->input) : nullptr;
  if (!step || layer == nullptr || b.graph().budget.is_folding_overdrawn()) return;
  const Operation& operation = layer->operation;
  if (operation.as<ops::LowBitFullyConnected>() != nullptr) return fold_into_low_bit_layer(match, *step, *layer, node);
  const bool is_depthwise = operation.as<op::DepthwiseConvolution>() != nullptr;
  if (!is_depthwise && operation.as<op::Convolution>() == nullptr && operation.as<op::Deconvolution>() == nullptr &&
      operation.as<op::FullyConnected>() == nullptr) {
    return;
  }
  ValueId& weights = layer->inputs[1];
  ValueId& bias = layer->inputs[2];
  const std::int32_t count = product(b.shape(step->constant));
  if (!b.is_constant(weights) || (bias != kNoValue && !b.is_constant(bias)) ||
      count != ops::last_extent(b.shape(step->constant)) || !is_finite(b, *step)) {
    return;
  }
  const ValueId numbers = b.reshape(step->constant, {count});
  const std::vector<ValueId> unfolded = layer->inputs;
  const Shape channels{b.shape(weights)[is_depthwise ? 3 : 0]};
  if (step->formula == Formula::Multiply || step->formula == Formula::Divide) {
    Shape by_output;
    for (int axis = 0; axis < b.rank(weights); ++axis) by_output.push_back(axis == (is_depthwise ? 3 : 0) ? count : 1);
    weights = b.apply(step->formula, {weights, b.reshape(numbers, by_output)});
    rescale_integers(b, unfolded[1], *step, weights);
  } else if (bias == kNoValue && step->formula == Formula::Add) {
    bias = b.broadcast(numbers, channels);
    return match.flow.take_over_output(*layer, node);
  } else if (bias == kNoValue) {
    bias = b.broadcast(b.scalar(0, weights), channels);
  }
  if (bias != kNoValue) bias = b.apply(step->formula, {b.reshape(bias, channels), numbers});
  // Where halves cannot hold the new constants, both steps stay, and what passes between them is a float.
  if ((weights != unfolded[1] && !is_representable(b, weights)) || (bias != kNoValue && !is_representable(b, bias))) {
    layer->inputs = unfolded;
    b.graph().values[step->input].is_exact = true;
    return;
  }
  match.flow.take_over_output(*layer, node);
}

}  // namespace

Status fold_into_weights(Graph& graph) { return rewrite_float_nodes(graph, fold_constant_step); }

}  // namespace trefoil::graph

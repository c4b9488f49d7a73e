// Recognises the activations that multiply x by a function of x, its gate.
//
//   before:                                                         after:
//   x * clamp(x + 3, 0, 6) / 6                                      HardSwish(x)
//   x * logistic(x)                                                 Swish(x), which PyTorch calls SiLU
//   x * (1 + erf(x / sqrt(2))) / 2                                  Gelu(x)
//   x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2         GeluByTanh(x)
//
// Exporters differ in where they multiply by the numbers, and in how they bracket the cubic. So the pass compares
// coefficients, not nodes.
#include <array>
#include <cmath>

#include "graph/passes/patterns.h"
#include "graph/passes/recognize.h"

namespace trefoil::graph {
namespace {

// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

std::optional<Cubic> cubic_product(const Cubic& a, const Cubic& b) {
  Cubic result{};
  for (std::size_t i = 0; i < a.size(); ++i) {
    for (std::size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= result.size()) return std::nullopt;
      result[i + j] += a[i] * b[j];
    }
  }
  return result;
}

// `id` as a polynomial in x, if a few levels of sums and products make it one.
std::optional<Cubic> cubic_of(Matcher& match, ValueId id, ValueId x, int levels = 6) {
  if (id == x) return Cubic{0, 1, 0, 0};
  if (const std::optional<double> number = match.number(id)) return Cubic{*number, 0, 0, 0};
  const Node* node = match.producer(id);
  const std::optional<Formula> formula = node != nullptr && levels > 0 ? formula_of(*node) : std::nullopt;
  if (formula == Formula::Power && node->inputs[0] == x && match.number(node->inputs[1]) == 3.0)
    return Cubic{0, 0, 0, 1};
  if (formula != Formula::Add && formula != Formula::Multiply) return std::nullopt;
  std::optional<Cubic> a = cubic_of(match, node->inputs[0], x, levels - 1);
  const std::optional<Cubic> b = cubic_of(match, node->inputs[1], x, levels - 1);
  if (!a || !b) return std::nullopt;
  if (formula == Formula::Multiply) return cubic_product(*a, *b);
  for (std::size_t i = 0; i < a->size(); ++i) (*a)[i] += (*b)[i];
  return a;
}

// The layer that is factor * x * (gate(...) + lift), if there is one.
std::optional<Operation> gated_layer(Matcher& match, ValueId x, double factor, const Node& gate, double lift) {
  const auto is = [&](double got, double wanted) { return match.is_close(got, wanted, x); };
  const Activation* activation = gate.operation.as<Activation>();
  const auto is_kind = [&](Activation::Kind kind) { return activation != nullptr && activation->kind == kind; };

  if (is_kind(Activation::Kind::Tanh) && lift == 1 && is(factor, 0.5)) {
    constexpr double kRootOfTwoOverPi = 0.7978845608028654;
    const Cubic inner = cubic_of(match, gate.inputs[0], x).value_or(Cubic{});
    if (inner[0] == 0 && is(inner[1], kRootOfTwoOverPi) && inner[2] == 0 && is(inner[3], 0.044715 * kRootOfTwoOverPi)) {
      return Operation(ops::Evaluate{Formula::GeluByTanh});
    }
  }
  const Line inner = match.line_of(gate.inputs[0]);
  if (inner.base != x) return std::nullopt;
  if (is_kind(Activation::Kind::Clamp) && activation->lower == 0 && lift == 0 && is(factor * activation->upper, 1) &&
      is(factor * inner.scale, 1.0 / 6) && is(factor * inner.offset, 0.5)) {
    return Operation(Activation::hard_swish());
  }
  if (is_kind(Activation::Kind::Logistic) && lift == 0 && factor == 1 && inner.is_identity()) {
    return Operation(Activation{Activation::Kind::Swish});
  }
  if (formula_of(gate) == Formula::Erf && lift == 1 && is(factor, 0.5) && inner.offset == 0 &&
      is(inner.scale, std::sqrt(0.5))) {
    return Operation(ops::Evaluate{Formula::Gelu});
  }
  return std::nullopt;
}

void recognize_gate(Matcher& match, Node& node) {
  const Line whole = match.line_of(node.outputs[0]);
  const Node* product = match.made_by(Formula::Multiply, whole.base);
  if (whole.offset != 0 || product == nullptr) return;
  for (const std::size_t side : {0, 1}) {
    const Line x = match.line_of(product->inputs[side]);
    const Line outer = match.line_of(product->inputs[1 - side]);
    const Node* gate = match.producer(outer.base);
    if (gate == nullptr || gate->inputs.size() != 1 || x.offset != 0 || outer.scale == 0) continue;
    if (const std::optional<Operation> layer =
            gated_layer(match, x.base, whole.scale * x.scale * outer.scale, *gate, outer.offset / outer.scale)) {
      return match.replace(node, *layer, {x.base});
    }
  }
}

}  // namespace

Status recognize_gates(Graph& graph, const std::vector<bool>& spared) {
  return rewrite_float_nodes(graph, recognize_gate, spared);
}

}  // namespace trefoil::graph

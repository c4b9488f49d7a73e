#include "quantize/masks.h"

#include <algorithm>
#include <optional>

#include "core/types.h"
#include "ops/checks.h"
#include "ops/general.h"

namespace trefoil::quantization {
namespace {

/// A value may saturate at these without changing any result.
struct Bounds {
  double lower = -HUGE_VAL;
  double upper = HUGE_VAL;
  bool wants_floats = false;  ///< A large factor follows, which would magnify any rounding.
};

Bounds bounds_of_logits(const op::Softmax& softmax, const Shape& shape, const Observation& logits,
                        Precision precision) {
  // All of a row's logits that are this far below its peak add up to less than a quarter of a result's step.
  const double steps = precision == Precision::Int8 ? 0x1p8 : 0x1p15;
  const double margin = std::log(4 * steps * ops::last_extent(shape)) / softmax.beta;
  const double lower = std::min<double>(logits.least_peak - margin, 0);
  // Ordinary logits keep their whole range.
  const bool is_masked = std::isfinite(logits.least_peak) && logits.least < lower - 2 * (logits.whole.max - lower);
  return is_masked ? Bounds{lower} : Bounds{};
}

/// For one input of a node whose result has `bounds`.
Bounds bounds_of_input(const graph::Graph& graph, const graph::Node& node, std::size_t side, const Bounds& bounds,
                       const std::vector<Observation>& seen) {
  const graph::Operation& operation = node.operation;
  const auto* evaluate = operation.as<ops::Evaluate>();
  if (operation.has(ops::kMoves) ||
      (evaluate != nullptr && (evaluate->formula == Formula::Select || is_extremum(evaluate->formula)))) {
    return bounds;
  }
  if (!operation.has(ops::kArithmetic)) return {};
  if (bounds.wants_floats) return bounds;
  const Observation& other = seen[node.inputs[1 - side]];
  const Range& range = other.whole;
  if (operation.as<op::Add>() != nullptr) return {bounds.lower - range.max, bounds.upper - range.min};
  if (operation.as<op::Subtract>() != nullptr) {
    return side == 0 ? Bounds{bounds.lower + range.min, bounds.upper + range.max}
                     : Bounds{range.min - bounds.upper, range.max - bounds.lower};
  }
  const double factor = other.least;
  if (!graph.values[node.inputs[1 - side]].contents || other.most != factor || factor == 0) return {};
  return factor > 0 ? Bounds{bounds.lower / factor, bounds.upper / factor}
                    : Bounds{bounds.upper / factor, bounds.lower / factor};
}

/// Says whether the value reaches beyond its bounds.
bool saturate_at(const Bounds& bounds, Observation& value) {
  const bool is_below = value.least < bounds.lower;
  const bool is_above = value.most > bounds.upper;
  if (!is_below && !is_above) return false;
  if (is_below) value.whole.min = static_cast<float>(std::min(bounds.lower, 0.0));
  if (is_above) value.whole.max = static_cast<float>(std::max(bounds.upper, 0.0));
  // To cut off any more would let the hidden positions through.
  value.clipped = value.whole;
  return value.saturates = true;
}

// Whether the node puts a mask on an activation that would then be left with a few steps.
bool applies_mask(const graph::Graph& graph, const graph::Node& node, const std::vector<Observation>& seen) {
  constexpr float kLeastRatio = 64;
  const auto* evaluate = node.operation.as<ops::Evaluate>();
  if (!adds_or_subtracts(node.operation) && (evaluate == nullptr || evaluate->formula != Formula::Select)) {
    return false;
  }
  const Observation& result = seen[node.outputs[0]];
  // Unlike a large activation, a mask reaches far to one side only.
  const auto is_dwarfed = [&](float magnitude) { return kLeastRatio * magnitude < -result.least; };
  return is_dwarfed(result.whole.max) && std::any_of(node.inputs.begin(), node.inputs.end(), [&](ValueId id) {
           const graph::Value& input = graph.values[id];
           return !input.contents && is_float(input.info.data_type()) && is_dwarfed(seen[id].whole.magnitude());
         });
}

}  // namespace

void saturate_masks(const graph::Graph& graph, std::vector<Observation>& seen, Precisions& precisions) {
  constexpr float kLargeFactor = 16;
  // By value, what all its readers so far allow.
  std::vector<std::optional<Bounds>> allowed(graph.values.size());
  for (const ValueId id : graph.outputs) allowed[id] = Bounds{};
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const ValueId result = node->outputs[0];
    Bounds bounds = allowed[result].value_or(Bounds{});
    const bool holds_mask = saturate_at(bounds, seen[result]);
    const auto is_large = [&](ValueId id) {
      return graph.values[id].contents && seen[id].whole.magnitude() > kLargeFactor;
    };
    if (holds_mask && node->operation.as<op::Multiply>() != nullptr &&
        std::any_of(node->inputs.begin(), node->inputs.end(), is_large)) {
      bounds = {-HUGE_VAL, HUGE_VAL, /*wants_floats=*/true};
    }
    if (bounds.wants_floats && role_of(graph, *node, Precision::Int8) != Role::Weighted) {
      precisions[result] = Precision::Float;
      seen[result].makes_mask = true;
    }
    const auto* softmax = node->operation.as<op::Softmax>();
    for (std::size_t side = 0; side < node->inputs.size(); ++side) {
      const ValueId id = node->inputs[side];
      const Bounds own = softmax != nullptr
                             ? bounds_of_logits(*softmax, graph.values[id].info.shape(), seen[id], precisions[result])
                         : holds_mask || bounds.wants_floats ? bounds_of_input(graph, *node, side, bounds, seen)
                                                             : Bounds{};
      const Bounds others = allowed[id].value_or(own);
      allowed[id] = {std::min(own.lower, others.lower), std::max(own.upper, others.upper),
                     own.wants_floats && others.wants_floats};
    }
  }
  // What is left are the inputs and constants.
  for (std::size_t id = 0; id < allowed.size(); ++id) saturate_at(allowed[id].value_or(Bounds{}), seen[id]);
}

void keep_other_masks_in_float(const graph::Graph& graph, std::vector<Observation>& seen, Precisions& precisions) {
  // Swin's mask of -100 is the mildest in common use.
  constexpr float kMildestMask = -64;
  std::vector<bool> is_masked(graph.values.size());
  for (const graph::Node& node : graph.nodes) {
    if (role_of(graph, node, Precision::Int8) == Role::Weighted) continue;
    const ValueId result = node.outputs[0];
    const bool reads = std::any_of(node.inputs.begin(), node.inputs.end(), [&](ValueId id) { return is_masked[id]; });
    is_masked[result] =
        !seen[result].saturates && seen[result].least < kMildestMask && (reads || applies_mask(graph, node, seen));
    if (!reads && !is_masked[result]) continue;
    precisions[result] = Precision::Float;
    seen[result].reads_mask = true;
  }
}

}  // namespace trefoil::quantization

#include "quantize/scales.h"

#include "ops/general.h"

namespace trefoil::quantization {
namespace {

// A range below this counts as empty, as products of two scales must stay normal floats.
constexpr float kNextToNothing = 1e-12F;

std::size_t place_of(ValueId id, Precision precision) {
  return 2 * static_cast<std::size_t>(id) + (precision == Precision::Int16 ? 1 : 0);
}

std::optional<QuantizationInfo> prescribed_for(const graph::Operation& operation, Precision precision) {
  const Activation* activation = operation.as<Activation>();
  const bool is_tanh = activation != nullptr && activation->kind == Activation::Kind::Tanh;
  const bool is_logistic = activation != nullptr && activation->kind == Activation::Kind::Logistic;
  if (!is_tanh && !is_logistic && operation.as<op::Softmax>() == nullptr) return std::nullopt;
  if (precision == Precision::Int16) return QuantizationInfo(0x1p-15F);
  return is_tanh ? QuantizationInfo(0x1p-7F) : QuantizationInfo(0x1p-8F, INT8_MIN);
}

}  // namespace

float allowed_scale(double scale, bool is_power_of_two) {
  return static_cast<float>(is_power_of_two ? std::exp2(std::ceil(std::log2(scale))) : scale);
}

Scales::Scales(const graph::Graph& graph, const Precisions& precisions, const std::vector<Observation>& seen,
               bool are_powers_of_two)
    : are_powers_of_two_(are_powers_of_two) {
  for (std::size_t id = 0; id < seen.size(); ++id) {
    const bool is_constant = graph.values[id].info.is_constant();
    for (const Range& range : {seen[id].clipped, seen[id].whole}) {
      groups_.push_back({groups_.size(), range, {}, is_constant});
    }
  }
  for (const graph::Node& node : graph.nodes) {
    const Precision precision = precisions[node.outputs[0]];
    if (!is_integer(precision)) continue;
    groups_[place_of(node.outputs[0], precision)].prescribed = prescribed_for(node.operation, precision);
    if (role_of(graph, node, precision) == Role::Selects) tie(graph, node, precision);
  }
  for (const graph::Node& node : graph.nodes) {
    const Precision precision = precisions[node.outputs[0]];
    if (is_integer(precision)) limit_factor(graph, node, precision, seen);
  }
}

void Scales::coarsen(ValueId id, Precision precision, double least_scale) {
  const double factor = least_scale / of(id, precision).quantization().scale();
  if (factor <= 1) return;
  Range& range = groups_[leader_of(id, precision)].range;
  if (range.magnitude() <= kNextToNothing) range = {-1, 1};
  range = {static_cast<float>(range.min * factor), static_cast<float>(range.max * factor)};
}

// LiteRT refuses a layer whose result has a far finer step than the integers that it is made from, as when a ReLU lets
// almost nothing through. So fine a step would hold nothing but their rounding errors.
void Scales::limit_factor(const graph::Graph& graph, const graph::Node& node, Precision precision,
                          const std::vector<Observation>& seen) {
  constexpr double kMostFactor = 32;
  const auto scale = [&](std::size_t input) {
    return double{of(node.inputs[input], precision).quantization().scale()};
  };
  const ValueId result = node.outputs[0];
  const Activation* activation = node.operation.as<Activation>();
  if (role_of(graph, node, precision) == Role::Weighted) {
    coarsen(result, precision, scale(0) * seen[node.inputs[1]].whole.magnitude() / INT8_MAX / kMostFactor);
  } else if (node.operation.as<op::MatMul>() != nullptr || node.operation.as<op::Multiply>() != nullptr) {
    coarsen(result, precision, scale(0) * scale(1) / kMostFactor);
  } else if (activation != nullptr && activation->kind == Activation::Kind::HardSwish) {
    coarsen(result, precision, scale(0) / kMostFactor);
  } else if (const auto* softmax = node.operation.as<op::Softmax>()) {
    // Its reference kernel has 26 bits for the fraction of an exponent.
    coarsen(node.inputs[0], precision, 0x1p-25 / softmax->beta);
  }
}

std::size_t Scales::leader_of(ValueId id, Precision precision) const {
  std::size_t place = place_of(id, precision);
  while (groups_[place].leader != place) place = groups_[place].leader;
  return place;
}

void Scales::tie(const graph::Graph& graph, const graph::Node& node, Precision precision) {
  const auto* pad = node.operation.as<op::Pad>();
  const bool is_extremum = node.operation.as<ops::Evaluate>() != nullptr;
  const bool adds_values = is_extremum || node.operation.as<op::Concatenate>() != nullptr ||
                           (pad != nullptr && std::isfinite(pad->value) && pad->value != 0);
  for (const ValueId id : node.inputs) {
    if (graph.values[id].info.data_type() != DataType::F32) continue;
    Group& result = groups_[leader_of(node.outputs[0], precision)];
    Group& source = groups_[leader_of(id, precision)];
    if (source.is_constant) {
      // A bound that no sample came near may saturate. A table's rows are all needed, whichever the samples used.
      if (!is_extremum) result.range.include(source.range);
    } else if (!source.prescribed || !adds_values) {
      source.range.include(result.range);
      result.leader = source.leader;
    }
  }
}

TensorInfo Scales::of(ValueId id, Precision precision) const {
  if (!is_integer(precision)) return TensorInfo(DataType::F32);
  const DataType type = precision == Precision::Int8 ? DataType::QASYMM8_SIGNED : DataType::QSYMM16;
  const Group& group = groups_[leader_of(id, precision)];
  if (group.prescribed) return TensorInfo(type, *group.prescribed);

  const Range range = group.range.magnitude() > kNextToNothing ? group.range : Range{-1, 1};
  if (precision == Precision::Int8 && !are_powers_of_two_) {
    const auto scale = static_cast<float>((double{range.max} - range.min) / UINT8_MAX);
    return TensorInfo(type, {scale, INT8_MIN + static_cast<std::int32_t>(std::lround(-range.min / scale))});
  }
  // Pixels from 0 to 1 should not lose a whole bit for the sake of white's last step.
  const double top = precision == Precision::Int8 ? INT8_MAX : INT16_MAX;
  const double steps = are_powers_of_two_ && !group.is_constant ? top + 1 : top;
  return TensorInfo(type, allowed_scale(range.magnitude() / steps, are_powers_of_two_));
}

}  // namespace trefoil::quantization

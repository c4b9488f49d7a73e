#include "formats/onnx/integers.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/types.h"
#include "formats/onnx/levels.h"
#include "graph/decompositions/decompositions.h"
#include "graph/passes/large_biases.h"

namespace trefoil::onnx {
namespace {

using graph::Node;
using graph::Operation;

constexpr DataType kTwinType = DataType::QASYMM8_SIGNED;
// How many layers back to look. Real models have a few between conversions, and each takes stack.
constexpr int kMaxDepth = 16;
// Averaging and interpolating keep their input's scale, so a new one means rounding twice. Up to this ratio of the
// input's step to the output's, the first rounding moves the result by less than a step.
constexpr float kMostRefinement = 1.5F;
// The integer addition keeps 20 bits below its coarser input's step. It needs 12 of them at this ratio to the output's.
constexpr float kMostAdditionRatio = 1 << 12;

float scale_of(const decompositions::Builder& b, ValueId id) { return b.quantization(id).scale(); }

ValueId rounded(decompositions::Builder& b, ValueId id, const QuantizationInfo& to) {
  return b.add(op::Quantize{/*ties_to_even=*/true}, {id}, TensorInfo(kTwinType, to));
}

// Operators that only pick elements of their first input, and so commute with quantising it. The copy has parameters of
// its own, as fusion edits them.
std::optional<Operation> copy_if_picking(const Operation& operation, DataType type) {
  const auto* pad = operation.as<op::Pad>();
  const auto* pooling = operation.as<op::Pooling>();
  const auto* scale = operation.as<op::Scale>();
  if (pad != nullptr && pad->border == op::Pad::Border::Constant && (pad->value != 0 || !is_float(type)))
    return std::nullopt;
  if (pooling != nullptr && pooling->kind != op::Pooling::Kind::Max) return std::nullopt;
  if (scale != nullptr && scale->interpolation != op::Scale::Interpolation::Nearest) return std::nullopt;
  if (operation.as<op::Concatenate>() != nullptr) return std::nullopt;
  if (pooling == nullptr && scale == nullptr && !operation.has(ops::kMoves)) return std::nullopt;
  return operation.clone();
}

std::optional<Operation> copy_if_arithmetic(const Operation& operation) {
  if (const auto* evaluate = operation.as<ops::Evaluate>();
      evaluate != nullptr && evaluate->formula < Formula::Convert) {
    return Operation(ops::Tabulate{evaluate->formula});
  }
  if (!operation.has(ops::kRescales) && operation.as<op::Concatenate>() == nullptr) return std::nullopt;
  return operation.clone();
}

}  // namespace

void IntegerTwins::record_channels(ValueId id, ValueId stored, std::vector<float> scales, int axis) {
  channels_[id] = {stored, std::move(scales), axis};
}

std::optional<Node> IntegerTwins::producer(ValueId id) {
  for (; nodes_seen_ < graph_.nodes.size(); ++nodes_seen_) {
    producers_[graph_.nodes[nodes_seen_].outputs[0]] = nodes_seen_;
  }
  const auto found = producers_.find(id);
  return found != producers_.end() ? std::optional<Node>(graph_.nodes[found->second]) : std::nullopt;
}

ValueId IntegerTwins::remake(const Node& node, const Operation& operation, std::vector<ValueId> inputs,
                             const QuantizationInfo& to) {
  const ValueId result = graph_.add_value({graph_.values[node.outputs[0]].name, TensorInfo(kTwinType, to)});
  return graph_.add_node({operation, std::move(inputs), {result}, node.sizes}).ok() ? result : kNoValue;
}

// Only reals of one scale, such as the planes of a volume, are joined without rounding.
ValueId IntegerTwins::joined_twin(Node node, int depth) {
  if (!is_float(graph_.values[node.outputs[0]].info.data_type())) return kNoValue;
  const auto quantization_of = [&](ValueId id) { return graph_.values[id].info.quantization(); };
  for (ValueId& part : node.inputs) {
    part = twin_of(part, depth + 1);
    if (part == kNoValue || quantization_of(part) != quantization_of(node.inputs[0])) return kNoValue;
  }
  return remake(node, node.operation.clone(), node.inputs, quantization_of(node.inputs[0]));
}

ValueId IntegerTwins::twin_of(ValueId id, int depth) {
  if (const auto found = twins_.find(id); found != twins_.end()) return found->second;
  std::optional<Node> node = depth < kMaxDepth ? producer(id) : std::nullopt;
  if (!node) return kNoValue;
  if (node->operation.as<op::Concatenate>() != nullptr) return twins_[id] = joined_twin(*node, depth);
  const std::optional<Operation> picking = copy_if_picking(node->operation, graph_.values[id].info.data_type());
  if (!picking) return kNoValue;
  node->inputs[0] = twin_of(node->inputs[0], depth + 1);
  if (node->inputs[0] == kNoValue) return kNoValue;
  const QuantizationInfo kept = graph_.values[node->inputs[0]].info.quantization();
  return twins_[id] = remake(*node, *picking, node->inputs, kept);
}

ValueId IntegerTwins::rearrange_weights(decompositions::Builder& b, ValueId id, int channel_axis, const Shape& shape,
                                        const Dims& order, bool merges_last_axes) {
  const auto rearranged = [&](ValueId weights) {
    const ValueId permuted = b.permute(b.reshape(weights, shape), order);
    if (!merges_last_axes || !b.ok()) return permuted;
    graph::SymbolicShape merged = b.dims(permuted);
    const graph::Dim last = merged.back();
    merged.pop_back();
    merged.back() = merged.back() * last;
    return b.reshape(permuted, merged);
  };
  const ValueId result = rearranged(id);
  if (!b.ok() || !b.is_constant(id)) return result;
  if (const ValueId twin = twin_of(id); twin != kNoValue) record(result, rearranged(twin));
  const auto channels = channels_.find(id);
  if (channels == channels_.end() || channels->second.axis != channel_axis) {
    channel_twins_.erase(result);
    return result;
  }
  const ValueId stored = rearranged(channels->second.stored);
  if (!b.ok()) return kNoValue;
  graph::Value twin = graph_.values[stored];
  twin.info = {b.shape(stored), DataType::QSYMM8_PER_CHANNEL, QuantizationInfo::per_channel(channels->second.scales)};
  channel_twins_[result] = graph_.add_value(std::move(twin));
  return result;
}

// Training often leaves channels whose weights are nearly zero. Their scale is so fine that their bias fills 32 bits,
// and the sum could overflow. Such a channel gets a coarser scale, if that cannot move its result by half a step.
ValueId IntegerTwins::with_room_for_bias(decompositions::Builder& b, ValueId weights, int axis, double input_scale,
                                         const std::vector<double>& biases, const QuantizationInfo& to) {
  const QuantizationInfo quantization = b.quantization(weights);
  std::vector<float> scales(quantization.channel_scales().begin(), quantization.channel_scales().end());
  if (scales.size() != biases.size()) return weights;
  const Shape shape = b.shape(weights);
  std::vector<double> divisors(scales.size(), 1);
  bool has_changed = false;
  for (std::size_t i = 0; i < scales.size(); ++i) {
    const double step = input_scale * scales[i], divisor = std::ceil(std::abs(biases[i]) / step / 0x1p29);
    if (!(divisor > 2 && divisor * step * UINT8_MAX * product(shape) / shape[axis] <= to.scale())) continue;
    scales[i] *= static_cast<float>(divisors[i] = divisor);
    has_changed = true;
  }
  if (!has_changed) return weights;
  Shape by_channel = filled(shape.rank(), 1);
  by_channel[axis] = shape[axis];
  const ValueId levels =
      b.convert(graph_.add_value({"", {shape, DataType::S8}, graph_.values[weights].contents}), DataType::F32);
  const ValueId quotients = b.over(levels, b.constant({by_channel, DataType::F32}, divisors));
  const ValueId coarse = b.convert(b.apply(Formula::Round, {quotients}), DataType::S8);
  if (!b.ok() || !b.is_constant(coarse)) return weights;
  return graph_.add_value({"",
                           {shape, DataType::QSYMM8_PER_CHANNEL, QuantizationInfo::per_channel(scales)},
                           graph_.values[coarse].contents});
}

ValueId IntegerTwins::remake_weighted(decompositions::Builder& b, const Node& node, const Operation& operation,
                                      const QuantizationInfo& to) {
  const auto by_channel = channel_twins_.find(node.inputs[1]);
  const ValueId input = twin_of(node.inputs[0]);
  ValueId weights = by_channel != channel_twins_.end() ? by_channel->second : twin_of(node.inputs[1]);
  const ValueId bias = node.inputs[2];
  if (input == kNoValue || weights == kNoValue || (bias != kNoValue && !b.is_constant(bias))) return kNoValue;
  if (bias == kNoValue) return remake(node, operation, {input, weights, kNoValue}, to);

  std::vector<double> counts = b.values(bias, "the bias");
  const int axis = operation.as<op::DepthwiseConvolution>() != nullptr ? 3 : 0;
  weights = with_room_for_bias(b, weights, axis, scale_of(b, input), counts, to);
  const QuantizationInfo of_weights = b.quantization(weights);
  const Span<const float> scales = of_weights.channel_scales();
  if (!scales.empty() && scales.size() != counts.size()) return kNoValue;
  std::vector<double> steps(counts.size());
  bool is_close = true;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    steps[i] = double{scale_of(b, input)} * (scales.empty() ? of_weights.scale() : scales[i]);
    const double real = std::exchange(counts[i], std::round(counts[i] / steps[i]));
    is_close = is_close && std::abs(counts[i]) <= INT32_MAX && std::abs(counts[i] * steps[i] - real) <= to.scale() / 2;
  }
  if (is_close) {
    const ValueId whole = b.constant({b.shape(bias), DataType::S32}, counts);
    const ValueId result = b.ok() ? remake(node, operation, {input, weights, whole}, to) : kNoValue;
    if (result == kNoValue || !graph::bias_can_overflow(graph_, {operation, {input, weights, whole}, {result}})) {
      return result;
    }
  }
  // The bias is too fine or too large to be counted in the steps of the sum.
  const ValueId first = b.next_value();
  const auto channels = static_cast<std::int32_t>(steps.size());
  const decompositions::Levels levels = decompositions::levels_of(b, input);
  const decompositions::Levels weight_levels = decompositions::levels_of(b, weights);
  const std::int32_t depth = product(b.shape(weights)) / channels;
  const ValueId sums = decompositions::exact_sums(b, levels, weight_levels, depth, [&](ValueId x, ValueId w) {
    const ValueId result = graph_.add_value({graph_.values[node.outputs[0]].name, {}});
    return b.check(graph_.add_node({operation, {x, w, kNoValue}, {result}})) ? result : kNoValue;
  });
  const ValueId real = b.times(b.convert(sums, DataType::F32), b.constant({{channels}, DataType::F32}, steps));
  return b.exact_since(first, rounded(b, b.plus(real, b.convert(bias, DataType::F32)), to));
}

ValueId IntegerTwins::remake_average(decompositions::Builder& b, const Node& node, const QuantizationInfo& to) {
  constexpr std::int64_t kMaxTaps = 64;
  const op::Pooling pooling = *node.operation.as<op::Pooling>();
  const ValueId input = twin_of(node.inputs[0]);
  if (input == kNoValue || pooling.kind != op::Pooling::Kind::Average) return kNoValue;
  const QuantizationInfo from = b.quantization(input);
  const Padding2D& padding = pooling.padding;
  const std::int64_t taps = std::int64_t{pooling.window.height} * pooling.window.width;
  if (from != to && taps <= kMaxTaps && std::max({padding.top, padding.bottom, padding.left, padding.right}) == 0) {
    // A convolution with ones rounds only once.
    const float share = 1 / static_cast<float>(taps);
    const ValueId ones = b.broadcast(b.constant({Shape{}, kTwinType, share}, {share}),
                                     {1, pooling.window.height, pooling.window.width, b.shape(input)[3]});
    return b.ok() ? remake(node, Operation(op::DepthwiseConvolution{pooling.stride}), {input, ones, kNoValue}, to)
                  : kNoValue;
  }
  if (from.scale() <= kMostRefinement * to.scale()) return remake(node, Operation(pooling), {input}, from);
  const ValueId first = b.next_value();
  return b.exact_since(first, rounded(b, real_average(b, pooling, input), to));
}

ValueId IntegerTwins::remake_layer(decompositions::Builder& b, const Node& node, const QuantizationInfo& to,
                                   int depth) {
  std::vector<ValueId> inputs = node.inputs;
  const Activation* activation = node.operation.as<Activation>();
  const std::optional<Operation> commuting = activation != nullptr && activation->kind == Activation::Kind::Clamp
                                                 ? Operation(*activation)
                                                 : copy_if_picking(node.operation, DataType::F32);
  if (commuting) {
    inputs[0] = quantize(b, inputs[0], to, depth + 1);
    return b.ok() ? remake(node, *commuting, inputs, to) : kNoValue;
  }
  if (node.operation.as<op::Pooling>() != nullptr) return remake_average(b, node, to);
  if (node.operation.has(ops::kHasWeights)) {
    return remake_weighted(b, node, node.operation.clone(), to);
  }
  for (ValueId& input : inputs) {
    input = twin_of(input);
    if (input == kNoValue) return kNoValue;
  }
  if (const auto* scale = node.operation.as<op::Scale>()) {
    const QuantizationInfo from = b.quantization(inputs[0]);
    if (!b.check_table("the samples", static_cast<double>(scale->size.height) + scale->size.width)) return kNoValue;
    if (from.scale() <= kMostRefinement * to.scale() && !integer_bilinear_drifts(*scale, b.shape(inputs[0]))) {
      return remake(node, Operation(*scale), inputs, from);
    }
    const ValueId first = b.next_value();
    return b.exact_since(first, rounded(b, real_bilinear(b, *scale, inputs[0]), to));
  }
  if ((node.operation.as<op::Add>() != nullptr || node.operation.as<op::Subtract>() != nullptr) &&
      std::max(scale_of(b, inputs[0]), scale_of(b, inputs[1])) > kMostAdditionRatio * to.scale()) {
    // The float addition stays. It is the same on every device.
    graph_.values[node.outputs[0]].is_exact = true;
    return kNoValue;
  }
  const auto* evaluate = node.operation.as<ops::Evaluate>();
  if (evaluate != nullptr && (evaluate->formula == Formula::Divide || is_extremum(evaluate->formula))) {
    return b.apply(evaluate->formula, inputs, TensorInfo(kTwinType, to));
  }
  const std::optional<Operation> arithmetic = copy_if_arithmetic(node.operation);
  return arithmetic ? remake(node, *arithmetic, inputs, to) : kNoValue;
}

ValueId IntegerTwins::quantize(decompositions::Builder& b, ValueId real, const QuantizationInfo& to, int depth) {
  if (!b.ok()) return kNoValue;
  ValueId result = twin_of(real);
  if (const std::optional<Node> node = producer(real); node && result == kNoValue && depth < kMaxDepth) {
    result = remake_layer(b, *node, to, depth);
  }
  if (result != kNoValue && b.quantization(result) == to) return result;
  return rounded(b, result != kNoValue ? result : real, to);
}

ValueId IntegerTwins::plain_integers(decompositions::Builder& b, ValueId twin, DataType type) {
  const ValueId stored = b.add(ops::Evaluate{Formula::Convert}, {twin}, TensorInfo(DataType::S32));
  const ValueId result = b.convert(type == DataType::U8 ? b.plus(stored, b.scalar(128, stored)) : stored, type);
  if (b.ok()) record(result, twin);
  return result;
}

}  // namespace trefoil::onnx

#include "formats/onnx_integers.h"

#include <algorithm>
#include <cmath>

#include "core/types.h"

namespace trefoil::onnx {
namespace {

using graph::Node;
using graph::Operation;

constexpr DataType kTwinType = DataType::QASYMM8_SIGNED;
// How many layers back to look. Real models have a few between conversions, and each takes stack.
constexpr int kMaxDepth = 16;

// With parameters of its own, as fusion edits them.
template <class... Ops>
std::optional<Operation> copy_if_among(const Operation& operation) {
  std::optional<Operation> copy;
  const auto take = [&](const auto* op) {
    if (op != nullptr) copy = Operation(*op);
  };
  (take(operation.as<Ops>()), ...);
  return copy;
}

// Operators that only pick elements of their first input, and so commute with quantising it.
std::optional<Operation> copy_if_picking(const Operation& operation, DataType type) {
  const auto* pad = operation.as<op::Pad>();
  const auto* pooling = operation.as<op::Pooling>();
  const auto* scale = operation.as<op::Scale>();
  if (pad != nullptr && (pad->value != 0 || !is_float(type))) return std::nullopt;
  if (pooling != nullptr && pooling->kind != op::Pooling::Kind::Max) return std::nullopt;
  if (scale != nullptr && scale->interpolation != op::Scale::Interpolation::Nearest) return std::nullopt;
  return copy_if_among<op::Reshape, op::Permute, op::StridedSlice, op::Pad, op::Pooling, op::Scale, ops::Gather,
                       ops::Broadcast>(operation);
}

std::optional<Operation> copy_if_arithmetic(const Operation& operation) {
  if (const auto* evaluate = operation.as<ops::Evaluate>();
      evaluate != nullptr && evaluate->formula < Formula::Convert) {
    return Operation(ops::Tabulate{evaluate->formula});
  }
  return copy_if_among<Activation, op::Add, op::Subtract, op::Multiply, op::PRelu, op::MatMul, op::ReduceMean,
                       ops::ReduceSum, op::Softmax, op::Concatenate>(operation);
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
  return graph_.add_node({operation, std::move(inputs), {result}}).ok() ? result : kNoValue;
}

ValueId IntegerTwins::twin_of(ValueId id, int depth) {
  if (const auto found = twins_.find(id); found != twins_.end()) return found->second;
  std::optional<Node> node = depth < kMaxDepth ? producer(id) : std::nullopt;
  if (!node) return kNoValue;
  const std::optional<Operation> picking = copy_if_picking(node->operation, graph_.values[id].info.data_type());
  if (!picking) return kNoValue;
  node->inputs[0] = twin_of(node->inputs[0], depth + 1);
  if (node->inputs[0] == kNoValue) return kNoValue;
  const QuantizationInfo kept = graph_.values[node->inputs[0]].info.quantization();
  return twins_[id] = remake(*node, *picking, node->inputs, kept);
}

ValueId IntegerTwins::rearrange_weights(recipes::Builder& b, ValueId id, int channel_axis, const Shape& shape,
                                        const Dims& order) {
  const auto rearranged = [&](ValueId weights) { return b.permute(b.reshape(weights, shape), order); };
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

ValueId IntegerTwins::remake_weighted(recipes::Builder& b, const Node& node, const Operation& operation,
                                      const QuantizationInfo& to) {
  const auto by_channel = channel_twins_.find(node.inputs[1]);
  const ValueId input = twin_of(node.inputs[0]);
  const ValueId weights = by_channel != channel_twins_.end() ? by_channel->second : twin_of(node.inputs[1]);
  ValueId bias = node.inputs[2];
  if (input == kNoValue || weights == kNoValue || (bias != kNoValue && !b.is_constant(bias))) return kNoValue;
  if (bias != kNoValue) {
    const QuantizationInfo of_weights = b.info(weights).quantization();
    const Span<const float> scales = of_weights.channel_scales();
    std::vector<double> steps = b.values(bias, "the bias");
    if (!scales.empty() && scales.size() != steps.size()) return kNoValue;
    for (std::size_t i = 0; i < steps.size(); ++i) {
      const float step = b.info(input).quantization().scale() * (scales.empty() ? of_weights.scale() : scales[i]);
      steps[i] = std::round(steps[i] / step);
      if (!(std::abs(steps[i]) <= INT32_MAX)) return kNoValue;
    }
    bias = b.constant({b.shape(bias), DataType::S32}, steps);
  }
  return b.ok() ? remake(node, operation, {input, weights, bias}, to) : kNoValue;
}

// Pooling keeps its input's scale, so a new one would mean rounding twice. A convolution with ones rounds once.
ValueId IntegerTwins::remake_average(recipes::Builder& b, const Node& node, const QuantizationInfo& to) {
  constexpr std::int64_t kMaxTaps = 64;
  const op::Pooling pooling = *node.operation.as<op::Pooling>();
  const ValueId input = twin_of(node.inputs[0]);
  if (input == kNoValue) return kNoValue;
  const QuantizationInfo from = b.info(input).quantization();
  const Padding2D& padding = pooling.padding;
  const std::int64_t taps = std::int64_t{pooling.window.height} * pooling.window.width;
  if (from == to || taps > kMaxTaps || std::max({padding.top, padding.bottom, padding.left, padding.right}) > 0) {
    return remake(node, Operation(pooling), {input}, from);
  }
  const float share = 1 / static_cast<float>(taps);
  const ValueId ones = b.broadcast(b.constant({Shape{}, kTwinType, share}, {share}),
                                   {1, pooling.window.height, pooling.window.width, b.shape(input)[3]});
  return b.ok() ? remake(node, Operation(op::DepthwiseConvolution{pooling.stride}), {input, ones, kNoValue}, to)
                : kNoValue;
}

ValueId IntegerTwins::remake_layer(recipes::Builder& b, const Node& node, const QuantizationInfo& to, int depth) {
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
  if (const auto weighted =
          copy_if_among<op::Convolution, op::DepthwiseConvolution, op::Deconvolution, op::FullyConnected>(
              node.operation)) {
    return remake_weighted(b, node, *weighted, to);
  }
  for (ValueId& input : inputs) {
    input = twin_of(input);
    if (input == kNoValue) return kNoValue;
  }
  if (const auto* scale = node.operation.as<op::Scale>()) {
    return remake(node, Operation(*scale), inputs, b.info(inputs[0]).quantization());
  }
  const auto* evaluate = node.operation.as<ops::Evaluate>();
  if (evaluate != nullptr && (evaluate->formula == Formula::Divide || is_extremum(evaluate->formula))) {
    return b.apply(evaluate->formula, inputs, TensorInfo(kTwinType, to));
  }
  const std::optional<Operation> arithmetic = copy_if_arithmetic(node.operation);
  return arithmetic ? remake(node, *arithmetic, inputs, to) : kNoValue;
}

ValueId IntegerTwins::quantize(recipes::Builder& b, ValueId real, const QuantizationInfo& to, int depth) {
  if (!b.ok()) return kNoValue;
  ValueId result = twin_of(real);
  if (const std::optional<Node> node = producer(real); node && result == kNoValue && depth < kMaxDepth) {
    result = remake_layer(b, *node, to, depth);
  }
  if (result != kNoValue && b.info(result).quantization() == to) return result;
  return b.add(op::Quantize{}, {result != kNoValue ? result : real}, TensorInfo(kTwinType, to));
}

ValueId IntegerTwins::plain_integers(recipes::Builder& b, ValueId twin, DataType type) {
  const ValueId stored = b.add(ops::Evaluate{Formula::Convert}, {twin}, TensorInfo(DataType::S32));
  const ValueId result = b.convert(type == DataType::U8 ? b.plus(stored, b.scalar(128, stored)) : stored, type);
  if (b.ok()) record(result, twin);
  return result;
}

}  // namespace trefoil::onnx

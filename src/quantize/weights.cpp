#include "quantize/weights.h"

#include "backend/host_device.h"
#include "core/error.h"
#include "graph/decompositions/builder.h"
#include "ops/checks.h"

namespace trefoil::quantization {
namespace {

// With an 8-bit input, the bias gets this much of a sum's 32 bits.
constexpr double kMostNarrowBias = 0x1p29;

/// The layer is linear up to its activation, so its mean error is that of the mean input, padding included.
Result<std::vector<double>> mean_errors(const Context& context, const graph::Graph& graph, const graph::Node& node,
                                        const std::vector<double>& mean_input, const Memory& weight_errors) {
  graph::Graph scratch;
  decompositions::Builder b(scratch, "");
  scratch.inputs = {scratch.add_value({"", graph.values[node.inputs[0]].info})};
  const ValueId weights = scratch.add_value({"", graph.values[node.inputs[1]].info, graph::contents_in(weight_errors)});
  ValueId result = kNoValue;
  visit_weighted(node.operation, [&](auto op) {
    op.activation = {};
    result = b.add(op, {scratch.inputs[0], weights, kNoValue});
  });
  TREFOIL_TRY(b.status());
  const auto fill = [&](std::size_t /*index*/, LambdaOutputs inputs) {
    std::copy(mean_input.begin(), mean_input.end(), static_cast<float*>(inputs[0].data));
    return Status();
  };
  TREFOIL_LET(probe, Probe::make(context, scratch));
  TREFOIL_TRY(probe.run({1, fill}, 0));
  TREFOIL_LET(errors, probe.read(result));
  std::vector<double> means(ops::last_extent(b.shape(result)));
  const double share = static_cast<double>(means.size()) / static_cast<double>(errors.size());
  for (std::size_t i = 0; i < errors.size(); ++i) means[i % means.size()] += share * errors[i];
  return means;
}

}  // namespace

Result<FloatWeights> FloatWeights::of(const graph::Graph& graph, const graph::Node& node) {
  const graph::Value& value = graph.values[weights_of(graph, node)];
  TREFOIL_LET(memory, value.contents());
  const Span all(memory.address().as<const float>(), value.info.element_count());
  const bool has_channels_last = node.operation.as<op::DepthwiseConvolution>() != nullptr;
  const Shape& shape = value.info.shape();
  const std::size_t channels = has_channels_last ? ops::last_extent(shape) : shape[0];
  const std::size_t run = has_channels_last ? 1 : all.size() / channels;
  FloatWeights weights{memory, all, run, std::vector<double>(channels), std::vector<double>(channels)};
  for (std::size_t first = 0; first < all.size(); first += run) {
    const std::size_t c = weights.channel_of(first);
    for (const float weight : Span(all.data() + first, run)) {
      weights.largest[c] = std::max<double>(weights.largest[c], std::abs(weight));
      weights.totals[c] += std::abs(weight);
    }
  }
  return weights;
}

Result<bool> int8_sums_can_overflow(const graph::Graph& graph, const graph::Node& node) {
  constexpr double kMostLevels = (INT32_MAX - kMostNarrowBias) / UINT8_MAX;
  const double depth = static_cast<double>(graph.values[node.inputs[1]].info.element_count()) /
                       static_cast<double>(graph.values[node.inputs[2]].info.element_count());
  if (depth * INT8_MAX <= kMostLevels) return false;
  TREFOIL_LET(weights, FloatWeights::of(graph, node));
  for (std::size_t c = 0; c < weights.largest.size(); ++c) {
    // Rounding may add half a level to each weight.
    if (weights.largest[c] > 0 && weights.totals[c] / weights.largest[c] * INT8_MAX + depth / 2 > kMostLevels) {
      return true;
    }
  }
  return false;
}

Result<IntegerWeights> quantize_weights(const Context& context, const graph::Graph& graph, const graph::Node& node,
                                        const TensorInfo& input, const TensorInfo& output,
                                        const std::vector<double>& mean_input, bool are_powers_of_two) {
  graph::Graph scratch;
  decompositions::Builder b(scratch, "");
  TREFOIL_LET(weights, FloatWeights::of(graph, node));
  TREFOIL_LET(float_bias, graph.values[node.inputs[2]].contents());
  const std::size_t channels = weights.largest.size();
  std::vector<double> bias(float_bias.address().as<float>(), float_bias.address().as<float>() + channels);

  // A channel whose weights have withered gets coarser ones: its bias must fit, and its factor must not vanish.
  const bool is_wide = input.data_type() == DataType::QSYMM16;
  const double input_scale = input.quantization().scale();
  const double most_bias = is_wide ? 0x1p44 : kMostNarrowBias;
  const double least_scale = 0x1p-30 * output.quantization().scale() / input_scale;
  std::vector<float> scales(channels);
  std::vector<float> bias_scales(channels);
  for (std::size_t c = 0; c < channels; ++c) {
    if (!std::isfinite(weights.totals[c] + bias[c])) return invalid("its weights or bias hold NaN or infinity");
    const double scale =
        std::max({weights.largest[c] / INT8_MAX, std::abs(bias[c]) / most_bias / input_scale, least_scale});
    scales[c] = allowed_scale(scale, are_powers_of_two);
    bias_scales[c] = static_cast<float>(input_scale * scales[c]);
  }

  const std::size_t count = weights.all.size();
  TREFOIL_LET(levels, HostDevice::allocate_host(count));
  TREFOIL_LET(errors, HostDevice::allocate_host(count * sizeof(float)));
  for (std::size_t i = 0; i < count; ++i) {
    const double scale = scales[weights.channel_of(i)];
    const double level = std::round(weights.all[i] / scale);
    levels.address().as<std::int8_t>()[i] = static_cast<std::int8_t>(level);
    errors.address().as<float>()[i] = static_cast<float>(level * scale - weights.all[i]);
  }
  TREFOIL_LET(drift, mean_input.empty() ? std::vector<double>(channels)
                                        : mean_errors(context, graph, node, mean_input, errors));
  for (std::size_t c = 0; c < channels; ++c) {
    bias[c] = std::round((bias[c] - (std::isfinite(drift[c]) ? drift[c] : 0)) / (input_scale * scales[c]));
  }

  const Shape by_channel{static_cast<std::int32_t>(channels)};
  const DataType bias_type = is_wide ? DataType::S64 : DataType::S32;
  const ValueId offsets = b.constant(TensorInfo(by_channel, bias_type), bias);
  TREFOIL_TRY(b.status());
  const std::string& name = graph.values[node.outputs[0]].name;
  const Shape& shape = graph.values[node.inputs[1]].info.shape();
  return IntegerWeights{{name + "/weights",
                         {shape, DataType::QSYMM8_PER_CHANNEL, QuantizationInfo::per_channel(scales)},
                         graph::contents_in(levels)},
                        {name + "/bias",
                         {by_channel, bias_type, QuantizationInfo::per_channel(bias_scales)},
                         scratch.values[offsets].contents}};
}

}  // namespace trefoil::quantization

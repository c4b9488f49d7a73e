#include "quantize/weights.h"

#include "core/error.h"
#include "recipes/builder.h"

namespace trefoil::quantization {
namespace {

using recipes::Builder;

/// The layer is linear up to its activation, so its mean error is that of the mean input, padding included.
std::vector<double> mean_errors(Builder& b, const graph::Operation& layer, ValueId mean_input, ValueId weight_errors) {
  ValueId errors = kNoValue;
  visit_weighted(layer, [&](auto op) {
    op.activation = {};
    errors = b.add(op, {mean_input, weight_errors, kNoValue});
  });
  if (!b.ok()) return {};
  const ValueId rows = b.reshape(errors, {-1, b.shape(errors)[b.rank(errors) - 1]});
  return b.values(b.add(op::ReduceMean{{0}}, {rows}), "the errors");
}

graph::Value labelled(const graph::Value& integers, const std::string& name, DataType type,
                      const std::vector<float>& scales) {
  return {name, TensorInfo(integers.info.shape(), type, QuantizationInfo::per_channel(scales)), integers.contents};
}

}  // namespace

Result<IntegerWeights> quantize_weights(const graph::Graph& graph, const graph::Node& node, const TensorInfo& input,
                                        const TensorInfo& output, const std::vector<double>& mean_input,
                                        bool are_powers_of_two) {
  graph::Graph scratch;
  Builder b(scratch, "");
  const Shape shape = graph.values[node.inputs[1]].info.shape();
  std::vector<double> weights = b.values(scratch.add_value(graph.values[node.inputs[1]]), "the weights");
  std::vector<double> bias = b.values(scratch.add_value(graph.values[node.inputs[2]]), "the bias");
  TREFOIL_TRY(b.status());
  const auto is_finite = [](double value) { return std::isfinite(value); };
  if (!std::all_of(weights.begin(), weights.end(), is_finite) || !std::all_of(bias.begin(), bias.end(), is_finite)) {
    return invalid("its weights or bias hold NaN or infinity");
  }

  const std::size_t channels = bias.size();
  const std::size_t run = node.operation.as<op::DepthwiseConvolution>() != nullptr ? 1 : weights.size() / channels;
  const auto channel_of = [&](std::size_t i) { return i / run % channels; };
  std::vector<double> largest(channels);
  for (std::size_t i = 0; i < weights.size(); ++i) {
    largest[channel_of(i)] = std::max(largest[channel_of(i)], std::abs(weights[i]));
  }

  // A channel whose weights have withered gets coarser ones: its bias must fit, and its factor must not vanish.
  const bool is_wide = input.data_type() == DataType::QSYMM16;
  const double input_scale = input.quantization().scale();
  const double most_bias = is_wide ? 0x1p44 : 0x1p29;
  const double least_scale = 0x1p-30 * output.quantization().scale() / input_scale;
  std::vector<float> scales(channels);
  std::vector<float> bias_scales(channels);
  for (std::size_t c = 0; c < channels; ++c) {
    const double scale = std::max({largest[c] / INT8_MAX, std::abs(bias[c]) / most_bias / input_scale, least_scale});
    scales[c] = allowed_scale(scale, are_powers_of_two);
    bias_scales[c] = static_cast<float>(input_scale * scales[c]);
  }

  std::vector<double> errors(weights.size());
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const double level = std::round(weights[i] / scales[channel_of(i)]);
    errors[i] = level * scales[channel_of(i)] - std::exchange(weights[i], level);
  }
  std::vector<double> drift(channels);
  if (!mean_input.empty()) {
    const ValueId mean = b.constant(TensorInfo(graph.values[node.inputs[0]].info.shape(), DataType::F32), mean_input);
    drift = mean_errors(b, node.operation, mean, b.constant(TensorInfo(shape, DataType::F32), errors));
    TREFOIL_TRY(b.status());
  }
  for (std::size_t c = 0; c < channels; ++c) {
    bias[c] = std::round((bias[c] - (std::isfinite(drift[c]) ? drift[c] : 0)) / (input_scale * scales[c]));
  }

  const DataType bias_type = is_wide ? DataType::S64 : DataType::S32;
  const ValueId levels = b.constant(TensorInfo(shape, DataType::S8), weights);
  const ValueId offsets = b.constant(TensorInfo({static_cast<std::int32_t>(channels)}, bias_type), bias);
  TREFOIL_TRY(b.status());
  const std::string& name = graph.values[node.outputs[0]].name;
  return IntegerWeights{labelled(scratch.values[levels], name + "/weights", DataType::QSYMM8_PER_CHANNEL, scales),
                        labelled(scratch.values[offsets], name + "/bias", bias_type, bias_scales)};
}

}  // namespace trefoil::quantization

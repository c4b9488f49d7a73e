#include "quantize/fidelity.h"

#include <algorithm>

#include "core/error.h"
#include "core/types.h"
#include "graph/dataflow.h"
#include "quantize/difference.h"

namespace trefoil::quantization {
namespace {

/// For each output, the last value on the way to it that holds real numbers, before they are dequantised.
std::vector<ValueId> real_outputs(graph::Graph& graph) {
  const graph::Dataflow flow(graph);
  const auto is_computed = [&](ValueId id) { return id != kNoValue && flow.producer(id) != nullptr; };
  std::vector<ValueId> ids = graph.outputs;
  for (ValueId& id : ids) {
    while (const graph::Node* node = flow.producer(id)) {
      const DataType type = graph.values[id].info.data_type();
      if ((is_float(type) || is_quantized(type)) && node->operation.as<op::Dequantize>() == nullptr) break;
      const auto source = std::find_if(node->inputs.begin(), node->inputs.end(), is_computed);
      if (source == node->inputs.end()) break;
      id = *source;
    }
  }
  return ids;
}

template <class Integer>
void store_levels(const std::vector<float>& reals, const LambdaTensor<void>& tensor) {
  const QuantizationInfo& quantization = tensor.info->quantization();
  const IntegerRange range = stored_range(tensor.info->data_type());
  auto* levels = static_cast<Integer*>(tensor.data);
  for (const float real : reals) {
    const double level = std::round(real / quantization.scale()) + static_cast<double>(quantization.zero_point());
    *levels++ = static_cast<Integer>(std::fmin(std::fmax(level, range.min), range.max));
  }
}

}  // namespace

Samples few_of(const Samples& samples, const graph::Graph& graph) {
  constexpr std::uint64_t kMostSamples = 16;
  constexpr std::uint64_t kMostElements = 1 << 24;
  graph::Graph copy = graph;
  std::uint64_t elements = 1;
  for (const ValueId id : real_outputs(copy)) elements += graph.values[id].info.element_count();
  const std::uint64_t count =
      std::min<std::uint64_t>(samples.count, std::clamp<std::uint64_t>(kMostElements / elements, 1, kMostSamples));
  return {static_cast<std::size_t>(count), [&samples, count](std::size_t index, LambdaOutputs inputs) {
            return samples.fill(static_cast<std::size_t>(std::uint64_t{index} * samples.count / count), inputs);
          }};
}

Result<FloatOutputs> FloatOutputs::record(const Context& context, const graph::Graph& floats, const Samples& samples) {
  FloatOutputs recorded(context, samples);
  graph::Graph graph = floats;
  const std::vector<ValueId> ids = real_outputs(graph);
  TREFOIL_LET(probe, Probe::make(context, std::move(graph), ids));
  recorded.outputs_.resize(ids.size());
  for (std::size_t index = 0; index < samples.count; ++index) {
    TREFOIL_TRY(probe.run(samples, index));
    for (std::size_t i = 0; i < ids.size(); ++i) {
      TREFOIL_LET(values, probe.read(ids[i]));
      recorded.outputs_[i].insert(recorded.outputs_[i].end(), values.begin(), values.end());
    }
  }
  return recorded;
}

// A caller's callback may rely on being asked for the float model's inputs.
Status FloatOutputs::fill_quantized(std::size_t index, LambdaOutputs inputs) const {
  std::vector<TensorInfo> infos(inputs.size());
  std::vector<std::vector<float>> reals(inputs.size());
  std::vector<LambdaTensor<void>> asked(inputs.begin(), inputs.end());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!is_quantized(inputs[i].info->data_type())) continue;
    infos[i] = TensorInfo(inputs[i].info->shape(), DataType::F32);
    reals[i].resize(infos[i].element_count());
    asked[i] = {&infos[i], reals[i].data()};
  }
  TREFOIL_TRY(samples_.fill(index, asked));
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (reals[i].empty()) continue;
    const bool is_wide = inputs[i].info->data_type() == DataType::QSYMM16;
    (is_wide ? store_levels<std::int16_t> : store_levels<std::int8_t>)(reals[i], inputs[i]);
  }
  return {};
}

Result<double> FloatOutputs::least_cosine(const Model& quantized, bool forgives_last_rounding) const {
  TREFOIL_LET(graph, import_with_shapes(quantized, {}, /*is_for_cpu=*/true));
  const std::vector<ValueId> ids = real_outputs(graph);
  TREFOIL_LET(probe, Probe::make(context_, graph, ids));
  const Samples converted{samples_.count,
                          [this](std::size_t index, LambdaOutputs inputs) { return fill_quantized(index, inputs); }};
  std::vector<DifferenceSums> sums(ids.size());
  for (std::size_t index = 0; index < samples_.count; ++index) {
    TREFOIL_TRY(probe.run(converted, index));
    for (std::size_t i = 0; i < ids.size(); ++i) {
      TREFOIL_LET(values, probe.read(ids[i]));
      // Two stand-ins need not correspond.
      if (values.size() != outputs_[i].size() / samples_.count) continue;
      const float slack = forgives_last_rounding ? graph.values[ids[i]].info.quantization().scale() / 2 : 0;
      const float* wanted = outputs_[i].data() + index * values.size();
      for (std::size_t j = 0; j < values.size(); ++j) {
        sums[i].add(wanted[j], std::abs(values[j] - wanted[j]) <= slack ? wanted[j] : values[j]);
      }
    }
  }
  double least = 1;
  for (const DifferenceSums& each : sums) least = std::min(least, each.cosine());
  return least;
}

}  // namespace trefoil::quantization

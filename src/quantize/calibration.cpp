#include "quantize/calibration.h"

#include "core/error.h"

namespace trefoil::quantization {
namespace {

using Method = QuantizeOptions::Calibration;

std::vector<ValueId> float_activations(const graph::Graph& graph) {
  std::vector<ValueId> ids = graph.inputs;
  for (const graph::Node& node : graph.nodes) ids.push_back(node.outputs[0]);
  const auto is_other = [&](ValueId id) { return graph.values[id].info.data_type() != DataType::F32; };
  ids.erase(std::remove_if(ids.begin(), ids.end(), is_other), ids.end());
  return ids;
}

// The extremes of a model's results, and of its logits, are what it is asked for.
std::vector<bool> must_stay_whole(const graph::Graph& graph) {
  std::vector<bool> is_whole(graph.values.size());
  for (const ValueId id : graph.outputs) is_whole[id] = true;
  for (const graph::Node& node : graph.nodes) {
    if (node.operation.as<op::Softmax>() != nullptr) is_whole[node.inputs[0]] = true;
  }
  return is_whole;
}

Status check_inputs_are_finite(const graph::Graph& graph, Probe& probe, std::size_t index) {
  for (const ValueId id : graph.inputs) {
    TREFOIL_LET(values, probe.read(id));
    if (std::all_of(values.begin(), values.end(), [](float value) { return std::isfinite(value); })) continue;
    return invalid("a sample holds NaN or infinity", "number ", index, ", for input '", graph.values[id].name, "'");
  }
  return {};
}

}  // namespace

Result<std::vector<Observation>> calibrate(const Context& context, const graph::Graph& graph, const Samples& samples,
                                           const QuantizeOptions& options) {
  const std::vector<ValueId> ids = float_activations(graph);
  const auto count = static_cast<double>(samples.count);
  // A histogram needs its range first.
  const int passes = options.calibration == Method::MinMax ? 1 : 2;
  TREFOIL_LET(probe, Probe::make(context, graph));
  const auto observe = [&](int pass, const std::function<void(ValueId, Span<const float>)>& note) -> Status {
    for (std::size_t index = 0; index < samples.count; ++index) {
      TREFOIL_TRY(probe.run(samples, index));
      TREFOIL_TRY(check_inputs_are_finite(graph, probe, index));
      for (const ValueId id : ids) {
        TREFOIL_LET(values, probe.read(id));
        note(id, values);
      }
      if (samples.progress) samples.progress((pass + static_cast<double>(index + 1) / count) / passes);
    }
    return {};
  };

  std::vector<Observation> seen(graph.values.size());
  for (const graph::Node& node : graph.nodes) {
    if (!options.correct_biases || role_of(graph, node, Precision::Int8) != Role::Weighted) continue;
    seen[node.inputs[0]].mean.resize(graph.values[node.inputs[0]].info.element_count());
  }
  TREFOIL_TRY(observe(0, [&](ValueId id, Span<const float> values) {
    Range range = seen[id].whole;
    for (const float value : values) range.include(value);
    seen[id].whole = seen[id].clipped = range;
    std::vector<double>& mean = seen[id].mean;
    for (std::size_t i = 0; i < mean.size(); ++i) mean[i] += values[i] / count;
  }));
  if (passes == 1) return seen;

  std::map<ValueId, Histogram> histograms;
  for (const ValueId id : ids) histograms.emplace(id, seen[id].whole);
  TREFOIL_TRY(observe(1, [&](ValueId id, Span<const float> values) { histograms.at(id).add(values); }));
  const std::vector<bool> is_whole = must_stay_whole(graph);
  for (const auto& [id, histogram] : histograms) {
    if (is_whole[id]) continue;
    seen[id].clipped = options.calibration == Method::Percentile ? histogram.within_percentile(options.percentile)
                                                                 : histogram.of_least_divergence();
  }
  return seen;
}

}  // namespace trefoil::quantization

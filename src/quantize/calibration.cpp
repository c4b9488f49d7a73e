#include "quantize/calibration.h"

#include "core/error.h"
#include "ops/checks.h"

namespace trefoil::quantization {
namespace {

using Method = QuantizeOptions::Calibration;

std::vector<ValueId> float_activations(const graph::Graph& graph) {
  std::vector<ValueId> ids = graph.inputs;
  for (const graph::State& state : graph.states) ids.push_back(state.current);
  for (const graph::Node& node : graph.nodes) ids.push_back(node.outputs[0]);
  const auto is_other = [&](ValueId id) { return graph.values[id].info.data_type() != DataType::F32; };
  ids.erase(std::remove_if(ids.begin(), ids.end(), is_other), ids.end());
  return ids;
}

Status check_inputs_are_finite(const graph::Graph& graph, Probe& probe, std::size_t index) {
  for (const ValueId id : graph.inputs) {
    TREFOIL_LET(values, probe.read(id));
    if (std::all_of(values.begin(), values.end(), [](float value) { return std::isfinite(value); })) continue;
    return invalid("a sample holds NaN or infinity", "number ", index, ", for input '", graph.values[id].name, "'");
  }
  return {};
}

// A row that is masked throughout, as for padding, tells nothing of where the others peak.
float least_peak_of(Span<const float> logits, std::size_t row_length) {
  constexpr float kMasked = -1000;
  float least = HUGE_VALF;
  for (const float* row = logits.begin(); row != logits.end(); row += row_length) {
    const float peak = *std::max_element(row, row + row_length);
    if (peak > kMasked) least = std::min(least, peak);
  }
  return least;
}

Status observe_constants(const graph::Graph& graph, std::vector<Observation>& seen) {
  for (const graph::Node& node : graph.nodes) {
    for (const ValueId id : node.inputs) {
      const graph::Value& value = graph.values[id];
      if (!value.contents || value.info.data_type() != DataType::F32) continue;
      TREFOIL_LET(memory, value.contents());
      seen[id].include({memory.address().as<const float>(), value.info.element_count()});
    }
  }
  return {};
}

}  // namespace

void Observation::include(Span<const float> values) {
  Range range = whole;
  float low = least;
  float high = most;
  for (const float value : values) {
    range.include(value);
    low = std::min(low, value);
    high = std::max(high, value);
  }
  whole = clipped = range;
  least = low;
  most = high;
}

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
  TREFOIL_TRY(observe_constants(graph, seen));
  std::vector<bool> is_logits(graph.values.size());
  std::vector<bool> is_probabilities(graph.values.size());
  for (const graph::Node& node : graph.nodes) {
    if (node.operation.as<op::Softmax>() != nullptr) {
      is_logits[node.inputs[0]] = true;
      is_probabilities[node.outputs[0]] = true;
    }
    if (!options.correct_biases || role_of(graph, node, Precision::Int8) != Role::Weighted) continue;
    seen[node.inputs[0]].mean.resize(graph.values[node.inputs[0]].info.element_count());
  }
  TREFOIL_TRY(observe(0, [&](ValueId id, Span<const float> values) {
    seen[id].include(values);
    if (is_logits[id] || is_probabilities[id]) {
      const float peak = least_peak_of(values, ops::last_extent(graph.values[id].info.shape()));
      seen[id].least_peak = std::min(seen[id].least_peak, peak);
    }
    std::vector<double>& mean = seen[id].mean;
    for (std::size_t i = 0; i < mean.size(); ++i) mean[i] += values[i] / count;
  }));
  if (passes == 1) return seen;

  std::map<ValueId, Histogram> histograms;
  for (const ValueId id : ids) histograms.emplace(id, seen[id].whole);
  TREFOIL_TRY(observe(1, [&](ValueId id, Span<const float> values) { histograms.at(id).add(values); }));
  for (const auto& [id, histogram] : histograms) {
    // The extremes of a model's results, and of its logits, are what it is asked for.
    if (is_logits[id] || std::count(graph.outputs.begin(), graph.outputs.end(), id) > 0) continue;
    seen[id].clipped = options.calibration == Method::Percentile ? histogram.within_percentile(options.percentile)
                                                                 : histogram.of_least_divergence();
  }
  return seen;
}

}  // namespace trefoil::quantization

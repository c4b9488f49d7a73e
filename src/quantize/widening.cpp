#include "quantize/widening.h"

#include <algorithm>

#include "core/error.h"
#include "quantize/fidelity.h"
#include "quantize/scales.h"

namespace trefoil::quantization {
namespace {

// The cosines from which a model is left as it is. Firmware and accelerators need one with only integer layers, which
// is worth some more error.
constexpr double kEnough = 0.99;
constexpr double kEnoughForIntegers = 0.98;
// A search stops just above its aim, so that leaves room for inputs unlike the samples, and for runtimes that round a
// dynamic layer's input more coarsely.
constexpr double kUsualAim = 0.995;

struct IntegerLayer {
  const graph::Node* node;
  /// Among its input and output tensors, the greatest share of elements that are smaller than a step, but not 0.
  double loss = 0;
};

std::vector<ValueId> activations_of(const graph::Graph& graph, const graph::Node& node) {
  std::vector<ValueId> ids;
  for (const std::vector<ValueId>* side : {&node.inputs, &node.outputs}) {
    std::copy_if(side->begin(), side->end(), std::back_inserter(ids),
                 [&](ValueId id) { return is_activation(graph, id); });
  }
  return ids;
}

// A signal-to-noise ratio would not do: the outliers that make the steps coarse also have most of the energy.
Status rank_by_loss(const Context& context, const graph::Graph& floats, const Precisions& precisions,
                    const Scales& scales, const Samples& samples, std::vector<IntegerLayer>& layers) {
  std::map<std::pair<ValueId, Precision>, double> losses;
  for (const IntegerLayer& layer : layers) {
    for (const ValueId id : activations_of(floats, *layer.node)) losses[{id, precisions[layer.node->outputs[0]]}] = 0;
  }
  TREFOIL_LET(probe, Probe::make(context, floats));
  for (std::size_t index = 0; index < samples.count; ++index) {
    TREFOIL_TRY(probe.run(samples, index));
    for (auto& [tensor, loss] : losses) {
      TREFOIL_LET(values, probe.read(tensor.first));
      const float step = scales.of(tensor.first, tensor.second).quantization().scale();
      std::size_t lost = 0;
      for (const float value : values) lost += static_cast<int>(std::abs(value) < step) - static_cast<int>(value == 0);
      loss += static_cast<double>(lost) / std::max(static_cast<double>(values.size()), 1.0);
    }
  }
  for (IntegerLayer& layer : layers) {
    for (const ValueId id : activations_of(floats, *layer.node)) {
      layer.loss = std::max(layer.loss, losses.at({id, precisions[layer.node->outputs[0]]}));
    }
  }
  std::stable_sort(layers.begin(), layers.end(), [](const auto& a, const auto& b) { return a.loss > b.loss; });
  return {};
}

// A tensor stays float only if its writer and its readers all are, so layers with the same loss go together.
Precisions with_first_widened(const graph::Graph& floats, Precisions precisions,
                              const std::vector<IntegerLayer>& layers, std::size_t count,
                              Precision to = Precision::DynamicInt8) {
  for (const IntegerLayer& layer : layers) {
    if (layer.loss >= layers[count - 1].loss) precisions[layer.node->outputs[0]] = to;
  }
  widen_where_needed(floats, precisions);
  return precisions;
}

// If over a quarter of the layers must be widened, then all are. Conversions would cost more than the rest could save,
// and norms are fused again only in a graph of floats.
std::size_t most_worth_trying(const graph::Graph& floats, const Precisions& precisions,
                              const std::vector<IntegerLayer>& layers) {
  const std::size_t most = layers.size() / 4;
  std::size_t count = most;
  for (; count > 0; count -= std::max<std::size_t>(count / 8, 1)) {
    const Precisions trial = with_first_widened(floats, precisions, layers, count);
    const auto is_widened = [&](const IntegerLayer& layer) { return !is_integer(trial[layer.node->outputs[0]]); };
    if (static_cast<std::size_t>(std::count_if(layers.begin(), layers.end(), is_widened)) <= most) break;
  }
  return count;
}

}  // namespace

Result<Precisions> widen_until_close(const Context& context, const graph::Graph& floats, const Precisions& precisions,
                                     const std::vector<Observation>& seen, const Samples& samples,
                                     const QuantizeOptions& options, const Encoder& encode) {
  std::vector<IntegerLayer> layers;
  bool has_floats = false;
  for (const graph::Node& node : floats.nodes) {
    if (activations_of(floats, node).empty()) continue;
    if (is_integer(precisions[node.outputs[0]])) {
      layers.push_back({&node});
    } else {
      has_floats = true;
    }
  }
  const bool is_demanded = options.min_cosine.has_value();
  const double aim = options.min_cosine.value_or(kUsualAim);
  if (aim == 0 || (!is_demanded && (layers.empty() || has_power_of_two_scales(options.scheme)))) return precisions;

  const Samples few = few_of(samples, floats);
  TREFOIL_LET(wanted, FloatOutputs::record(context, floats, few));
  // The number of trials is not known in advance, so each counts for a part of what is left.
  double left = 1;
  const auto cosine_of = [&](const Precisions& trial) -> Result<double> {
    if (samples.progress) samples.progress(1 - std::exchange(left, left * 0.7));
    TREFOIL_LET(model, encode(trial));
    return wanted.least_cosine(model, /*forgives_last_rounding=*/!is_demanded);
  };
  TREFOIL_LET(narrowest, cosine_of(precisions));
  if (narrowest >= options.min_cosine.value_or(has_floats ? kEnough : kEnoughForIntegers)) return precisions;

  const Precisions all = with_first_widened(floats, precisions, layers, layers.size());
  TREFOIL_LET(widest, layers.empty() ? narrowest : cosine_of(all));
  // A dynamic layer rounds its input too, though in finer steps. Where an outlier spoils even those, floats remain.
  const Precision wider = widest < aim ? Precision::Float : Precision::DynamicInt8;
  const Scales scales(floats, precisions, seen, has_power_of_two_scales(options.scheme));
  TREFOIL_TRY(rank_by_loss(context, floats, precisions, scales, few, layers));
  Precisions best = all;
  std::size_t too_few = 0;
  std::size_t count = most_worth_trying(floats, precisions, layers);
  for (std::size_t enough = count + 1; count > too_few; count = (too_few + enough) / 2) {
    Precisions trial = with_first_widened(floats, precisions, layers, count, wider);
    TREFOIL_LET(cosine, trial == best ? aim : cosine_of(trial));
    (cosine >= aim ? enough : too_few) = count;
    if (cosine >= aim) best = std::move(trial);
    // A few layers more or less are not worth another trial.
    if (enough - too_few <= enough / 8) break;
  }
  if (widest >= aim || best != all) return best;
  if (is_demanded) {
    return invalid("the quantised model would be too far from the float one", "its cosine is ",
                   std::max(widest, narrowest), " at best; asked for ", aim);
  }
  // What is left comes from the weights. Integers are given up only for at least half of the error.
  return 1 - widest < (1 - narrowest) * (has_floats ? 1 : 0.5) ? all : precisions;
}

}  // namespace trefoil::quantization

#include "quantize/dynamic_weights.h"

#include <array>

#include "backend/host_device.h"
#include "core/error.h"
#include "quantize/weights.h"

namespace trefoil::quantization {
namespace {

// LiteRT's own optimised kernel gives wrong results for -8.
constexpr int kMostInt4 = 7;

// Fewer weights save next to nothing, and a channel's scale and zero point take 12 bytes.
bool is_worth_quantizing(const FloatWeights& weights) {
  constexpr std::size_t kLeastWeights = 1024;
  constexpr std::size_t kLeastPerChannel = 8;
  return weights.all.size() >= kLeastWeights && weights.all.size() / weights.largest.size() >= kLeastPerChannel;
}

// LiteRT has no 4-bit depthwise or transposed convolution, and XNNPACK refuses a single channel. A table's rows would
// enter the model with all their error, where a sum averages it out.
bool can_have_four_bits(const graph::Node& node, const FloatWeights& weights) {
  const graph::Operation& operation = node.operation;
  return (operation.as<op::FullyConnected>() != nullptr || operation.as<op::Convolution>() != nullptr) &&
         weights.largest.size() > 1;
}

// With so few levels, it pays to let the largest weights saturate. This finds the step with the least squared error, on
// a histogram of the magnitudes.
double best_int4_step(Span<const float> channel, double largest) {
  constexpr int kBins = 128;
  constexpr int kCandidates = 24;
  constexpr double kShrinkage = 0.95;
  std::array<double, kBins + 1> counts{};
  std::array<double, kBins + 1> sums{};
  for (const float weight : channel) {
    const auto bin = static_cast<std::size_t>(std::abs(weight) / largest * kBins);
    counts[bin] += 1;
    sums[bin] += std::abs(weight);
  }
  double step = largest / kMostInt4;
  double best_step = step;
  double least_error = HUGE_VAL;
  for (int candidate = 0; candidate < kCandidates; ++candidate) {
    // The sum of the weights' squares is left out, as it is the same for all.
    double error = 0;
    for (std::size_t bin = 0; bin < counts.size(); ++bin) {
      if (counts[bin] == 0) continue;
      const double rounded = step * std::min<double>(std::round(sums[bin] / (counts[bin] * step)), kMostInt4);
      error += rounded * (rounded * counts[bin] - 2 * sums[bin]);
    }
    if (error < least_error) {
      least_error = error;
      best_step = step;
    }
    step *= kShrinkage;
  }
  return best_step;
}

}  // namespace

Result<std::optional<DynamicWeights>> quantize_dynamically(const graph::Graph& graph, const graph::Node& node,
                                                           Precision precision) {
  // XNNPACK takes only scales that are normal floats, and multiplies them by that of the input.
  constexpr double kLeastScale = 0x1p-64;
  const graph::Value& original = graph.values[weights_of(graph, node)];
  if (original.info.element_count() == 0) return std::optional<DynamicWeights>();
  TREFOIL_LET(weights, FloatWeights::of(graph, node));
  TREFOIL_LET(can_overflow, is_table_lookup(graph, node) ? false : int8_sums_can_overflow(graph, node));
  const bool is_finite =
      std::all_of(weights.totals.begin(), weights.totals.end(), [](double total) { return std::isfinite(total); });
  if (!is_worth_quantizing(weights) || can_overflow || !is_finite) return std::optional<DynamicWeights>();

  const bool has_four_bits = precision == Precision::DynamicInt4 && can_have_four_bits(node, weights);
  const double most = has_four_bits ? kMostInt4 : INT8_MAX;
  std::vector<float> scales(weights.largest.size());
  for (std::size_t c = 0; c < scales.size(); ++c) {
    const double largest = weights.largest[c];
    const double step = has_four_bits && largest > 0
                            ? best_int4_step({weights.all.data() + c * weights.run, weights.run}, largest)
                            : largest / most;
    scales[c] = static_cast<float>(std::max(step, kLeastScale));
  }
  TREFOIL_LET(memory, HostDevice::allocate_host(weights.all.size()));
  auto* levels = memory.address().as<std::int8_t>();
  for (std::size_t first = 0; first < weights.all.size(); first += weights.run) {
    const double scale = scales[weights.channel_of(first)];
    for (std::size_t i = first; i < first + weights.run; ++i) {
      levels[i] = static_cast<std::int8_t>(std::clamp(std::round(weights.all[i] / scale), -most, most));
    }
  }
  const TensorInfo info(original.info.shape(), DataType::QSYMM8_PER_CHANNEL, QuantizationInfo::per_channel(scales));
  const std::string name = graph.values[node.outputs[0]].name + "/weights";
  return std::optional(DynamicWeights{{name, info, graph::contents_in(memory)}, has_four_bits ? 4 : 8});
}

}  // namespace trefoil::quantization

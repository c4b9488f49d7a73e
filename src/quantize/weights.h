#pragma once

#include "quantize/scales.h"

namespace trefoil::quantization {

/// A layer's float weights, as they are stored. Nothing here copies them, as they may be most of the memory.
struct FloatWeights {
  /// For a node with weights_of it.
  static Result<FloatWeights> of(const graph::Graph& graph, const graph::Node& node);

  std::size_t channel_of(std::size_t i) const { return i / run % largest.size(); }

  Memory memory;
  Span<const float> all;
  std::size_t run;              ///< of neighbours that belong to one output channel
  std::vector<double> largest;  ///< of each channel's magnitudes
  std::vector<double> totals;   ///< likewise
};

struct IntegerWeights {
  graph::Value weights;
  graph::Value bias;
};

/// For a float node of Role::Weighted: whether some int8 input could take a sum beyond the 32 bits that TFLite gives
/// it.
Result<bool> int8_sums_can_overflow(const graph::Graph& graph, const graph::Node& node);

/// For a float node of Role::Weighted, between integers described by `input` and `output`.
/// Unless `mean_input` is empty, the bias makes up for what rounding the weights adds to each channel on average.
Result<IntegerWeights> quantize_weights(const Context& context, const graph::Graph& graph, const graph::Node& node,
                                        const TensorInfo& input, const TensorInfo& output,
                                        const std::vector<double>& mean_input, bool are_powers_of_two);

}  // namespace trefoil::quantization

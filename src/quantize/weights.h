#pragma once

#include "quantize/scales.h"

namespace trefoil::quantization {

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

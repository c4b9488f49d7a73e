// The weights of layers whose activations are floats. TFLite calls this dynamic-range quantisation, as its kernels
// find a scale for the input in each run.
#pragma once

#include <optional>

#include "quantize/layers.h"

namespace trefoil::quantization {

/// Int8 with a scale for each output channel, or for each row of a table.
struct DynamicWeights {
  graph::Value value;
  int bits;  ///< that its elements need: 4 or 8
};

/// For a node with weights_of it. Nothing where the weights had better stay float.
Result<std::optional<DynamicWeights>> quantize_dynamically(const graph::Graph& graph, const graph::Node& node,
                                                           Precision precision);

}  // namespace trefoil::quantization

// One scale for a whole tensor fails where a few channels or tokens are far larger than the rest, as in most trained
// transformers: the rest round to 0. Such layers are quantised dynamically instead, with float activations and int8
// weights.
//
// Trying each layer by itself would take a run of the model for each. So layers are ranked by how much of their data
// rounds away, and a bisection on the outputs' error finds how far down that list to go.
#pragma once

#include "quantize/calibration.h"

namespace trefoil::quantization {

/// Gives the quantised model for some precisions. It need last only until the next call.
using Encoder = std::function<Result<Model>(const Precisions&)>;

/// `precisions`, widened as far as QuantizeOptions::min_cosine asks.
Result<Precisions> widen_until_close(const Context& context, const graph::Graph& floats, const Precisions& precisions,
                                     const std::vector<Observation>& seen, const Samples& samples,
                                     const QuantizeOptions& options, const Encoder& encode);

}  // namespace trefoil::quantization

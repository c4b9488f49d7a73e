#pragma once

#include "quantize/histogram.h"
#include "quantize/layers.h"

namespace trefoil::quantization {

/// What the samples show of one F32 value.
struct Observation {
  Range whole;
  Range clipped;             ///< as the calibration method would have it for 8 bits
  std::vector<double> mean;  ///< of each element; only where a layer with weights reads it and its bias is corrected
};

/// By value.
Result<std::vector<Observation>> calibrate(const Context& context, const graph::Graph& graph, const Samples& samples,
                                           const QuantizeOptions& options);

}  // namespace trefoil::quantization

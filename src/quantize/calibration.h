#pragma once

#include "quantize/histogram.h"
#include "quantize/layers.h"

namespace trefoil::quantization {

/// What the samples show of one F32 value, or what a constant holds.
struct Observation {
  void include(Span<const float> values);

  float least = HUGE_VALF;  ///< Unlike a Range, these two may be infinite, and need not lie around 0.
  float most = -HUGE_VALF;
  float least_peak = HUGE_VALF;  ///< among the rows that a softmax reads or writes, of their largest elements
  Range whole;
  Range clipped;             ///< as the calibration method would have it for 8 bits
  std::vector<double> mean;  ///< of each element; only where a layer with weights reads it and its bias is corrected
  bool saturates = false;    ///< These three are found by masks.h.
  bool makes_mask = false;
  bool reads_mask = false;
  bool is_in_norm = false;  ///< found by norms.h
};

/// By value.
Result<std::vector<Observation>> calibrate(const Context& context, const graph::Graph& graph, const Samples& samples,
                                           const QuantizeOptions& options);

}  // namespace trefoil::quantization

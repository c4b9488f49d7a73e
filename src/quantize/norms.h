// A norm divides by the spread of its input, and so magnifies whatever its own steps have rounded away. Their squares
// also need twice the bits. So a norm is computed in float from its input to its scale and shift.
#pragma once

#include "quantize/calibration.h"

namespace trefoil::quantization {

/// Finds layer, RMS, group, instance and L2 norms, along any axes, in a graph of standard form.
Status keep_norms_in_float(graph::Graph& graph, std::vector<Observation>& seen, Precisions& precisions);

}  // namespace trefoil::quantization

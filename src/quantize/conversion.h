#pragma once

#include "quantize/calibration.h"

namespace trefoil::quantization {

/// The same nodes on integers, with conversions wherever a value is wanted in another type or scale.
Result<graph::Graph> convert_to_integers(const Context& context, const graph::Graph& floats,
                                         const Precisions& precisions, const std::vector<Observation>& seen,
                                         const QuantizeOptions& options);

}  // namespace trefoil::quantization

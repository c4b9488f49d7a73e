#pragma once

#include <set>

#include "quantize/calibration.h"

namespace trefoil::quantization {

/// Only for the writer: no operator of Trefoil's need take the types of a dynamic layer.
struct IntegerGraph {
  graph::Graph graph;
  std::set<ValueId> four_bit_weights{};
  std::map<ValueId, int> weight_bits{};  ///< by the result of each layer that has weights
};

/// The same nodes on integers, with conversions wherever a value is wanted in another type or scale.
Result<IntegerGraph> convert_to_integers(const Context& context, const graph::Graph& floats,
                                         const Precisions& precisions, const std::vector<Observation>& seen,
                                         const QuantizeOptions& options);

}  // namespace trefoil::quantization

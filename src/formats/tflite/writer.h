// From a graph whose nodes each have a TFLite operator to a .tflite file.
#pragma once

#include <trefoil/model.h>

#include <set>

#include "graph/graph.h"
#include "graph/model_source.h"

namespace trefoil::tflite {

bool can_fuse(const Activation& activation);

/// Lists every node that has no such operator.
Status check_writable(const graph::Graph& graph);

/// `original` gives the names for its signature, and the normalisation of its inputs.
/// `four_bit_constants` are int8 values that are stored as INT4, and must fit it.
Result<std::vector<std::byte>> write(const graph::Graph& graph, const ModelSource& original,
                                     const std::set<graph::ValueId>& four_bit_constants);

}  // namespace trefoil::tflite

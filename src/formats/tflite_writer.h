// From a graph whose nodes each have a TFLite operator to a .tflite file.
#pragma once

#include <trefoil/model.h>

#include "graph/graph.h"

namespace trefoil::tflite {

bool can_fuse(const Activation& activation);

/// Lists every node that has no such operator.
Status check_writable(const graph::Graph& graph);

/// The ports give the names for its signature.
Result<std::vector<std::byte>> write(const graph::Graph& graph, Span<const Model::Port> inputs,
                                     Span<const Model::Port> outputs);

}  // namespace trefoil::tflite

#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Folds biases and batch normalisations into the float layer before them. A .tflite file's converter has done that.
Status fold_into_weights(Graph& graph);

}  // namespace trefoil::graph

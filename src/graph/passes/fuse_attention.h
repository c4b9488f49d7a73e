#pragma once

#include "graph/graph.h"

namespace trefoil::graph {

/// Makes one node of float attention that is still two matrix products and a softmax, as it is in a .tflite file.
Status fuse_attention(Graph& graph);

}  // namespace trefoil::graph

#pragma once

#include "graph/graph.h"

namespace trefoil::onnx {

/// Puts together again the float layers that exporters take apart: hard swish, GELU and PReLU, and the biases and batch
/// normalisations that belong in weights. A .tflite file's converter has done this already.
Status fuse_layers(graph::Graph& graph);

}  // namespace trefoil::onnx

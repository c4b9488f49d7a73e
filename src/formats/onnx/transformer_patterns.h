// Recognises the layers of transformers in the nodes that exporters and quantisers write for them.
//
// Like the passes of graph/passes/patterns.h, it matches backwards from a pattern's last node and replaces only that.
// It works on the file's nodes, because there a Transpose is one node however the operand is stored.
#pragma once

#include "formats/onnx/tracer.h"

namespace trefoil::onnx {

/// The node's result as a whole layer, if it ends a pattern that the kernels take.
std::optional<Operand> recognize_transformer_layer(Workspace& workspace, const FileNode& node, const TraceName& trace);

}  // namespace trefoil::onnx

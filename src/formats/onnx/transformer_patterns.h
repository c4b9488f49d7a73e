// Recognises the layers of transformers in the nodes that exporters and quantisers write for them.
//
// Like the passes of graph/passes/patterns.h, it matches backwards from a pattern's last node and replaces only that.
// It works on the file's nodes, because there a Transpose is one node however the operand is stored.
#pragma once

#include <functional>
#include <optional>

#include "formats/onnx/node.h"

namespace trefoil::onnx {

/// A tensor of the file that has been imported, and the node that wrote it, if one did.
struct Traced {
  Operand operand{};
  const FileNode* writer = nullptr;
};
using TraceName = std::function<Traced(const std::string& name)>;

/// The node's result as a whole layer, if it ends a pattern that the kernels take.
std::optional<Operand> recognize_transformer_layer(Workspace& workspace, const FileNode& node, const TraceName& trace);

}  // namespace trefoil::onnx

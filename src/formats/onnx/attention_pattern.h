#pragma once

#include "formats/onnx/tracer.h"

namespace trefoil::onnx {

/// The result of a MatMul as one attention layer, if it is the product of a softmax's weights and the values.
std::optional<Operand> recognize_attention(Workspace& workspace, const FileNode& product, const TraceName& trace);

}  // namespace trefoil::onnx

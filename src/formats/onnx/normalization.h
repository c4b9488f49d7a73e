#pragma once

#include "formats/onnx/transformer_patterns.h"

namespace trefoil::onnx {

/// PyTorch writes a group norm as Reshape, InstanceNormalization and Reshape, which would copy an image out of its
/// channels-last layout. If `node` is the last of those and gave `result`, this gives the same in the input's layout.
std::optional<Operand> recognize_group_norm(Workspace& workspace, const FileNode& node, const TraceName& trace,
                                            const Operand& result);

}  // namespace trefoil::onnx

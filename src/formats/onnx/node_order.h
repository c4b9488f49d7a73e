#pragma once

#include "formats/onnx/file.h"

namespace trefoil::onnx {

/// Moves each node ahead of its first reader, and leaves a list that needs no such move as it is. The standard demands
/// that order, but ONNX Runtime does not, and its own converter to float16 appends the casts of the inputs. The nodes
/// of a cycle stay, for the importer to refuse.
void sort_nodes(std::vector<FileNode>& nodes);

}  // namespace trefoil::onnx

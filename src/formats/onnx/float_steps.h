// Half is a storage type: an operator whose inner steps could overflow it, or lose its precision, takes them in F32.
#pragma once

#include "formats/onnx/node.h"

namespace trefoil::onnx {

/// Goes around the import of a node, and does nothing unless it is such an operator on floats.
class FloatSteps {
 public:
  FloatSteps(Workspace& workspace, const FileNode& node);

  /// Converts the node's inputs to F32.
  Status widen(std::vector<Operand>& inputs);
  /// Converts the first result back, and keeps the steps that led to it out of half precision.
  Status narrow(std::vector<Operand>& results);

 private:
  const FileNode& node_;
  NodeImport n_;
  ValueId first_step_;
  DataType result_type_ = DataType::Unknown;  ///< stays so for other operators
};

}  // namespace trefoil::onnx

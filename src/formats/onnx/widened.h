// Quantised models also store numbers as uint16, int4 and uint4. Trefoil's tensors have no such types, so these are
// held in the next wider one. Arithmetic on them would not wrap where it should, so they may only be converted or
// moved.
#pragma once

#include "formats/onnx/tensor.h"

namespace trefoil::onnx {

struct FileNode;
struct Operand;

struct WidenedType {
  std::int64_t code;  ///< the format's number for it
  const char* name;
  DataType held_as;
  std::int32_t least;
  std::int32_t most;
};

/// Null for any other type.
const WidenedType* widened_type(std::int64_t code);

/// As load_tensor, for a tensor of such a type.
Result<FileTensor> load_widened(StoredTensor stored, ModelFile& file, const OpenBeside& open_beside);

/// Marks the results of a node that have such a type. Fails if the node would compute with one.
Status follow_widened_types(const FileNode& node, const std::vector<Operand>& inputs, std::vector<Operand>& results);

}  // namespace trefoil::onnx

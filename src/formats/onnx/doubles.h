// ONNX's doubles. Trefoil has no such type, so a tensor of them is an F32 value, which every operator can take. Beside
// it the Workspace keeps an S64 value with all 64 bits of each number. Casts, arithmetic, comparisons and the operators
// that only move elements work on those bits, on the host, and so are exact. The other operators compute in float.
#pragma once

#include "formats/onnx/node.h"

namespace trefoil::onnx {

bool is_double(NodeImport& n, ValueId id);
/// The S64 value with the bits of these numbers as doubles. They may be of any type.
ValueId double_bits(NodeImport& n, ValueId id);
/// A new value that is a double.
ValueId to_double(NodeImport& n, ValueId id);
/// A double as another type. Integers are rounded towards zero.
ValueId from_double(NodeImport& n, ValueId id, DataType type);
/// NodeImport::combine, in double.
Operand combine_doubles(NodeImport& n, Formula formula, std::vector<Operand> operands);
/// Whether the operator gives the right bits if it is handed bits in place of numbers.
bool only_moves_elements(std::string_view op);

}  // namespace trefoil::onnx

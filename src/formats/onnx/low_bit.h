// Products of floats with integer weights, in the forms that ONNX models store those.
#pragma once

#include "formats/onnx/node.h"
#include "ops/transformer.h"

namespace trefoil::onnx {

/// The product after a DynamicQuantizeLinear, which has one scale for the whole input.
inline constexpr ops::LowBitFullyConnected kDynamicInt8{8, 0, InputPrecision::CoarseInt8};

/// A constant matrix {depth, outputs} of integers. The scales and any zero points are single numbers, lists with one
/// for each output, or {blocks, outputs}.
struct IntegerMatrix {
  Operand levels;
  Operand scales;
  Operand zero_points;
};

Operand low_bit_product(NodeImport& n, const ops::LowBitFullyConnected& op, const Operand& x,
                        const IntegerMatrix& weights, ValueId bias = graph::kNoValue);
/// The convolution after a DynamicQuantizeLinear of `x`, by the attributes of a ConvInteger. The levels are its
/// weights, and have a single scale and zero point.
Operand dynamic_convolution(NodeImport& n, const Operand& x, const IntegerMatrix& weights, ValueId bias);
/// The product, in floats, of a node's first two inputs, which are integers. The inputs at `scales` and `zero_points`
/// are the first one's, and those right after them the second's.
Operand scaled_integer_product(NodeImport& n, std::size_t scales, std::size_t zero_points,
                               ValueId bias = graph::kNoValue);

}  // namespace trefoil::onnx

// The ONNX operators that we import, a table for each family.
#pragma once

#include "formats/onnx/node.h"

namespace trefoil::onnx {

struct OperatorImport {
  std::string_view name;
  void (*import)(NodeImport& n);
};
using OperatorTable = Span<const OperatorImport>;

OperatorTable attention_operators();
OperatorTable constant_operators();
OperatorTable elementwise_operators();
OperatorTable indexing_operators();
OperatorTable linear_attention_operators();
OperatorTable low_bit_operators();
OperatorTable loss_operators();
OperatorTable matrix_operators();
OperatorTable movement_operators();
OperatorTable normalization_operators();
OperatorTable patch_operators();
OperatorTable quantized_operators();
OperatorTable random_operators();
OperatorTable recurrent_operators();
OperatorTable reduction_operators();
OperatorTable resize_operators();
OperatorTable runtime_attention_operators();
OperatorTable runtime_layer_operators();
OperatorTable sampling_operators();
OperatorTable selection_operators();
OperatorTable sequence_operators();
OperatorTable signal_operators();
OperatorTable window_operators();

void einsum(NodeImport& n);

// The float layers that the quantised operators are made of. They read the node's attributes, but not its inputs.
// A bias may be kNoValue.

Operand convolution(NodeImport& n, const Operand& x, ValueId weights, ValueId bias);
Operand pooling(NodeImport& n, const Operand& x, op::Pooling::Kind kind);
Operand global_average(NodeImport& n, const Operand& x);
Operand matrix_product(NodeImport& n, const Operand& a, const Operand& b);
Operand general_product(NodeImport& n, const Operand& a, const Operand& b, ValueId bias);
Operand concatenation(NodeImport& n, const std::vector<Operand>& parts);
Operand softmax(NodeImport& n, const Operand& x, std::int64_t opset);

}  // namespace trefoil::onnx

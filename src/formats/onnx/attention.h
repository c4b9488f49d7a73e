// What the attention operators of the standard and of ONNX Runtime, and the pattern that exporters write, have in
// common.
//
// An operand "by heads" is {batch, heads, tokens, depth} in the file's terms. It is often stored with its tokens first,
// which the kernels read as it is.
#pragma once

#include "formats/onnx/node.h"
#include "graph/decompositions/transformer.h"

namespace trefoil::onnx {

/// From {batch, tokens, heads * depth}, and back.
Operand split_heads(NodeImport& n, ValueId tokens, std::int32_t heads);
ValueId merge_heads(NodeImport& n, const Operand& by_heads);
/// The tokens of a cache and then the new ones, in the form that passes/append_in_place.h looks for.
Operand after_past(NodeImport& n, const Operand& past, const Operand& tokens);

/// The attribute `scale`, or else one over the root of the query's depth.
float attention_scale(NodeImport& n, const Operand& query);
/// The sum of two additive masks, either of which may be kNoValue.
ValueId both_masks(NodeImport& n, ValueId first, ValueId second);

/// An attention layer's operands, as ops::Attention takes them. The mask is additive and in the file's order, and
/// broadcasts against {batch, heads, queries, keys}.
class AttentionLayer {
 public:
  AttentionLayer(NodeImport& n, const ops::Attention& op, const std::array<Operand, 3>& operands, ValueId mask);

  Operand whole() { return result(n_.add(op_, inputs_)); }
  Operand whole(DataType type) {
    type_ = type;
    return whole();
  }
  decompositions::AttentionSteps in_parts();
  /// The output of either form, by heads and in the query's type.
  Operand result(ValueId output);

 private:
  NodeImport& n_;
  ops::Attention op_;
  std::vector<ValueId> inputs_;
  DataType type_;
};

/// The tables broadcast against `by_heads`, but for their last axis.
Operand rotated(NodeImport& n, const ops::RotaryEmbedding& op, const Operand& by_heads, const Operand& cosines,
                const Operand& sines);
/// A table {positions, pairs} at the `positions` {batch, tokens}, as {batch, 1, tokens, pairs}.
Operand angles_at(NodeImport& n, ValueId table, ValueId positions);

}  // namespace trefoil::onnx

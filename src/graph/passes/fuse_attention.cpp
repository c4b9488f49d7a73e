// The scores of all queries and keys are the largest tensor in a transformer, and ops::Attention never stores them.
//
//   before:  s = MatMul(q, Permute(k)) * scale + mask          after:  y = Attention{scale}(q, k, v, mask)
//            y = MatMul(Softmax(s), v)
//
// The scale and the mask may be missing. ONNX's importer knows many more forms, in formats/onnx/attention_pattern.cpp.
#include "graph/passes/fuse_attention.h"

#include <cmath>

#include "graph/passes/patterns.h"
#include "ops/transformer.h"

namespace trefoil::graph {
namespace {

/// The input of a Permute to this order, or else kNoValue.
ValueId before_permute(const Matcher& match, ValueId id, const Dims& order) {
  const auto* permute = match.made_by<op::Permute>(id);
  return permute != nullptr && permute->order == order ? match.producer(id)->inputs[0] : kNoValue;
}

// Attention reads {batch, tokens, heads, depth} as it is.
void take_tokens_first(const Matcher& match, ValueId& id, bool& has_tokens_first) {
  const ValueId source = before_permute(match, id, {0, 2, 1, 3});
  has_tokens_first = source != kNoValue;
  if (has_tokens_first) id = source;
}

void fuse_into_last_product(Matcher& match, Node& node) {
  decompositions::Builder& b = match.constants;
  const auto* last = node.operation.as<op::MatMul>();
  if (last == nullptr || last->transpose_a || last->transpose_b || b.type(node.outputs[0]) != DataType::F32) return;
  const Node* softmax = match.flow.private_producer(node.inputs[0]);
  if (softmax == nullptr || softmax->operation.as<op::Softmax>() == nullptr) return;
  const float beta = softmax->operation.as<op::Softmax>()->beta;
  ValueId mask = kNoValue;
  Line line = match.line_of(softmax->inputs[0]);
  if (const Node* sum = match.made_by(Formula::Add, softmax->inputs[0]); sum != nullptr && beta == 1) {
    line = match.line_of(sum->inputs[0]);
    mask = sum->inputs[1];
  }
  const auto* first = match.made_by<op::MatMul>(line.base);
  const auto scale = static_cast<float>(line.scale * beta);
  if (first == nullptr || first->transpose_a || line.offset != 0 || !std::isfinite(scale)) return;

  const ValueId query = match.producer(line.base)->inputs[0];
  ValueId key = match.producer(line.base)->inputs[1], value = node.inputs[1];
  const SymbolicShape scores = b.dims(node.inputs[0]);
  for (const ValueId id : {query, key, value, line.base}) {
    const SymbolicShape shape = b.dims(id);
    if (scores.rank() != 4 || shape.rank() != 4 || shape[0] != scores[0] || shape[1] != scores[1]) return;
  }
  // Constant factors are packed, which serves a matrix product better.
  if (b.dims(line.base) != scores || b.is_constant(key) || b.is_constant(value) || b.dims(query)[3].example() == 0 ||
      scores.product().example() == 0 || (mask != kNoValue && (b.rank(mask) != 4 || b.dims(mask)[3] != scores[3]))) {
    return;
  }
  ops::Attention attention{scale};
  attention.zeroes_hidden_rows = false;
  if (const ValueId source = first->transpose_b ? key : before_permute(match, key, {0, 1, 3, 2}); source != kNoValue) {
    take_tokens_first(match, key = source, attention.has_tokens_first[1]);
  } else {
    key = before_permute(match, key, {0, 2, 3, 1});
    attention.has_tokens_first[1] = true;
  }
  if (key == kNoValue) return;
  take_tokens_first(match, value, attention.has_tokens_first[2]);
  node.operation = Operation(attention);
  node.inputs = {query, key, value, mask};
}

}  // namespace

Status fuse_attention(Graph& graph) { return rewrite_float_nodes(graph, fuse_into_last_product); }

}  // namespace trefoil::graph

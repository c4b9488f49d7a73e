// The standard's Attention, RotaryEmbedding and TensorScatter.
#include "formats/onnx/attention.h"

#include <cmath>

#include "formats/onnx/operators.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::onnx {
namespace {

constexpr Dims kTokensBeforeHeads{0, 2, 1, 3};

bool has_tokens_first(const Operand& by_heads) { return by_heads.position(2) < by_heads.position(1); }
Dims rows_order(bool tokens_first) { return tokens_first ? kTokensBeforeHeads : natural_order(4); }

SymbolicShape of_rank_4(SymbolicShape shape) {
  while (shape.rank() < 4) shape.insert(shape.begin(), 1);
  return shape;
}

Operand heads_in_input(NodeImport& n, std::size_t index, const char* count) {
  const Operand x = n.operand(index);
  const std::int32_t heads = n.integer(count, 0);
  if (x.order.rank() == 3) return split_heads(n, n.in_file_order(x), heads);
  n.require(x.order.rank() == 4, "an input needs three axes or four");
  return x;
}

// One that is shorter than the keys hides the rest.
ValueId given_mask(NodeImport& n, Dim keys) {
  if (!n.has_input(3)) return kNoValue;
  const ValueId given = n.input(3);
  const ValueId mask =
      n.type(given) == DataType::Bool ? decompositions::additive_mask(n, given) : n.convert(given, DataType::F32);
  const SymbolicShape shape = n.dims(mask);
  if (shape.empty() || shape.back() == 1 || !n.graph().assume(less(shape.back(), keys))) return mask;
  const SymbolicShape before = filled(shape.rank(), 0);
  SymbolicShape after = before;
  after.back() = keys - shape.back();
  return n.pad(mask, before, after, -HUGE_VAL);
}

void attention(NodeImport& n) {
  const Operand query = heads_in_input(n, 0, "q_num_heads");
  Operand key = heads_in_input(n, 1, "kv_num_heads");
  Operand value = heads_in_input(n, 2, "kv_num_heads");
  if (!n.require(n.has_input(4) == n.has_input(5), "a past needs both keys and values")) return;
  const Dim queries = n.file_dims(query)[2];
  const Dim new_keys = n.file_dims(key)[2];
  if (n.has_input(4)) {
    key = after_past(n, n.operand(4), key);
    value = after_past(n, n.operand(5), value);
  }
  if (!n.ok()) return;
  const Dim keys = n.file_dims(key)[2];

  ops::Attention op{attention_scale(n, query)};
  op.soft_cap = n.real("softcap", 0);
  n.attribute("softmax_precision");  // It is always F32.
  ValueId mask = given_mask(n, keys);
  const auto hide_all_but = [&](ValueId is_seen) {
    mask = both_masks(n, mask, decompositions::additive_mask(n, is_seen));
  };
  const auto hide_keys_after = [&](ValueId first_position) {
    const ValueId positions = n.plus(first_position, n.reshape(n.count_up(DataType::S32, queries), {queries, 1}));
    hide_all_but(decompositions::causally_seen(n, positions, keys, /*window=*/0));
  };
  if (n.has_input(6)) {
    // The keys are a cache with room to spare, and the queries are the last of those that are in use.
    const ValueId lengths = n.reshape(n.convert(n.input(6), DataType::S32), {-1, 1, 1, 1});
    if (n.flag("is_causal")) {
      hide_keys_after(n.minus(lengths, n.number(queries)));
    } else {
      hide_all_but(n.apply(Formula::Less, {n.count_up(DataType::S32, keys), lengths}));
    }
  } else if (n.flag("is_causal")) {
    // The first query goes with the first new key. For the kernel, the last goes with the last.
    op.is_causal = n.graph().assume(equal(queries, new_keys));
    if (!op.is_causal) hide_keys_after(n.number(keys - new_keys));
  }

  AttentionLayer layer(n, op, {query, key, value}, mask);
  const std::int32_t step = n.integer("qk_matmul_output_mode", 0);
  if (step < 0 || step > 3) return n.refuse_attribute("qk_matmul_output_mode", step, "0 to 3");
  Operand result;
  if (n.is_output_read(3)) {
    if (op.soft_cap > 0 && (step == 1 || step == 2)) {
      return n.refuse_attribute("qk_matmul_output_mode", step,
                                "0 or 3 with a softcap, as ONNX's releases disagree on the others");
    }
    const decompositions::AttentionSteps steps = layer.in_parts();
    const ValueId shown[] = {steps.scores, steps.masked, steps.masked, steps.weights};
    n.set_output(n.convert(shown[step], n.type(query.id)), 3);
    result = layer.result(steps.output);
  } else {
    result = layer.whole();
  }
  n.set_output(n.operand(0).order.rank() == 3 ? n.plain(merge_heads(n, result)) : result);
  n.set_output(key, 1);
  n.set_output(value, 2);
}

void rotary_embedding(NodeImport& n) {
  const Operand x = heads_in_input(n, 0, "num_heads");
  const auto angles = [&](std::size_t index) -> Operand {
    if (n.has_input(3)) return angles_at(n, n.input(index), n.input(3));
    if (!n.require(n.operand(index).order.rank() == 3, "without positions, the tables need three axes")) return {};
    return n.plain(n.add(op::ExpandDims{1}, {n.input(index)}));
  };
  const Operand cosines = angles(1);
  const Operand sines = angles(2);
  if (!n.ok()) return;
  const std::int32_t width = n.integer("rotary_embedding_dim", 0);
  const Dim turned = width != 0 ? width : n.file_dims(x)[3];
  n.require(n.graph().assume(equal(turned / 2, n.dims(cosines.id).back())), "the tables need an angle for each pair");
  const Operand result = rotated(n, {n.flag("interleaved")}, x, cosines, sines);
  n.set_output(n.operand(0).order.rank() == 3 ? n.plain(merge_heads(n, result)) : result);
}

void tensor_scatter(NodeImport& n) {
  const ValueId cache = n.input(0);
  const ValueId updates = n.input(1);
  const int axis = n.axis(cache, n.integer("axis", -2));
  const bool wraps = n.choice("mode", {"linear", "circular"}) == "circular";
  if (!n.require(n.rank(updates) == n.rank(cache), "the update needs the rank of the cache")) return;
  const SymbolicShape shape = n.dims(cache);
  const Dim count = n.dims(updates)[axis];
  ValueId positions = n.count_up(DataType::S64, count);
  positions = n.has_input(2) ? n.plus(positions, n.reshape(n.input(2), {shape[0], 1}))
                             : n.broadcast(positions, {shape[0], count});
  if (wraps) positions = n.apply(Formula::Modulo, {positions, n.literal({Shape{}, DataType::S64}, {shape[axis]})});
  n.set_output(decompositions::write_tokens(n, cache, updates, positions, axis));
}

constexpr OperatorImport kAttentionOperators[] = {
    {"Attention", attention},
    {"RotaryEmbedding", rotary_embedding},
    {"TensorScatter", tensor_scatter},
};

}  // namespace

Operand split_heads(NodeImport& n, ValueId tokens, std::int32_t heads) {
  const SymbolicShape shape = n.dims(tokens);
  if (!n.require(shape.rank() == 3 && heads > 0 && n.graph().expect(shape[2]) % heads == 0,
                 "the input needs three axes, and the number of heads must divide the last")) {
    return {};
  }
  return {n.reshape(tokens, {shape[0], shape[1], heads, shape[2].example() / heads}), kTokensBeforeHeads};
}

ValueId merge_heads(NodeImport& n, const Operand& by_heads) {
  const ValueId tokens = n.arrange(by_heads, kTokensBeforeHeads);
  if (!n.ok()) return kNoValue;
  const SymbolicShape shape = n.dims(tokens);
  return n.reshape(tokens, {shape[0], shape[1], shape[2] * shape[3]});
}

Operand after_past(NodeImport& n, const Operand& past, const Operand& tokens) {
  const ValueId earlier = n.in_file_order(past);
  return n.plain(n.add(op::Concatenate{2}, {earlier, n.in_file_order(tokens)}));
}

float attention_scale(NodeImport& n, const Operand& query) {
  const float given = n.real("scale", 0);
  if (given != 0 || !n.ok()) return given;
  return 1 / std::sqrt(static_cast<float>(std::max<std::int64_t>(n.graph().expect(n.file_dims(query)[3]), 1)));
}

ValueId both_masks(NodeImport& n, ValueId first, ValueId second) {
  return first == kNoValue ? second : second == kNoValue ? first : n.plus(first, second);
}

AttentionLayer::AttentionLayer(NodeImport& n, const ops::Attention& op, const std::array<Operand, 3>& operands,
                               ValueId mask)
    : n_(n), op_(op), type_(n.type(operands[0].id)) {
  for (std::size_t i = 0; i < operands.size(); ++i) {
    n.require(is_float(n.type(operands[i].id)), "attention takes only floats");
    op_.has_tokens_first[i] = has_tokens_first(operands[i]);
    inputs_.push_back(n.convert(n.arrange(operands[i], rows_order(op_.has_tokens_first[i])), DataType::F32));
  }
  if (mask != kNoValue && n.ok()) {
    SymbolicShape shape = of_rank_4(n.dims(mask));
    mask = n.reshape(n.convert(mask, DataType::F32), shape);
    if (shape.back() == 1) shape.back() = n.file_dims(operands[1])[2];
    mask = n.broadcast(mask, shape);
  }
  inputs_.push_back(mask);
}

decompositions::AttentionSteps AttentionLayer::in_parts() {
  return decompositions::attention_in_parts(n_, op_, inputs_[0], inputs_[1], inputs_[2], inputs_[3]);
}

Operand AttentionLayer::result(ValueId output) {
  return {n_.convert(output, type_), rows_order(op_.has_tokens_first[0])};
}

Operand rotated(NodeImport& n, const ops::RotaryEmbedding& op, const Operand& by_heads, const Operand& cosines,
                const Operand& sines) {
  const Dims order = rows_order(has_tokens_first(by_heads));
  std::vector<ValueId> inputs;
  for (const Operand& each : {by_heads, cosines, sines}) {
    if (!n.require(is_float(n.type(each.id)), "rotary embedding takes only floats")) return {};
    inputs.push_back(n.convert(n.arrange(n.reshaped(each, of_rank_4(n.file_dims(each))), order), DataType::F32));
  }
  return {n.convert(n.add(op, inputs), n.type(by_heads.id)), order};
}

Operand angles_at(NodeImport& n, ValueId table, ValueId positions) {
  if (!n.require(n.rank(table) == 2 && n.rank(positions) == 2, "the tables and the positions must be matrices"))
    return {};
  return n.plain(n.once(join({"angles ", table, " ", positions}), [&] {
    return n.add(op::ExpandDims{1}, {decompositions::gather(n, table, positions, 0, 0, IndexRange::NonNegative)});
  }));
}

OperatorTable attention_operators() { return kAttentionOperators; }

}  // namespace trefoil::onnx

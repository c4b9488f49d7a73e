// The attention operators of ONNX Runtime's own domain, which its optimiser and its model builder write.
#include <cmath>

#include "formats/onnx/attention.h"
#include "formats/onnx/low_bit.h"
#include "formats/onnx/operators.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::onnx {
namespace {

bool refuse_inputs_from(NodeImport& n, std::size_t first, const char* meaning, std::size_t end = SIZE_MAX) {
  for (std::size_t i = first; i < std::min(end, n.input_count()); ++i) {
    if (n.has_input(i)) n.fail(unsupported("unsupported input", "number ", i, ": ", meaning));
  }
  return n.ok();
}

void refuse_flags(NodeImport& n, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (n.integer(name, 0) > 0) n.refuse_attribute(name, n.integer(name, 0), "0");
  }
}

// Cuts the last axis into a query, a key and a value of these widths.
std::array<ValueId, 3> side_by_side(NodeImport& n, ValueId packed, const std::array<Dim, 3>& widths) {
  n.require(n.rank(packed) > 0 && n.graph().assume(equal(n.dims(packed).back(), widths[0] + widths[1] + widths[2])),
            "the query, key and value must make up the last axis");
  return {n.slice(packed, -1, 0, widths[0]), n.slice(packed, -1, widths[0], widths[0] + widths[1]),
          n.slice(packed, -1, widths[0] + widths[1], INT32_MAX)};
}

// ---- GroupQueryAttention ----

enum GroupInput : std::size_t {
  kPastKey = 3,
  kPastValue,
  kLastPositions,
  kTotal,
  kCosines,
  kSines,
  kPositions,
  kScoreBias,
  kQueryNorm = 14,
  kKeyNorm
};

// Whether the new tokens of each sequence come last, as they do unless some are padding. A guard keeps it so.
bool are_all_full(NodeImport& n, ValueId last_positions, Dim total) {
  // By way of a float, so that the run observes this very number, and the guess is for it.
  const ValueId least = n.once(join({"least ", last_positions}), [&] {
    const ValueId reals = n.convert(last_positions, DataType::F32);
    return n.convert(n.reduce(Formula::Minimum, reals, natural_order(n.rank(reals)), false), DataType::S32);
  });
  const std::vector<Dim> observed = n.observe(least, total.example() - 1);
  return n.ok() && n.graph().assume(equal(observed[0] + 1, total));
}

std::array<Operand, 3> grouped_operands(NodeImport& n) {
  const std::int32_t heads = n.integer("num_heads", 0);
  const std::int32_t shared = n.integer("kv_num_heads", 0);
  std::array<ValueId, 3> parts{n.input(0)};
  if (!n.require(heads > 0 && shared > 0 && n.rank(parts[0]) == 3, "heads, and a query of three axes, are needed"))
    return {};
  if (n.has_input(1)) {
    parts = {parts[0], n.input(1), n.input(2)};
  } else {
    const Dim depth = n.dims(parts[0])[2] / (heads + 2 * Dim(shared));
    parts = side_by_side(n, parts[0], {depth * heads, depth * shared, depth * shared});
  }
  return {split_heads(n, parts[0], heads), split_heads(n, parts[1], shared), split_heads(n, parts[2], shared)};
}

// RMS norm of each head, if the node has that scale.
void normalize_heads(NodeImport& n, Operand& x, std::size_t scale, const char* own_epsilon) {
  const ops::Normalize op{/*centres=*/false, n.real(own_epsilon, n.real("qk_norm_epsilon", 1e-6F))};
  if (!n.has_input(scale)) return;
  const ValueId real = n.convert(x.id, DataType::F32);
  const ValueId factors = n.real_input(scale);
  x.id = n.convert(decompositions::normalize(n, op, real, {-1}, factors, kNoValue), n.type(x.id));
}

// A cache of a fixed capacity, for a text that has outgrown it. It holds the latest tokens in order from its first row,
// and whenever it is full it drops all those that have left the window. The queries attend to it and to the new tokens.
struct WindowedCache {
  ValueId mask;
  ValueId kept_rows;  ///< {batch, capacity}: which of those the next cache consists of
};

WindowedCache slide_window(NodeImport& n, ValueId positions, ValueId last_positions, Dim capacity,
                           std::int32_t window) {
  const SymbolicShape shape = n.dims(positions);
  const ValueId first_new = n.slice(positions, 1, 0, 1);
  const ValueId last = n.reshape(last_positions, {shape[0], 1});
  const ValueId dropped_at_once = n.number(capacity - window + 1);
  const auto first_held = [&](ValueId length) {
    const ValueId beyond = n.apply(Formula::Maximum, {n.minus(length, n.number(window)), n.number(0)});
    return n.times(n.over(beyond, dropped_at_once), dropped_at_once);
  };
  const auto is_old = [&](ValueId position) { return n.apply(Formula::Less, {position, first_new}); };
  const ValueId rows = n.count_up(DataType::S32, capacity);
  const ValueId start = first_held(first_new);
  // The rows that are not in use get a position that no query has reached.
  ValueId held = n.plus(start, rows);
  held = n.apply(Formula::Select, {is_old(held), held, n.number(INT32_MAX)});
  const ValueId keys = n.reshape(n.add(op::Concatenate{1}, {held, positions}), {shape[0], 1, 1, capacity + shape[1]});
  const ValueId ages = n.minus(n.reshape(positions, {shape[0], 1, shape[1], 1}), keys);
  const ValueId is_seen = n.apply(Formula::And, {n.apply(Formula::LessOrEqual, {n.number(0), ages}),
                                                 n.apply(Formula::Less, {ages, n.number(window)})});
  const ValueId kept = n.apply(Formula::Minimum, {n.plus(first_held(n.plus(last, n.number(1))), rows), last});
  const ValueId origins = n.apply(Formula::Select, {is_old(kept), start, n.minus(first_new, n.number(capacity))});
  return {decompositions::additive_mask(n, is_seen), n.minus(kept, origins)};
}

// The cache either grows by the new tokens, or has room for them already, or slides. Each sequence has its own length.
void group_query_attention(NodeImport& n) {
  refuse_inputs_from(n, kScoreBias + 1, "sinks and quantised caches are not supported", kQueryNorm);
  refuse_inputs_from(n, kKeyNorm + 1, "padded chunks of queries are not supported");
  refuse_flags(n, {"smooth_softmax", "qk_output", "kv_cache_bit_width"});
  for (const char* name : {"k_quant_type", "v_quant_type"}) n.choice(name, {"NONE"});
  if (!n.flag("causal", true)) n.refuse_attribute("causal", 0, "1");
  auto [query, key, value] = grouped_operands(n);
  normalize_heads(n, query, kQueryNorm, "q_norm_epsilon");
  normalize_heads(n, key, kKeyNorm, "k_norm_epsilon");
  const SymbolicShape totals = n.sizes(kTotal, "the total length", /*guess=*/1);
  const ValueId last_positions = n.input(kLastPositions);
  const bool has_past = n.has_input(kPastKey);
  if (!n.require(totals.size() == 1 && (!has_past || n.operand(kPastKey).order.rank() == 4),
                 "one total length, and a past of four axes, are needed")) {
    return;
  }
  const Dim batch = n.file_dims(query)[0];
  const Dim tokens = n.file_dims(query)[2];
  const Dim total = totals[0];
  const Dim past = has_past ? n.file_dims(n.operand(kPastKey))[2] : 0;
  if (!n.require(!n.graph().assume(less(total, tokens)), "the total length must include the new tokens")) return;
  const std::int32_t window = std::max(n.integer("local_window_size", -1), 0);
  // ONNX Runtime refuses a sliding cache that is shorter than the window. Here it grows until it is long enough.
  const bool slides = n.flag("sliding_window_cache") && n.require(window > 0, "a sliding cache needs a window") &&
                      n.graph().assume(less(Dim(window) - 1, past) * less(past, total));
  const bool appends =
      !slides && n.graph().assume(equal(past + tokens, total)) && are_all_full(n, last_positions, total);

  const std::string place = join({"positions ", appends ? kNoValue : last_positions, " ", total.id(), " ",
                                  total.example(), " ", tokens.id(), " ", tokens.example()});
  const ValueId positions = n.once(place, [&] {
    if (appends) return n.reshape(decompositions::range(n, DataType::S32, total - tokens, total, 1), {1, tokens});
    // A first prompt starts at 0, even if it ends in padding.
    const ValueId firsts = n.plus(n.reshape(last_positions, {batch, 1}), n.number(1 - tokens));
    return n.plus(n.times(firsts, n.number(less(tokens, total))), n.count_up(DataType::S32, tokens));
  });
  const ops::RotaryEmbedding rotary{n.flag("rotary_interleaved")};
  if (n.flag("do_rotary")) {
    const ValueId places = n.has_input(kPositions) ? n.input(kPositions) : positions;
    const Operand cosines = angles_at(n, n.input(kCosines), places);
    const Operand sines = angles_at(n, n.input(kSines), places);
    query = rotated(n, rotary, query, cosines, sines);
    key = rotated(n, rotary, key, cosines, sines);
  }

  const ops::Attention op{attention_scale(n, query), appends || slides, appends ? window : 0, n.real("softcap", 0)};
  if (slides) {
    if (!n.require(!n.has_input(kScoreBias), "a sliding cache cannot have a bias")) return;
    const WindowedCache cache = slide_window(n, positions, last_positions, past, window);
    const std::array operands{query, after_past(n, n.operand(kPastKey), key),
                              after_past(n, n.operand(kPastValue), value)};
    for (const std::size_t i : {1, 2}) {
      n.set_output(decompositions::gather(n, operands[i].id, cache.kept_rows, 2, 1, IndexRange::NonNegative), i);
    }
    return n.set_output(merge_heads(n, AttentionLayer(n, op, operands, cache.mask).whole()));
  }

  const Dim room = appends ? total : maximum(past, total);
  const auto with_cache = [&](std::size_t index, const Operand& own) {
    if (appends) return has_past ? after_past(n, n.operand(index), own) : own;
    const ValueId updates = n.in_file_order(own);
    const ValueId earlier = has_past ? n.input(index) : n.slice(updates, 2, 0, 0);
    const ValueId cache = n.pad(earlier, {0, 0, 0, 0}, {0, 0, room - past, 0}, 0);
    return n.plain(decompositions::write_tokens(n, cache, updates, positions, 2));
  };
  key = with_cache(kPastKey, key);
  value = with_cache(kPastValue, value);
  n.set_output(key, 1);
  n.set_output(value, 2);

  ValueId mask = n.has_input(kScoreBias) ? n.slice(n.real_input(kScoreBias), -1, 0, total) : kNoValue;
  if (!appends) {
    key.id = n.slice(key.id, 2, 0, total);
    value.id = n.slice(value.id, 2, 0, total);
    mask = both_masks(n, mask, n.once(join({"mask ", positions, " ", window}), [&] {
      const ValueId by_query = n.reshape(positions, {batch, 1, tokens, 1});
      return decompositions::additive_mask(n, decompositions::causally_seen(n, by_query, total, window));
    }));
  }
  n.set_output(merge_heads(n, AttentionLayer(n, op, {query, key, value}, mask).whole()));
}

// ---- Attention and MultiHeadAttention ----

// It has the length of each sequence, perhaps followed by its start, or else 0 for each key that is hidden.
ValueId padding_mask(NodeImport& n, std::size_t index, Dim batch, Dim keys) {
  const float hidden = n.real("mask_filter_value", -10000);
  if (!n.has_input(index) || !n.ok()) return kNoValue;
  const ValueId given = n.convert(n.input(index), DataType::S32);
  return n.once(join({"padding ", given, " ", keys.id(), " ", keys.example(), " ", double{hidden}}), [&] {
    if (n.rank(given) == 2 || n.rank(given) == 3) {
      const ValueId is_seen = n.apply(Formula::Less, {n.scalar(0, given), given});
      const SymbolicShape shape{n.dims(given)[0], 1, n.rank(given) == 3 ? n.dims(given)[1] : 1, n.dims(given).back()};
      return decompositions::additive_mask(n, n.reshape(is_seen, shape), hidden);
    }
    const bool has_starts = n.rank(given) == 1 && !n.graph().assume(equal(n.dims(given)[0], batch));
    if (n.rank(given) != 1 || (has_starts && !n.graph().assume(equal(n.dims(given)[0], 2 * batch)))) {
      return n.fail(unsupported("unsupported form of mask", "it is ", n.dims(given).example()));
    }
    const ValueId places = n.count_up(DataType::S32, keys);
    const auto bounds = [&](Dim first) { return n.reshape(n.slice(given, 0, first, first + batch), {batch, 1, 1, 1}); };
    ValueId is_seen = n.apply(Formula::Less, {places, bounds(0)});
    if (has_starts) is_seen = n.apply(Formula::And, {is_seen, n.apply(Formula::LessOrEqual, {bounds(batch), places})});
    return decompositions::additive_mask(n, is_seen, hidden);
  });
}

void attend_with_masks(NodeImport& n, const std::array<Operand, 3>& operands, std::size_t padding, std::size_t bias) {
  if (!n.ok()) return;
  const SymbolicShape keys = n.file_dims(operands[1]);
  const ValueId added = n.has_input(bias) ? n.real_input(bias) : kNoValue;
  const ValueId mask = both_masks(n, padding_mask(n, padding, keys[0], keys[2]), added);
  const ops::Attention op{attention_scale(n, operands[0]), n.flag("unidirectional")};
  n.set_output(merge_heads(n, AttentionLayer(n, op, operands, mask).whole()));
}

// (query, key, value, bias, padding, bias of the scores, past key, past value)
void multi_head_attention(NodeImport& n) {
  refuse_inputs_from(n, 8, "a shared buffer and beam indirection are not supported");
  const std::int32_t heads = n.integer("num_heads", 0);
  std::array<Operand, 3> operands{n.operand(0)};
  // One or two of them may be packed with the one before, as {batch, tokens, heads, 3 or 2, depth}.
  const std::size_t first_packed = operands[0].order.rank() == 5 ? 0 : n.operand(1).order.rank() == 5 ? 1 : 3;
  for (std::size_t i = 0; i < operands.size() && n.ok(); ++i) {
    if (i < first_packed) {
      operands[i] = n.operand(i);
      continue;
    }
    const ValueId packed = n.input(first_packed);
    const SymbolicShape shape = n.dims(packed);
    const auto part = static_cast<std::int64_t>(i - first_packed);
    operands[i] = n.plain(n.reshape(n.slice(packed, 3, part, part + 1), {shape[0], shape[1], shape[2] * shape[4]}));
  }
  // Keys and values that come by heads have had their bias.
  Dim start = 0;
  for (Operand& x : operands) {
    if (!n.require(x.order.rank() == 3 || x.order.rank() == 4, "an input has the wrong rank")) return;
    if (x.order.rank() == 4) continue;
    ValueId tokens = n.in_file_order(x);
    const Dim width = n.file_dims(x)[2];
    if (n.has_input(3)) tokens = n.plus(tokens, n.slice(n.input(3), 0, start, start + width));
    start = start + width;
    x = split_heads(n, tokens, heads);
  }
  const Dim queries = n.file_dims(operands[0])[2];
  if (n.flag("unidirectional") && n.graph().assume(less(1, queries))) {
    n.require(n.graph().assume(equal(queries, n.file_dims(operands[1])[2])),
              "a causal layer needs a new key for each query");
  }
  for (const std::size_t i : {1, 2}) {
    if (n.has_input(6)) operands[i] = after_past(n, n.operand(5 + i), operands[i]);
    n.set_output(operands[i], i);
  }
  attend_with_masks(n, operands, 4, 5);
}

// The places of the inputs that follow the projection.
struct MaskAndPast {
  std::size_t padding, past, score_bias;
};

void attend_to_projection(NodeImport& n, Operand packed, const MaskAndPast& at) {
  refuse_flags(n, {"do_rotary", "past_present_share_buffer", "rotary_embedding_dim"});
  if (n.has_input(2) && n.ok()) packed = n.combine(Formula::Add, {packed, n.operand(2)});
  const Integers sizes = n.list("qkv_hidden_sizes");
  if (!n.require(packed.order.rank() == 3 && (sizes.empty() || sizes.size() == 3), "three axes and sizes are needed"))
    return;
  const Dim third = n.file_dims(packed)[2] / 3;
  const std::array<ValueId, 3> parts =
      side_by_side(n, n.in_file_order(packed),
                   sizes.empty() ? std::array{third, third, third} : std::array<Dim, 3>{sizes[0], sizes[1], sizes[2]});
  std::array<Operand, 3> operands;
  for (std::size_t i = 0; i < parts.size(); ++i) operands[i] = split_heads(n, parts[i], n.integer("num_heads", 0));

  std::vector<ValueId> present;
  for (const std::int64_t i : {1, 2}) {
    if (n.has_input(at.past) && n.require(n.operand(at.past).order.rank() == 5, "the past needs five axes")) {
      operands[i] = after_past(n, n.squeezed(n.plain(n.slice(n.input(at.past), 0, i - 1, i)), {0}), operands[i]);
    }
    if (n.is_output_read(1)) present.push_back(n.add(op::ExpandDims{0}, {n.in_file_order(operands[i])}));
  }
  if (!present.empty()) n.set_output(n.add(op::Concatenate{0}, present), 1);
  attend_with_masks(n, operands, at.padding, at.score_bias);
}

// (input, weights, bias, padding, past keys and values, bias of the scores)
void projected_attention(NodeImport& n) {
  refuse_inputs_from(n, 6, "a shared buffer is not supported");
  const Operand x = n.operand(0);
  attend_to_projection(n, matrix_product(n, x, n.operand(1)), {3, 4, 5});
}

// (input, weights, bias, the scale of each of the two, padding, the zero point of each, past keys and values)
void quantized_attention(NodeImport& n) {
  refuse_inputs_from(n, 9, "there are only nine");
  attend_to_projection(n, scaled_integer_product(n, /*scales=*/3, /*zero_points=*/6), {5, 8, 9});
}

// ---- Rotary embedding ----

// Both operators take (input, positions, cosines, sines). `angles_of(tokens)` looks up the two tables.
template <class AnglesOf>
void rotate_heads(NodeImport& n, const AnglesOf& angles_of) {
  refuse_flags(n, {"is_packed_batching"});
  if (n.real("scale", 1) != 1) n.refuse_attribute("scale", double{n.real("scale", 1)}, "1");
  Operand x = n.operand(0);
  const ValueId table = n.input(2);
  const bool has_heads = x.order.rank() == 4;
  if (!n.require((has_heads || x.order.rank() == 3) && n.rank(table) == 2, "an input has the wrong rank")) return;
  const Dim pairs = n.dims(table)[1];
  const std::int32_t width = n.integer("rotary_embedding_dim", 0);
  const std::int32_t heads = n.integer("num_heads", 0);
  if (!has_heads) {
    x = split_heads(n, n.in_file_order(x),
                    heads != 0 ? heads : saturate(n.graph().expect(n.file_dims(x)[2] / (2 * pairs))));
  }
  if (!n.require(width == 0 || n.graph().assume(equal(pairs, width / 2)), "the tables need an angle for each pair"))
    return;
  const auto [cosines, sines] = angles_of(n.file_dims(x)[2]);
  const Operand result = rotated(n, {n.flag("interleaved")}, x, cosines, sines);
  n.set_output(has_heads ? result : n.plain(merge_heads(n, result)));
}

// It may be given only the first position.
void runtime_rotary_embedding(NodeImport& n) {
  rotate_heads(n, [&](Dim tokens) {
    ValueId positions = n.input(1);
    if (n.rank(positions) < 2) positions = n.plus(n.reshape(positions, {1, 1}), n.count_up(n.type(positions), tokens));
    return std::array{angles_at(n, n.input(2), positions), angles_at(n, n.input(3), positions)};
  });
}

// Qwen's tokens have three positions, in time, height and width. Each pair of a head turns by one of them.
Operand multimodal_angles(NodeImport& n, ValueId table) {
  const Integers sections = n.list("mrope_section");
  const std::int32_t layout = n.integer("mrope_layout", 0);
  if (layout != 0 && layout != 1) n.refuse_attribute("mrope_layout", layout, "0 or 1");
  const ValueId positions = n.input(1);
  const std::int32_t pairs = n.extent(table, 1);
  if (!n.require(n.rank(positions) == 3 && n.extent(positions, 0) == 3 && sections.size() == 3 &&
                     *std::min_element(sections.begin(), sections.end()) >= 0 &&
                     std::int64_t{sections[0]} + sections[1] + sections[2] == pairs,
                 "three lists of positions, and three sections that make up the tables' width, are needed") ||
      !n.check_table("angles", pairs)) {
    return {};
  }
  return n.plain(n.once(join({"sections ", table, " ", positions, " ", to_dims(sections), " ", layout}), [&] {
    const ValueId rows = decompositions::gather(n, table, positions, 0, 0, IndexRange::NonNegative);
    ValueId angles = n.slice(rows, 0, 0, 1);
    for (std::int32_t kind = 1, first = sections[0]; kind < 3; first += sections[kind++]) {
      std::vector<double> is_own(pairs);
      for (std::int64_t i = 0; i < sections[kind]; ++i) {
        if (const std::int64_t pair = layout == 0 ? first + i : 3 * i + kind; pair < pairs) is_own[pair] = 1;
      }
      const ValueId mask = n.constant({{pairs}, DataType::Bool}, is_own);
      angles = n.apply(Formula::Select, {mask, n.slice(rows, 0, kind, kind + 1), angles});
    }
    return n.move_axis(angles, 0, 1);
  }));
}

void multimodal_rotary_embedding(NodeImport& n) {
  rotate_heads(n, [&](Dim /*tokens*/) {
    return std::array{multimodal_angles(n, n.input(2)), multimodal_angles(n, n.input(3))};
  });
}

constexpr OperatorImport kRuntimeAttentionOperators[] = {
    {"com.microsoft.Attention", projected_attention},
    {"com.microsoft.GroupQueryAttention", group_query_attention},
    {"com.microsoft.MRotaryEmbedding", multimodal_rotary_embedding},
    {"com.microsoft.MultiHeadAttention", multi_head_attention},
    {"com.microsoft.QAttention", quantized_attention},
    {"com.microsoft.RotaryEmbedding", runtime_rotary_embedding},
};

}  // namespace

OperatorTable runtime_attention_operators() { return kRuntimeAttentionOperators; }

}  // namespace trefoil::onnx

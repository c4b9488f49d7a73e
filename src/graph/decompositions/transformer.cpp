#include "graph/decompositions/transformer.h"

#include <algorithm>
#include <cstring>

#include "backend/device.h"
#include "graph/decompositions/decompositions.h"
#include "graph/signature.h"

namespace trefoil::decompositions {
namespace {

constexpr Dims kTokensFirst{0, 2, 1, 3};

ValueId for_each_head(Builder& b, ValueId shared, Dim heads) {
  if (!b.ok()) return kNoValue;
  const SymbolicShape shape = b.dims(shared);
  if (shape[1] == heads) return shared;
  const ValueId lifted = b.reshape(shared, {shape[0], shape[1], 1, shape[2], shape[3]});
  const ValueId repeated = b.broadcast(lifted, {shape[0], shape[1], heads / shape[1], shape[2], shape[3]});
  return b.reshape(repeated, {shape[0], heads, shape[2], shape[3]});
}

struct Levels8 {
  std::size_t outputs;
  std::size_t depth;
  bool is_transposed;
  std::uint8_t raise;
};

// Adding 128 to a byte only flips its top bit, so eight take it at once.
void raise_bytes(std::uint8_t raise, const std::uint8_t* from, std::uint8_t* to, std::size_t count) {
  std::size_t at = 0;
  for (std::uint64_t word = 0; at + sizeof word <= count; at += sizeof word) {
    std::memcpy(&word, from + at, sizeof word);
    word ^= raise * std::uint64_t{0x0101010101010101};
    std::memcpy(to + at, &word, sizeof word);
  }
  for (; at < count; ++at) to[at] = from[at] ^ raise;
}

// In tiles, so that a transposed matrix is read a cache line at a time.
void pack_levels(const Levels8& matrix, std::size_t per_byte, const std::uint8_t* from, std::uint8_t* to) {
  if (per_byte == 1 && !matrix.is_transposed) return raise_bytes(matrix.raise, from, to, matrix.outputs * matrix.depth);
  constexpr std::size_t kTile = 64;
  const std::size_t row_bytes = divide_up(matrix.depth, per_byte);
  const std::size_t row_step = matrix.is_transposed ? 1 : matrix.depth;
  const std::size_t step = matrix.is_transposed ? matrix.outputs : 1;
  for (std::size_t start = 0; start < row_bytes; start += kTile) {
    const std::size_t end = std::min(start + kTile, row_bytes);
    for (std::size_t row = 0; row < matrix.outputs; ++row) {
      const auto level = [&](std::size_t i) { return from[row * row_step + i * step] + matrix.raise; };
      for (std::size_t i = start; i < end && per_byte == 1; ++i) to[row * row_bytes + i] = level(i);
      for (std::size_t i = start; i < end && per_byte == 2; ++i) {
        to[row * row_bytes + i] = (level(2 * i) & 15) | level(std::min(2 * i + 1, matrix.depth - 1)) << 4;
      }
    }
  }
}

}  // namespace

AttentionSteps attention_in_parts(Builder& b, const ops::Attention& op, ValueId query, ValueId key, ValueId value,
                                  ValueId mask) {
  // The whole layer checks the shapes, and is left unused.
  b.add(op, {query, key, value, mask});
  if (!b.ok()) return {kNoValue, kNoValue, kNoValue, kNoValue};
  const auto by_heads = [&](ValueId id, int index) {
    return op.has_tokens_first[index] ? b.permute(id, kTokensFirst) : id;
  };
  query = by_heads(query, 0);
  const SymbolicShape shape = b.dims(query);
  key = for_each_head(b, by_heads(key, 1), shape[1]);
  value = for_each_head(b, by_heads(value, 2), shape[1]);
  if (!b.ok()) return {kNoValue, kNoValue, kNoValue, kNoValue};

  const auto capped = [&](ValueId x) {
    if (op.soft_cap == 0) return x;
    const ValueId cap = b.scalar(op.soft_cap, x);
    return b.times(b.add(Activation::tanh(), {b.over(x, cap)}), cap);
  };
  const auto hidden = [&](ValueId x) {
    if (!op.is_causal) return x;
    const Dim keys = b.dims(key)[2];
    const ValueId positions = b.reshape(range(b, DataType::S32, keys - shape[2], keys, 1), {shape[2], 1});
    return b.plus(x, additive_mask(b, causally_seen(b, positions, keys, op.window)));
  };
  const auto masked = [&](ValueId x) { return hidden(mask != kNoValue ? b.plus(x, mask) : x); };
  const ValueId products = b.add(op::MatMul{false, /*transpose_b=*/true}, {query, key});
  AttentionSteps steps{};
  steps.scores = b.times(products, b.scalar(op.scale, products));
  steps.masked = masked(capped(steps.scores));
  steps.weights = b.add(op::Softmax{}, {steps.masked});
  // Under the causal mask alone a query sees its own key, if there is one for each query.
  if (op.zeroes_hidden_rows && (mask != kNoValue || (op.is_causal && b.dims(key)[2] != shape[2]))) {
    const ValueId is_number = b.apply(Formula::Equal, {steps.weights, steps.weights});
    steps.weights = b.apply(Formula::Select, {is_number, steps.weights, b.scalar(0, products)});
  }
  steps.output = by_heads(b.add(op::MatMul{}, {steps.weights, value}), 0);
  return steps;
}

ValueId rotary_in_parts(Builder& b, const ops::RotaryEmbedding& op, ValueId input, ValueId cosines, ValueId sines) {
  const SymbolicShape shape = b.dims(input);
  const std::int32_t angles = b.extent(cosines, 3);
  const std::int32_t pairs = op.has_angle_per_element ? angles / 2 : angles;
  const auto half = [&](ValueId x, std::int32_t which) {
    return op.is_interleaved ? b.slice(x, 3, which, 2 * pairs, 2) : b.slice(x, 3, which * pairs, (which + 1) * pairs);
  };
  const auto table = [&](ValueId x, std::int32_t which) { return op.has_angle_per_element ? half(x, which) : x; };
  const ValueId x = half(input, 0);
  const ValueId y = half(input, 1);
  std::vector<ValueId> parts{b.minus(b.times(x, table(cosines, 0)), b.times(y, table(sines, 0))),
                             b.plus(b.times(y, table(cosines, 1)), b.times(x, table(sines, 1)))};
  if (op.is_interleaved) {
    for (ValueId& part : parts) part = b.reshape(part, {shape[0], shape[1], shape[2], pairs, 1});
    parts = {b.reshape(b.add(op::Concatenate{4}, parts), {shape[0], shape[1], shape[2], 2 * pairs})};
  }
  if (b.extent(input, 3) > 2 * pairs) parts.push_back(b.slice(input, 3, 2 * pairs, shape[3]));
  return parts.size() == 1 ? parts[0] : b.add(op::Concatenate{3}, parts);
}

ValueId additive_mask(Builder& b, ValueId is_seen, double hidden) {
  const TensorInfo number(Shape{}, DataType::F32);
  return b.apply(Formula::Select, {is_seen, b.constant(number, {0}), b.constant(number, {hidden})});
}

ValueId causally_seen(Builder& b, ValueId positions, Dim keys, std::int32_t window) {
  const ValueId ages = b.minus(positions, b.count_up(DataType::S32, keys));
  const ValueId is_past = b.apply(Formula::LessOrEqual, {b.scalar(0, ages), ages});
  return window > 0 ? b.apply(Formula::And, {is_past, b.apply(Formula::Less, {ages, b.scalar(window, ages)})})
                    : is_past;
}

ValueId write_tokens(Builder& b, ValueId cache, ValueId updates, ValueId positions, int axis) {
  axis = b.axis(cache, axis);
  if (!b.ok()) return kNoValue;
  const SymbolicShape shape = b.dims(cache);
  SymbolicShape part = b.dims(updates);
  bool fits = axis > 0 && part.rank() == shape.rank();
  for (int other = 0; fits && other < shape.rank(); ++other) {
    fits = other == axis || b.graph().assume(equal(part[other], shape[other]));
  }
  if (!fits) {
    return b.fail(invalid("the update must be like the cache but on one axis, which is not the batch", "got ",
                          part.example(), " for axis ", axis, " of ", shape.example()));
  }
  // The gather checks the positions, before they are moved to their own lines of the cache.
  const Dim lines = shape.product(0, axis);
  const Dim inner = shape.product(axis + 1, shape.rank());
  const ValueId checked =
      b.add(ops::Gather{0, IndexRange::NonNegative, /*serves_scatter=*/true},
            {b.count_up(DataType::S32, shape[axis]), b.reshape(positions, {shape[0], 1, part[axis]})});
  const ValueId starts = b.times(b.count_up(DataType::S32, lines), b.number(shape[axis]));
  const ValueId rows = b.plus(b.reshape(starts, {shape[0], shape.product(1, axis), 1}), checked);
  const std::vector<ValueId> operands{b.reshape(cache, {lines * shape[axis], inner}),
                                      b.reshape(rows, {lines * part[axis]}),
                                      b.reshape(updates, {lines * part[axis], inner})};
  return b.reshape(b.add(ops::Scatter{}, operands), shape);
}

ValueId low_bit_weights(Builder& b, ValueId levels, std::int32_t bits, bool is_transposed) {
  if (!b.ok()) return kNoValue;
  const Shape shape = b.shape(levels);
  const std::int32_t outputs = shape[is_transposed ? 1 : 0];
  const std::int32_t depth = shape[is_transposed ? 0 : 1];
  const bool is_signed = stored_as(b.type(levels)) == DataType::S8;
  const Levels8 matrix{static_cast<std::size_t>(outputs), static_cast<std::size_t>(depth), is_transposed,
                       static_cast<std::uint8_t>(is_signed ? 1 << (bits - 1) : 0)};
  const TensorInfo info({outputs, divide_up(depth, 8 / bits)}, DataType::U8);
  const graph::Contents source = b.graph().values[levels].contents;
  const auto read = [=]() -> Result<Memory> {
    TREFOIL_LET(from, source());
    TREFOIL_LET(to, HostDevice::allocate_host(info.byte_size()));
    pack_levels(matrix, 8 / bits, from.address().as<std::uint8_t>(), to.address().as<std::uint8_t>());
    return to;
  };
  const auto identify = [=](std::string& key) {
    graph::sign(key, Dims{'l', outputs, depth, is_transposed, matrix.raise, bits});
    source.identify(key);
  };
  return b.graph().add_value({b.name(), info, graph::Contents(read, identify)});
}

ValueId split_bytes(Builder& b, ValueId bytes, std::int32_t bits) {
  if (!b.ok() || bits == 8) return bytes;
  std::vector<double> parts;
  for (int byte = 0; byte < 256; ++byte) {
    for (int shift = 0; shift < 8; shift += bits) parts.push_back(byte >> shift & ((1 << bits) - 1));
  }
  SymbolicShape shape = b.dims(bytes);
  if (shape.empty()) return b.fail(invalid("packed numbers need an axis"));
  shape.back() = shape.back() * (8 / bits);
  const ValueId table = b.constant({{256, 8 / bits}, DataType::U8}, parts);
  return b.reshape(b.add(ops::Gather{}, {table, b.convert(bytes, DataType::S32)}), shape);
}

}  // namespace trefoil::decompositions

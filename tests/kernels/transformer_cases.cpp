// Low-bit dense layers, attention and rotary embedding.
#include <cmath>

#include "kernels/case.h"
#include "kernels/draws.h"

namespace trefoil::test {
namespace {

template <class Draw>
Operand operand_of(const TensorInfo& info, const Draw& element) {
  Operand operand(info);
  for (std::size_t i = 0; i < operand.size(); ++i) operand.set(i, element());
  return operand;
}

Operand unit_floats(Random& random, const TensorInfo& info) {
  return operand_of(info, [&] { return random.real(-1, 1); });
}

Shape with_some_ones(Random& random, Shape shape) {
  for (int axis = 0; axis < 3; ++axis) shape[axis] = random.one_in(2) ? 1 : shape[axis];
  return shape;
}

}  // namespace

void draw(Random& random, DataType type, Cases<LowBitDensePlan>& cases) {
  if (type != DataType::F32) return;
  ops::LowBitFullyConnected op{random.pick({4, 8}), random.pick({0, 16, 21, 32, 32, 64, 128}),
                               random.pick({InputPrecision::Float, InputPrecision::Half, InputPrecision::Int8})};
  if (random.one_in(4)) op = {8, 0, InputPrecision::CoarseInt8};
  const std::int32_t rows =
      random.pick({1, 1, 2, 3, 4, 5, random.between(6, 18), random.between(13, 35), random.one_in(5) ? 300 : 8});
  const std::int32_t depth = random.one_in(2) ? 32 * random.between(1, 6) : random.between(1, 200);
  const std::int32_t outputs = draw_channels(random);
  const std::int32_t block = op.block_size > 0 ? op.block_size : depth;
  const bool is_constant = !random.one_in(4);
  const auto stored = [&](const Shape& shape, DataType own) { return TensorInfo(shape, own).as_constant(is_constant); };

  Operand input = unit_floats(random, {{rows, depth}, type});
  const std::int32_t usual = random.pick({-127, 127});
  // Integers that reach 127 in each chunk quantise exactly, so that such a layer too is held to the float result.
  for (std::size_t i = 0; i < input.size() && op.precision >= InputPrecision::Int8; ++i) {
    const bool starts_chunk = i % depth % block % 32 == 0;
    // A coarse kernel chooses the top level itself, so only that and 0 are sure to be exact.
    const std::int32_t level = op.precision == InputPrecision::CoarseInt8
                                   ? random.pick({usual, usual, usual, 0, -usual})
                                   : random.between(-127, 127);
    input.set(i, std::ldexp(starts_chunk ? random.pick({-127, 127}) : level, -static_cast<int>(i / depth % 5)));
  }
  const Shape per_block{outputs, divide_up(depth, block)};
  const std::int32_t extreme = random.pick({-1, -1, -1, 0, 255, 40, 216});  // the last two fill a coarse kernel's sums
  const std::int32_t spread = random.pick({128, 128, 80, 20});
  const Shape bytes{outputs, divide_up(depth, 8 / op.bits) + random.pick({0, 0, 3})};
  Layer layer{
      join({op.bits, "-bit weights in blocks of ", op.block_size, ", precision ", static_cast<int>(op.precision)}),
      {std::move(input),
       operand_of(stored(bytes, DataType::U8),
                  [&] { return extreme < 0 ? 128 + random.between(-spread, spread - 1) : extreme; }),
       unit_floats(random, stored(per_block, type))},
      {}};
  // As those from bfloat16 weights, which are packed in two bytes.
  const bool has_short_scales = random.one_in(2);
  Operand& scales = layer.inputs[2];
  for (std::size_t i = 0; i < scales.size() && has_short_scales; ++i)
    scales.set(i, std::round(scales.get(i) * 128) / 128);
  const auto zero_point = [&] { return random.between(0, (1 << op.bits) - 1); };
  layer.inputs.push_back(random.one_in(2) ? Operand() : operand_of(stored(per_block, DataType::U8), zero_point));
  layer.inputs.push_back(random.one_in(2) ? Operand() : unit_floats(random, stored({outputs}, type)));
  if (random.one_in(3)) op.activation = Activation::clamp(random.pick({0.0F, -1.0F}), random.pick({6.0F, INFINITY}));
  layer.description += ", " + describe(op.activation);
  add_case(op, std::move(layer), cases);
}

void draw(Random& random, DataType type, Cases<AttentionPlan>& cases) {
  if (type != DataType::F32 && type != DataType::F16) return;
  const std::int32_t batch = random.between(1, 2);
  const std::int32_t shared = random.between(1, 2);
  const std::int32_t heads = shared * random.pick({1, 1, 3, 4});
  const std::int32_t queries = random.pick({1, 1, 1, 2, 7, 13, 30, 70, 130});
  // Many queries have their keys copied together first.
  const std::int32_t keys = queries > 100 ? random.between(1, 20) : random.pick({queries, queries, 1, 5, 64, 67, 150});
  const std::int32_t depth = random.pick({3, 8, 16, 21, 64});
  const std::int32_t value_depth = random.pick({depth, depth, 1, 72});
  ops::Attention op{random.power(-3, 1), random.one_in(2)};
  op.window = op.is_causal && random.one_in(3) ? random.between(1, 80) : 0;
  op.soft_cap = random.one_in(4) ? random.power(-1, 4) : 0;
  op.zeroes_hidden_rows = random.one_in(2);

  Layer layer{join({"attention, causal ", int{op.is_causal}, ", window ", op.window, ", cap ", op.soft_cap}), {}, {}};
  for (Shape shape :
       {Shape{batch, heads, queries, depth}, {batch, shared, keys, depth}, {batch, shared, keys, value_depth}}) {
    // As a cache with room to grow.
    const std::int32_t head_stride = (shape[2] + random.between(0, 3)) * shape[3];
    const DataType own = layer.inputs.empty() ? DataType::F32 : type;
    TensorInfo info = TensorInfo(shape, own).with_strides({shape[1] * head_stride, head_stride, shape[3], 1});
    if ((op.has_tokens_first[layer.inputs.size()] = random.one_in(2)))
      info = {{shape[0], shape[2], shape[1], shape[3]}, own};
    layer.inputs.push_back(unit_floats(random, info));
  }
  const auto bias = [&] { return random.one_in(4) ? -HUGE_VALF : random.real(-2, 2); };
  const TensorInfo mask(with_some_ones(random, {batch, heads, queries, keys}), DataType::F32);
  layer.inputs.push_back(random.one_in(2) ? Operand() : operand_of(mask, bias));
  add_case(op, std::move(layer), cases);
}

void draw(Random& random, DataType type, Cases<RotaryPlan>& cases) {
  if (type != DataType::F32) return;
  const std::int32_t pairs = random.between(1, 33);
  const Shape shape{random.between(1, 2), random.between(1, 5), random.between(1, 9),
                    2 * pairs + random.pick({0, 0, 5})};
  ops::RotaryEmbedding op{random.one_in(3)};
  op.has_angle_per_element = !op.is_interleaved && random.one_in(2);
  Shape table = with_some_ones(random, shape);
  table[3] = op.has_angle_per_element ? 2 * pairs : pairs;
  const Layer layer{
      join({"rotary, interleaved ", int{op.is_interleaved}}),
      {unit_floats(random, {shape, type}), unit_floats(random, {table, type}), unit_floats(random, {table, type})},
      {}};
  add_case(op, layer, cases);
}

}  // namespace trefoil::test

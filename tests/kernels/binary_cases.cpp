#include <algorithm>
#include <utility>

#include "core/types.h"
#include "kernels/case.h"
#include "kernels/draws.h"

namespace trefoil::test {
namespace {

// The second operand as networks have it, of the same shape or per channel, or else broadcast in any way.
Shape draw_partner(Random& random, const Shape& whole) {
  if (whole.rank() == 0 || random.one_in(3)) return whole;
  if (random.one_in(2)) return {whole[whole.rank() - 1]};
  return random.one_in(5) ? Shape{} : draw_broadcast(random, whole);
}

// A short cut in rounding may be wrong for only one pair of bytes.
Layer every_pair_of_bytes(Random& random, DataType type) {
  Layer layer{"", {draw_operand(random, {256, 1}, type), draw_operand(random, {256}, type), {}}, {}};
  for (std::size_t i = 0; i < 256; ++i) layer.inputs[0].bytes[i] = layer.inputs[1].bytes[i] = static_cast<std::byte>(i);
  return layer;
}

Layer two_operands(Random& random, DataType type) {
  if (element_size(type) == 1 && random.one_in(10)) return every_pair_of_bytes(random, type);
  // Now and then enough elements to be shared among threads, or to be worth a table of every pair of bytes.
  Shape a = random.one_in(25) ? Shape{1, 30, random.between(20, 30), random.between(100, 131)} : draw_shape(random);
  Shape b = draw_partner(random, a);
  if (random.one_in(8)) a = draw_broadcast(random, a);
  if (random.one_in(5)) std::swap(a, b);
  Layer layer{"", {draw_operand(random, a, type), draw_operand(random, b, type), {}}, {}};
  if (is_quantized(type) && random.one_in(6)) {
    const QuantizationInfo& first = layer.inputs[0].info.quantization();
    const float ratio = random.one_in(2) ? 1 : random.power(-20, 20);
    layer.inputs[1].info = TensorInfo(b, type, {first.scale() * ratio, first.zero_point()});
  }
  return layer;
}

template <class Op>
void add_binary(Random& random, const Op& op, Layer layer, Cases<BinaryPlan>& cases) {
  if (!infer(op, layer)) return;
  const std::size_t input = random.between(0, 1);
  if (random.one_in(2) && layer.inputs[input].info.shape() == layer.output.shape()) layer.in_place = input;
  if (random.one_in(6)) sprinkle_special_values(random, layer.inputs[input]);
  add_case(op, std::move(layer), cases);
}

template <class Op>
void add_arithmetic(Random& random, const char* name, double typical_result, Layer layer, Cases<BinaryPlan>& cases) {
  const DataType type = layer.inputs[0].info.data_type();
  layer.output = draw_output(random, type, typical_result);
  const Op op{type == DataType::S32 ? Activation{} : draw_clamp(random, layer.output)};
  layer.description = join({name, ", ", describe(op.activation)});
  add_binary(random, op, std::move(layer), cases);
}

void add_prelu(Random& random, Layer layer, Cases<BinaryPlan>& cases) {
  layer.output = draw_output(random, layer.inputs[0].info.data_type(), typical_value(layer.inputs[0]));
  layer.description = "PReLU";
  add_binary(random, op::PRelu{}, std::move(layer), cases);
}

void add_fused_sum(Random& random, double typical_result, Layer layer, Cases<BinaryPlan>& cases) {
  const DataType type = layer.inputs[0].info.data_type();
  layer.output = draw_output(random, type, typical_result);
  op::Add2D op;
  if (random.one_in(2)) {
    layer.inputs[2] = draw_operand(random, draw_partner(random, layer.inputs[0].info.shape()), type);
  } else {
    op.activation = random.one_in(3) ? draw_clamp(random, layer.output) : Activation::leaky_relu(random.real(-1, 2));
  }
  layer.description = "Add2D, " + describe(op.activation);
  add_binary(random, op, std::move(layer), cases);
}

}  // namespace

void draw(Random& random, DataType type, Cases<BinaryPlan>& cases) {
  Layer layer = two_operands(random, type);
  const double a = typical_value(layer.inputs[0]);
  const double b = typical_value(layer.inputs[1]);
  switch (random.between(0, type == DataType::S32 ? 3 : 7)) {
    case 0:
    case 1:
      return add_arithmetic<op::Add>(random, "add", std::max(a, b), std::move(layer), cases);
    case 2:
      return add_arithmetic<op::Subtract>(random, "subtract", std::max(a, b), std::move(layer), cases);
    case 3:
      return add_arithmetic<op::Multiply>(random, "multiply", a * b, std::move(layer), cases);
    case 4:
    case 5:
      return add_prelu(random, std::move(layer), cases);
    default:
      return add_fused_sum(random, std::max(a, b), std::move(layer), cases);
  }
}

}  // namespace trefoil::test

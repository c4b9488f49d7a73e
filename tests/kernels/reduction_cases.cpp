// Mean, softmax and norms.
#include "core/types.h"
#include "kernels/case.h"
#include "kernels/draws.h"

namespace trefoil::test {
namespace {

// Values from one end of the range: two sums that leave 32 bits if they are int16, or many that leave 16 bits.
void add_long_mean(Random& random, DataType type, Cases<MeanPlan>& cases) {
  const int axis = random.between(0, 1);
  const bool is_wide = random.one_in(2);
  Shape shape{is_wide ? 70 : 2, is_wide ? 70 : 2};
  shape[axis] = is_wide ? random.between(129, 600) : random.between(70'000, 80'000);
  Operand input(TensorInfo(shape, type, draw_quantization(random, type)));
  const IntegerRange range = stored_range(type);
  const std::int32_t least = random.pick({range.min, range.max - 100});
  for (std::size_t i = 0; i < input.size(); ++i) input.set(i, least + random.between(0, 100));
  const TensorInfo output(type, input.info.quantization());
  add_case(op::ReduceMean{{axis}}, {join({"mean over axis ", axis}), {std::move(input)}, output}, cases);
}

}  // namespace

void draw(Random& random, DataType type, Cases<MeanPlan>& cases) {
  if (is_quantized(type) && random.one_in(6)) return add_long_mean(random, type, cases);
  Shape shape;
  op::ReduceMean op;
  if (random.one_in(3)) {
    const Size2D image = draw_image_size(random, 400);
    shape = {random.between(1, 2), image.height, image.width, draw_channels(random)};
    op.axes = {1, 2};
  } else if (random.one_in(5)) {
    shape = {random.between(1, 400), random.between(2, 9), random.pick({1, 1, 2, 7, 15})};
    op.axes = {1};
  } else if (random.one_in(5)) {
    shape = {random.between(1, 2), random.between(4, 300), random.between(2, 40), random.between(2, 9)};
    op.axes = {1, 3};
  } else if (random.one_in(6)) {
    shape = {random.between(1, 3), random.between(256, 1100)};
    op.axes = {1};
  } else {
    shape = draw_shape(random, 1);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (random.one_in(2)) op.axes.push_back(axis);
    }
  }
  Operand input = draw_operand(random, shape, type);
  const TensorInfo output = is_quantized(type) && random.one_in(4) ? TensorInfo(type, input.info.quantization())
                                                                   : draw_output(random, type, typical_value(input));
  if (random.one_in(4)) {
    return add_case(ops::ReduceSum{op.axes}, {join({"sum over ", op.axes}), {std::move(input)}, output}, cases);
  }
  add_case(op, {join({"mean over ", op.axes}), {std::move(input)}, output}, cases);
}

void draw(Random& random, DataType type, Cases<SoftmaxPlan>& cases) {
  const Shape shape = random.one_in(5) ? Shape{random.between(1, 3), random.between(500, 1100)} : draw_shape(random, 1);
  const op::Softmax op{random.one_in(2) ? 1 : random.power(-4, 2)};
  QuantizationInfo quantization;
  if (is_quantized(type) && random.one_in(3)) {
    quantization = draw_quantization(random, type, random.power(-26, 2));
  } else if (is_quantized(type)) {
    quantization =
        type == DataType::QSYMM16 ? QuantizationInfo(0x1p-15F) : QuantizationInfo(0x1p-8F, stored_range(type).min);
  }
  const TensorInfo output(type, quantization);
  add_case(op, {join({"softmax with beta ", op.beta}), {draw_operand(random, shape, type)}, output}, cases);
}

void draw(Random& random, DataType type, Cases<NormalizePlan>& cases) {
  if (!is_float(type)) return;
  const Shape shape = random.one_in(5) ? Shape{random.between(1, 3), random.between(500, 1100)} : draw_shape(random, 1);
  const ops::Normalize op{/*centres=*/!random.one_in(3), random.power(-30, 0)};
  Operand input = draw_operand(random, shape, type);
  // A mean that dwarfs the spread, whose square also overflows a half.
  const double mean = random.one_in(3) ? (type == DataType::F16 ? 300 : 1e5) : 0;
  for (std::size_t i = 0; i < input.size(); ++i) input.set(i, input.get(i) + mean);
  Layer layer{join({op.centres ? "layer" : "RMS", " norm with epsilon ", op.epsilon}), {std::move(input)}, {}};
  for (int i = 0; i < 2; ++i) {
    layer.inputs.push_back(random.one_in(3) ? Operand() : draw_operand(random, {shape[shape.rank() - 1]}, type));
  }
  add_case(op, std::move(layer), cases);
}

}  // namespace trefoil::test

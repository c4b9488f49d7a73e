// Mean and softmax.
#include "core/types.h"
#include "kernels/case.h"
#include "kernels/draws.h"

namespace trefoil::test {

void draw(Random& random, DataType type, Cases<MeanPlan>& cases) {
  Shape shape;
  op::ReduceMean op;
  if (random.one_in(3)) {
    const Size2D image = draw_image_size(random, 400);
    shape = {random.between(1, 2), image.height, image.width, draw_channels(random)};
    op.axes = {1, 2};
  } else if (is_quantized(type) && random.one_in(6)) {
    // Long enough for a sum of int16 to leave 32 bits.
    const bool along_rows = random.one_in(2);
    const std::int32_t length = random.between(66'000, 80'000);
    shape = along_rows ? Shape{2, length} : Shape{length, 2};
    op.axes = {along_rows ? 1 : 0};
  } else {
    shape = draw_shape(random, 1);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (random.one_in(2)) op.axes.push_back(axis);
    }
  }
  Operand input = draw_operand(random, shape, type);
  const TensorInfo output = is_quantized(type) && random.one_in(4) ? TensorInfo(type, input.info.quantization())
                                                                   : draw_output(random, type, typical_value(input));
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

}  // namespace trefoil::test

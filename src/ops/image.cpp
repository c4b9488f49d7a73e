#include <algorithm>

#include "ops/checks.h"
#include "ops/window.h"

namespace trefoil::ops {
namespace {

Window window_of(const op::Pooling& op, const Shape& image) {
  return op.is_global ? Window{{image[1], image[2]}, {}, {}, {}} : Window{op.window, op.stride, {}, op.padding};
}

Status check_sum_fits(std::int64_t pixels, DataType type) {
  if (!is_quantized(type)) return {};
  const std::int32_t limit = INT32_MAX / (stored_range(type).max + 2);
  if (pixels <= limit) return {};
  return unsupported("the window's sum would overflow", "it has ", pixels, " pixels; the limit is ", limit,
                     ". ReduceMean has none");
}

// Resizing works on stored values, so plain bytes can take the kernels of quantised ones.
DataType resized_as(DataType type) { return type == DataType::U8 ? DataType::QASYMM8 : type; }

bool always_meets_image(const WindowAxis& axis) {
  return axis.output == 0 ||
         (axis.input > 0 && axis.source(0, axis.size - 1) >= 0 && axis.source(axis.output - 1, 0) < axis.input);
}

}  // namespace

Status infer(const op::Pooling& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_image("input", inputs[0]));
  TREFOIL_TRY(check_clamp(op.activation));
  if (op.kind > op::Pooling::Kind::L2) return invalid("unknown kind of pooling");
  if (op.kind > op::Pooling::Kind::Average && !is_float(inputs[0]->data_type())) {
    return unsupported("sum and L2 pooling take only floats", "input is ", *inputs[0]);
  }
  const Shape& image = inputs[0]->shape();
  const Window window = window_of(op, image);
  TREFOIL_TRY(window.check(image));
  const WindowAxis y = window.y(image);
  const WindowAxis x = window.x(image);
  if (!always_meets_image(y) || !always_meets_image(x)) {
    return invalid("some windows would hold only padding", "it must be smaller than the ", y.size, "x", x.size,
                   " window");
  }
  if (op.kind == op::Pooling::Kind::Average) {
    TREFOIL_TRY(check_sum_fits(std::min(y.size, y.input) * std::min(x.size, x.input), inputs[0]->data_type()));
  }
  return settle_output_like(output, {image[0], y.output, x.output, image[3]}, *inputs[0]);
}

PoolPlan lower(const op::Pooling& op, Inputs inputs, const TensorInfo& output) {
  const Shape& image = inputs[0]->shape();
  const Window window = window_of(op, image);
  OutputStage stage = output_stage(output, op.activation);
  stage.zero_point = 0;
  return {op.kind, output.data_type(), image[0], window.y(image), window.x(image), image[3], stage};
}

Status infer(const op::Scale& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_input("input", inputs[0]));
  const DataType type = resized_as(inputs[0]->data_type());
  if (!is_float(type) && !is_quantized(type)) {
    return unsupported("unsupported data type", "input is ", type,
                       "; accepted: F32, F16, BF16, QASYMM8, QASYMM8_SIGNED, QSYMM16, U8");
  }
  TREFOIL_TRY(check_rank("input", *inputs[0], 4));
  if (op.interpolation > op::Scale::Interpolation::Area || op.sampling > op::Scale::Sampling::AlignCorners) {
    return invalid("unknown interpolation or sampling");
  }
  const Shape& image = inputs[0]->shape();
  if (std::min({op.size.height, op.size.width, image[1], image[2]}) < 1) {
    return invalid("images need at least one pixel", "input is ", image, " and size is ", op.size.height, "x",
                   op.size.width);
  }
  // Positions are floats, and each row and column has an entry in a table.
  constexpr std::int32_t kLongestSide = 1 << 24;
  if (std::max({op.size.height, op.size.width, image[1], image[2]}) > kLongestSide) {
    return invalid("image too large", "input is ", image, " and size is ", op.size.height, "x", op.size.width,
                   "; the limit is ", kLongestSide, " pixels a side");
  }
  if (op.interpolation == op::Scale::Interpolation::Area) {
    const std::int64_t box = (image[1] / op.size.height + 2LL) * (image[2] / op.size.width + 2LL);
    TREFOIL_TRY(check_sum_fits(box, type));
  }
  return settle_output_like(output, {image[0], op.size.height, op.size.width, image[3]}, *inputs[0]);
}

ResizePlan lower(const op::Scale& op, Inputs inputs, const TensorInfo& output) {
  const Shape& image = inputs[0]->shape();
  const ResizePlan::Axis y{image[1], op.size.height};
  const ResizePlan::Axis x{image[2], op.size.width};
  return {op.interpolation, op.sampling, resized_as(output.data_type()), image[0], y, x, image[3]};
}

}  // namespace trefoil::ops

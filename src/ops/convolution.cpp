#include <algorithm>

#include "ops/checks.h"
#include "ops/weights.h"
#include "ops/window.h"

namespace trefoil::ops {
namespace {

Status check_operands(Inputs inputs, const Activation& activation) {
  TREFOIL_TRY(check_image("input", inputs[0]));
  TREFOIL_TRY(check_input("weights", inputs[1]));
  TREFOIL_TRY(check_rank("weights", *inputs[1], 4));
  TREFOIL_TRY(check_not_empty(*inputs[1]));
  return check_clamp(activation);
}

// Callers check this before the bias, whose length means nothing if the axes are in another order.
Status channel_mismatch(Inputs inputs, const char* expected) {
  return invalid("the weights do not fit the input's channels", "input is ", inputs[0]->shape(), " and weights are ",
                 inputs[1]->shape(), "; the order of axes is [batch, height, width, in] and ", expected);
}

template <class Op>
Window window_of(const Op& op, Inputs inputs) {
  const Shape& weights = inputs[1]->shape();
  return {{weights[1], weights[2]}, op.stride, op.dilation, op.padding};
}

Status settle_image(const Window& window, Inputs inputs, std::int32_t channels, TensorInfo& output) {
  const Shape& image = inputs[0]->shape();
  TREFOIL_TRY(window.check(image));
  return settle_output(output, {image[0], window.y(image).output, window.x(image).output, channels},
                       weighted_output_type(inputs));
}

// For weights laid out as {out, height, width, in / groups}.
ConvolutionPlan image_plan(Inputs inputs, const TensorInfo& output, const Activation& activation, WindowAxis y,
                           WindowAxis x) {
  ConvolutionPlan plan = weighted_plan(*inputs[0], *inputs[1], inputs[2], output, activation);
  plan.batch = output.shape()[0];
  plan.y = y;
  plan.x = x;
  plan.group_inputs = inputs[1]->shape()[3];
  plan.groups = std::max<std::int32_t>(inputs[0]->shape()[3] / plan.group_inputs, 1);
  plan.group_outputs = output.shape()[3] / plan.groups;
  plan.weight_strides = {plan.taps() * plan.group_inputs, plan.group_inputs, 1};
  return plan;
}

// The convolution that a deconvolution is the transpose of.
Window forward_window(const op::Deconvolution& op, Inputs inputs) {
  return {{inputs[1]->shape()[1], inputs[1]->shape()[2]}, op.stride, {}, op.padding};
}

std::int32_t spread(std::int32_t input, std::int32_t size, std::int32_t stride, std::int32_t cropped, bool same) {
  return saturate(same ? std::int64_t{input} * stride : (input - 1LL) * stride + size - cropped);
}

}  // namespace

Status infer(const op::Convolution& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_operands(inputs, op.activation));
  if (op.method > op::Convolution::Method::Winograd) return invalid("unknown method of convolution");
  const std::int32_t channels = inputs[0]->shape()[3];
  const Shape& weights = inputs[1]->shape();
  if (channels == 0 || channels % weights[3] != 0 || weights[0] % (channels / weights[3]) != 0) {
    return channel_mismatch(inputs, "[out, height, width, in / groups], with out a multiple of groups");
  }
  TREFOIL_TRY(check_weights(*inputs[0], *inputs[1], inputs[2], weights[0]));
  return settle_image(window_of(op, inputs), inputs, weights[0], output);
}

ConvolutionPlan lower(const op::Convolution& op, Inputs inputs, const TensorInfo& output) {
  const Window window = window_of(op, inputs);
  ConvolutionPlan plan =
      image_plan(inputs, output, op.activation, window.y(inputs[0]->shape()), window.x(inputs[0]->shape()));
  plan.method = op.method;
  return plan;
}

Status infer(const op::DepthwiseConvolution& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_operands(inputs, op.activation));
  const std::int32_t channels = inputs[0]->shape()[3];
  const Shape& weights = inputs[1]->shape();
  if (channels == 0 || weights[0] != 1 || weights[3] % channels != 0) {
    return channel_mismatch(inputs, "[1, height, width, in * multiplier]");
  }
  TREFOIL_TRY(check_weights(*inputs[0], *inputs[1], inputs[2], weights[3]));
  return settle_image(window_of(op, inputs), inputs, weights[3], output);
}

ConvolutionPlan lower(const op::DepthwiseConvolution& op, Inputs inputs, const TensorInfo& output) {
  const Shape& image = inputs[0]->shape();
  const Window window = window_of(op, inputs);
  ConvolutionPlan plan = image_plan(inputs, output, op.activation, window.y(image), window.x(image));
  plan.groups = image[3];
  plan.group_inputs = 1;
  plan.group_outputs = output.shape()[3] / plan.groups;
  plan.weight_strides = {1, output.shape()[3], 1};
  return plan;
}

Status infer(const op::Deconvolution& op, Inputs inputs, TensorInfo& output) {
  TREFOIL_TRY(check_operands(inputs, op.activation));
  const Shape& image = inputs[0]->shape();
  const Shape& weights = inputs[1]->shape();
  if (image[3] != weights[3]) return channel_mismatch(inputs, "[out, height, width, in]");
  TREFOIL_TRY(check_weights(*inputs[0], *inputs[1], inputs[2], weights[0]));
  const Window window = forward_window(op, inputs);
  TREFOIL_TRY(window.check());

  const Padding2D& crop = op.padding;
  const Size2D size = op.output_size.value_or(
      Size2D{spread(image[1], weights[1], op.stride.height, crop.top + crop.bottom, crop.is_same),
             spread(image[2], weights[2], op.stride.width, crop.left + crop.right, crop.is_same)});
  const Shape shape{image[0], size.height, size.width, weights[0]};
  if (size.height < 1 || size.width < 1 || !window.check(shape).ok() || window.y(shape).output != image[1] ||
      window.x(shape).output != image[2]) {
    return invalid("the output size does not convolve back to the input's", "output would be ", shape, " and input is ",
                   image);
  }
  return settle_output(output, shape, weighted_output_type(inputs));
}

ConvolutionPlan lower(const op::Deconvolution& op, Inputs inputs, const TensorInfo& output) {
  const Window window = forward_window(op, inputs);
  ConvolutionPlan plan = image_plan(inputs, output, op.activation, window.y(output.shape()), window.x(output.shape()));
  std::swap(plan.y.input, plan.y.output);
  std::swap(plan.x.input, plan.x.output);
  plan.transposed = true;
  return plan;
}

}  // namespace trefoil::ops

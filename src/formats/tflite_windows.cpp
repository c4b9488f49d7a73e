// The rarer convolutions and pools, said in the common ones.
#include <algorithm>
#include <cstring>

#include "formats/tflite_composition.h"

namespace trefoil::tflite {
namespace {

Padding2D padding(const Composition& b) {
  return b.flag(schema::window::kIsValidPadding) ? Padding2D{} : Padding2D::same();
}

ValueId l2_pool(Composition& b) {
  using namespace schema::pool;
  using namespace schema::window;
  const ValueId input = b.input(0);
  if (!b.check_float(input)) return kNoValue;
  const op::Pooling mean{op::Pooling::Kind::Average,
                         {b.option(kHeight), b.option(kWidth)},
                         {b.option(kStrideY), b.option(kStrideX)},
                         padding(b)};
  return b.activated(b.apply(Formula::Sqrt, {b.add(mean, {b.times(input, input)})}), kActivation);
}

// From {batch, frames, height, width, channels} to {batch, windows, taps, height, width, channels}.
ValueId frames_in_windows(Composition& b, ValueId video, std::int32_t taps) {
  const std::int64_t frames = b.shape(video)[1];
  const std::int32_t stride = b.option(schema::conv3d::kStrideZ);
  const std::int32_t dilation = b.option(schema::conv3d::kDilationZ);
  if (taps < 1 || stride < 1 || dilation < 1) {
    return b.fail(invalid("the depth's window, stride and dilation must be positive", "got ", taps, ", ", stride,
                          " and ", dilation));
  }
  const std::int64_t span = std::int64_t{taps - 1} * dilation + 1;
  const std::int64_t windows = divide_up<std::int64_t>(padding(b).is_same ? frames : frames - span + 1, stride);
  if (windows < 1) return b.fail(invalid("the window is deeper than the input", span, " against ", frames));
  const std::int32_t missing = saturate(std::max<std::int64_t>((windows - 1) * stride + span - frames, 0));
  if (missing > 0) video = b.add(op::Pad{{0, missing / 2, 0, 0, 0}, {0, missing - missing / 2, 0, 0, 0}}, {video});
  const ValueId starts = b.reshape(recipes::sequence(b, DataType::S32, windows, 0, stride), {saturate(windows), 1});
  return recipes::gather(b, video, b.plus(starts, recipes::sequence(b, DataType::S32, taps, 0, dilation)), 1);
}

// The frames of each window become the channels of one image.
ValueId convolution_3d(Composition& b) {
  using namespace schema::conv3d;
  const Shape input = b.shape(b.input(0));
  const Shape filter = b.shape(b.input(1));  // {depth, height, width, in, out}
  const Result<Activation> activation = b.node().activation(kActivation);
  if (!b.check_float(b.input(0)) || !b.check(activation.status())) return kNoValue;
  if (input.rank() != 5 || filter.rank() != 5 || input[4] != filter[3]) {
    return b.fail(invalid("the input and the weights need 5 axes and the same channels", input, " and ", filter));
  }
  const ValueId frames = frames_in_windows(b, b.input(0), filter[0]);
  const std::int32_t windows = b.shape(frames)[1];
  const std::int32_t channels = filter[0] * filter[3];
  const ValueId images = b.reshape(b.move_axis(frames, 2, 4), {input[0] * windows, input[2], input[3], channels});
  const ValueId weights =
      b.reshape(b.permute(b.input(1), {4, 1, 2, 0, 3}), {filter[4], filter[1], filter[2], channels});
  const op::Convolution op{
      {b.option(kStrideY), b.option(kStrideX)}, padding(b), {b.option(kDilationY), b.option(kDilationX)}, *activation};
  const ValueId result = b.add(op, {images, weights, b.input(2)});
  const Shape shape = b.shape(result);
  return b.reshape(result, {input[0], windows, shape[1], shape[2], shape[3]});
}

constexpr Builtin kBuiltins[] = {
    {"CONV_3D", composed<convolution_3d>, 2, 106},
    {"L2_POOL_2D", composed<l2_pool>, 1, 5},
};

}  // namespace

Span<const Builtin> window_builtins() { return {kBuiltins, std::size(kBuiltins)}; }

// MediaPipe's options are these three numbers as they lie in memory.
Status transposed_convolution_with_bias(NodeImport& node) {
  constexpr std::int32_t kSame = 1, kValid = 2;
  struct {
    std::int32_t padding;
    std::int32_t stride_x;
    std::int32_t stride_y;
  } options{};
  const Span<const std::byte> bytes = node.stored().custom_options;
  if (bytes.size() < sizeof options) {
    return invalid("the options are too short", "got ", bytes.size(), " bytes; expected ", sizeof options);
  }
  std::memcpy(&options, bytes.data(), sizeof options);
  if (options.padding != kSame && options.padding != kValid) {
    return unsupported("unsupported padding", "code ", options.padding, "; accepted: SAME, VALID");
  }
  const op::Deconvolution op{{options.stride_y, options.stride_x},
                             options.padding == kSame ? Padding2D::same() : Padding2D{}};
  return node.finish(op, {node.input(0), node.input(1), node.input(2)});
}

}  // namespace trefoil::tflite

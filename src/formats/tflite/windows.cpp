// The rarer convolutions and pools, said in the common ones.
#include <algorithm>
#include <cstring>

#include "formats/tflite/composition.h"
#include "ops/window.h"

namespace trefoil::tflite {
namespace {

Padding2D padding(Composition& b) {
  const Result<Padding2D> named = b.node().padding();
  return b.check(named.status()) ? *named : Padding2D{};
}

ValueId l2_pool(Composition& b) {
  using namespace schema::pool;
  using namespace schema::window;
  const op::Pooling op{op::Pooling::Kind::L2,
                       {b.option(kHeight), b.option(kWidth)},
                       {b.option(kStrideY), b.option(kStrideX)},
                       padding(b)};
  return b.activated(b.add(op, {b.input(0)}), kActivation);
}

ValueId convolution_3d(Composition& b) {
  using namespace schema::conv3d;
  const Result<Activation> activation = b.node().activation(kActivation);
  if (!b.check_float(b.input(0)) || !b.check(activation.status())) return kNoValue;
  const ValueId weights = b.permute(b.input(1), {4, 0, 1, 2, 3});
  op::Convolution3D op{
      {{b.option(kStrideY), b.option(kStrideX)}, padding(b), {b.option(kDilationY), b.option(kDilationX)}, *activation},
      {b.option(kStrideZ)},
      b.option(kDilationZ)};
  if (padding(b).is_same && op.depth.stride > 0) {
    const std::int32_t frames = b.shape(b.input(0))[1];
    const std::int64_t span = (b.shape(weights)[1] - 1LL) * op.depth_dilation + 1;
    const std::int32_t missing =
        std::max(saturate((divide_up(frames, op.depth.stride) - 1LL) * op.depth.stride + span - frames), 0);
    op.depth.front = missing / 2;
    op.depth.back = missing - op.depth.front;
  }
  return decompositions::convolution_3d(b, op, b.input(0), weights, b.input(2));
}

// (the output's shape, weights {depth, height, width, out, in}, volume, bias)
ValueId deconvolution_3d(Composition& b) {
  using namespace schema::conv3d;
  const Result<Activation> activation = b.node().activation(kActivation);
  const Dims shape = b.dims(0, "the output shape");
  if (!b.check_float(b.input(2)) || !b.check(activation.status())) return kNoValue;
  if (b.option(kDilationZ) != 1 || b.option(kDilationY) != 1 || b.option(kDilationX) != 1) {
    return b.fail(unsupported("a transposed convolution cannot be dilated"));
  }
  if (shape.rank() != 5) return b.fail(invalid("the output shape needs 5 extents", "got ", shape));
  const ValueId weights = b.permute(b.input(1), {3, 0, 1, 2, 4});
  // The crop is the padding of the convolution that leads from the output to the input.
  const ops::Window forward{{b.shape(weights)[1], 1}, {b.option(kStrideZ), 1}, {}, padding(b)};
  const Shape column{1, shape[1], 1, 1};
  if (!b.check(forward.check(column))) return kNoValue;
  const WindowAxis z = forward.y(column);
  if (z.output != b.shape(b.input(2))[1] || shape[0] != b.shape(b.input(2))[0] || shape[4] != b.shape(weights)[0]) {
    return b.fail(invalid("the output shape does not fit the input", "got ", shape, " for ", b.shape(b.input(2))));
  }
  const op::Deconvolution plane{
      {b.option(kStrideY), b.option(kStrideX)}, padding(b), Size2D{shape[2], shape[3]}, *activation};
  const op::Depth crop{z.stride, z.padding, z.source(z.output - 1, z.size) - z.input};
  return decompositions::deconvolution_3d(b, plane, crop, b.input(2), weights, b.input(3));
}

constexpr Builtin kWindowBuiltins[] = {
    {"CONV_3D", composed<convolution_3d>, 2, 106},
    {"CONV_3D_TRANSPOSE", composed<deconvolution_3d>, 3, 106},
    {"L2_POOL_2D", composed<l2_pool>, 1, 5},
};

}  // namespace

Span<const Builtin> window_builtins() { return {kWindowBuiltins, std::size(kWindowBuiltins)}; }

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

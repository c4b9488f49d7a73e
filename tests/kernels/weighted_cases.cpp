// Convolutions, dense layers and matrix products.
#include <algorithm>

#include "backend/host_epilogue.h"
#include "core/types.h"
#include "kernels/case.h"
#include "kernels/draws.h"
#include "kernels/with_opencl.h"

namespace trefoil::test {
namespace {

// Most layers are small, so that there can be many. A few are large enough to be blocked and shared among threads.
std::int32_t draw_product_budget(Random& random) {
  if (is_simulated()) return 10'000;
  return random.one_in(12) ? 2'500'000 : 200'000;
}

Operand draw_weights(Random& random, DataType input_type, const Shape& shape, std::int32_t channels) {
  DataType type = input_type == DataType::QSYMM16 ? DataType::QASYMM8_SIGNED : input_type;
  QuantizationInfo quantization = draw_quantization(random, type, 0.01);
  if (type == DataType::QASYMM8_SIGNED && !random.one_in(3)) {
    std::vector<float> scales(channels);
    // Trained networks have dead channels, whose scales are next to nothing.
    for (float& scale : scales) scale = draw_scale(random, random.one_in(40) ? 1e-12 : 0.01);
    type = DataType::QSYMM8_PER_CHANNEL;
    quantization = QuantizationInfo::per_channel(scales);
  } else if (type == DataType::QASYMM8_SIGNED && (input_type == DataType::QSYMM16 || random.one_in(2))) {
    quantization = {quantization.scale()};
  }
  return draw_operand(random, TensorInfo(shape, type, quantization).as_constant(!random.one_in(4)));
}

Operand draw_bias(Random& random, DataType input_type, std::int32_t channels, double typical_sum) {
  if (random.one_in(5)) return {};
  const bool is_constant = !random.one_in(10);
  if (is_float(input_type)) return draw_operand(random, TensorInfo({channels}, input_type).as_constant(is_constant));
  const bool is_wide = input_type == DataType::QSYMM16 && !random.one_in(3);
  Operand bias(TensorInfo({channels}, is_wide ? DataType::S64 : DataType::S32).as_constant(is_constant));
  const double limit = is_wide ? 0x1p50 : INT32_MAX;
  for (std::size_t i = 0; i < bias.size(); ++i) {
    bias.set(i, random.real(-1, 1) * (random.one_in(40) ? limit : std::min(typical_sum, limit)));
  }
  return bias;
}

// Each of the `channels` outputs of a pixel sums `depth` products.
Layer weighted_layer(Random& random, DataType type, const Shape& input_shape, const Shape& weight_shape,
                     std::int32_t channels, std::int32_t depth) {
  Operand input = draw_operand(random, input_shape, type);
  Operand weights = draw_weights(random, type, weight_shape, channels);
  const Moments x(input);
  const Moments w(weights);
  const double typical_sum =
      1 + std::sqrt(depth) * x.root_mean_square * w.root_mean_square + depth * std::fabs(x.mean * w.mean);
  Operand bias = draw_bias(random, type, channels, typical_sum);
  const TensorInfo output = draw_output(random, type, typical_sum * input.info.quantization().scale() * 0.01);
  return {"", {std::move(input), std::move(weights), std::move(bias)}, output};
}

struct Geometry {
  Size2D window;
  Size2D stride{};
  Size2D dilation{};

  std::int32_t taps() const { return window.height * window.width; }
  Size2D reach() const { return {(window.height - 1) * dilation.height + 1, (window.width - 1) * dilation.width + 1}; }
};

Geometry square(std::int32_t window, std::int32_t stride) { return {{window, window}, {stride, stride}}; }

Geometry draw_geometry(Random& random) {
  Geometry geometry = square(random.pick({1, 2, 3, 3, 5}), random.pick({1, 1, 2, 3}));
  if (random.one_in(2)) geometry.window = {random.between(1, 5), random.between(1, 7)};
  if (random.one_in(3)) geometry.stride = {random.between(1, 3), random.between(1, 3)};
  if (random.one_in(4)) geometry.dilation = {random.between(1, 3), random.between(1, 3)};
  return geometry;
}

void add_fused(Random& random, const op::Convolution& op, Layer layer, Cases<ConvolutionPlan>& cases) {
  if (!infer(op, layer)) return;
  const DataType type = layer.output.data_type();
  Shape addend = layer.output.shape();
  const std::int32_t channels = addend[3];
  if (random.one_in(2)) addend[3] = random.between(1, channels);
  ops::FusedLayer fused{op};
  const auto append = [&](const ops::PostOp::Operator& post_op, Operand operand) {
    // As in a network, the clamp is the addition's.
    std::get<op::Convolution>(fused.layer).activation = {};
    fused.post_ops.push_back({post_op, static_cast<std::uint8_t>(layer.inputs.size())});
    layer.inputs.push_back(std::move(operand));
  };
  const bool has_slopes = !random.one_in(3);
  if (!random.one_in(3)) append(op::Add{has_slopes ? Activation{} : op.activation}, draw_operand(random, addend, type));
  // No slope is above 1, which would magnify the sum's rounding.
  Operand slopes(TensorInfo({channels}, type).as_constant());
  for (std::size_t i = 0; i < slopes.size(); ++i) slopes.set(i, random.real(-1, 1));
  if (has_slopes) append(op::PRelu{}, slopes);
  if (layer.output.element_count() == 0) return;
  const FusedPlan plan = host::absorb_post_ops(ops::lower(fused, layer.descriptors(), layer.output));
  if (plan.post_ops.empty()) cases.push_back({plan.convolution, std::move(layer)});
}

template <class Op>
void add_sliding(Random& random, DataType type, const Geometry& geometry, std::int32_t inputs, const Shape& weights,
                 Cases<ConvolutionPlan>& cases) {
  constexpr bool kIsDepthwise = std::is_same_v<Op, op::DepthwiseConvolution>;
  const std::int32_t outputs = weights[kIsDepthwise ? 3 : 0];
  const std::int32_t batch = random.pick({1, 1, 1, 2, 3});
  const std::int32_t output_pixels = draw_product_budget(random) / product(weights) / batch;
  const Size2D image = draw_image_size(random, output_pixels * geometry.stride.height * geometry.stride.width);
  Layer layer = weighted_layer(random, type, {batch, image.height, image.width, inputs}, weights, outputs,
                               product(weights) / outputs);
  Op op{geometry.stride, draw_padding(random, image, geometry.reach()), geometry.dilation,
        draw_clamp(random, layer.output)};
  if (!op.padding.is_same && random.one_in(10)) {
    // Some windows then hold nothing but padding.
    op.padding.top += geometry.reach().height;
    op.padding.right += geometry.reach().width;
  }
  layer.description =
      join({kIsDepthwise ? "depthwise " : "", "convolution, stride ", describe(op.stride), ", dilation ",
            describe(op.dilation), ", padding ", describe(op.padding), ", ", describe(op.activation)});
  if constexpr (!kIsDepthwise) {
    if (is_float(type) && random.one_in(3)) return add_fused(random, op, std::move(layer), cases);
  }
  add_case(op, std::move(layer), cases);
}

void add_convolution(Random& random, DataType type, const Geometry& geometry, std::int32_t group_inputs,
                     std::int32_t groups, Cases<ConvolutionPlan>& cases) {
  const std::int32_t most_outputs = std::max(20'000 / (groups * group_inputs * geometry.taps()), 19);
  const std::int32_t group_outputs = std::min(draw_channels(random), groups > 1 ? random.between(1, 19) : most_outputs);
  const Shape weights{groups * group_outputs, geometry.window.height, geometry.window.width, group_inputs};
  add_sliding<op::Convolution>(random, type, geometry, groups * group_inputs, weights, cases);
}

void add_depthwise(Random& random, DataType type, const Geometry& geometry, std::int32_t multiplier,
                   Cases<ConvolutionPlan>& cases) {
  const std::int32_t inputs = divide_up(draw_channels(random), multiplier);
  const Shape weights{1, geometry.window.height, geometry.window.width, inputs * multiplier};
  add_sliding<op::DepthwiseConvolution>(random, type, geometry, inputs, weights, cases);
}

// As the last layer of a segmentation model has them.
std::int32_t draw_columns(Random& random) {
  return random.one_in(5) ? random.pick({1, 1, 2, 3}) : draw_channels(random);
}

void add_deconvolution(Random& random, DataType type, Cases<ConvolutionPlan>& cases) {
  Geometry geometry = draw_geometry(random);
  geometry.dilation = {};
  const Size2D window = geometry.window;
  const Size2D stride = geometry.stride;
  const Shape weights{std::min(draw_columns(random), random.pick({3, 35, 35})), window.height, window.width,
                      std::min(draw_channels(random), 40)};
  const std::int32_t batch = random.pick({1, 1, 2});

  // Drawn from the output's side, where any size and padding will do.
  const Size2D size = draw_image_size(random, draw_product_budget(random) / product(weights) * stride.width);
  const Padding2D padding = draw_padding(random, size, window);
  const Size2D image = padding.is_same
                           ? Size2D{divide_up(size.height, stride.height), divide_up(size.width, stride.width)}
                           : Size2D{(size.height + padding.top + padding.bottom - window.height) / stride.height + 1,
                                    (size.width + padding.left + padding.right - window.width) / stride.width + 1};
  Layer layer = weighted_layer(random, type, {batch, image.height, image.width, weights[3]}, weights, weights[0],
                               weights[3] * divide_up(geometry.taps(), stride.height * stride.width));
  const op::Deconvolution op{stride, padding, size, draw_clamp(random, layer.output)};
  layer.description = join(
      {"deconvolution, stride ", describe(stride), ", padding ", describe(padding), ", ", describe(op.activation)});
  add_case(op, std::move(layer), cases);
}

std::int32_t draw_depth(Random& random) { return random.one_in(4) ? random.between(601, 1400) : draw_channels(random); }

void add_dense(Random& random, DataType type, Cases<ConvolutionPlan>& cases) {
  const std::int32_t depth = draw_depth(random);
  const std::int32_t columns = std::min(draw_columns(random), 40'000 / depth);
  const std::int32_t most_rows = std::clamp(draw_product_budget(random) / (depth * columns), 1, 70);
  const std::int32_t rows = random.one_in(2) ? 1 : random.between(1, most_rows);
  if (element_size(type) == 1 && random.one_in(2)) {
    Layer layer = weighted_layer(random, type, {rows, depth}, {depth, columns}, columns, depth);
    layer.output = TensorInfo(DataType::S32);
    layer.description = "integer sums";
    return add_case(ops::IntegerProduct{}, std::move(layer), cases);
  }
  Layer layer = weighted_layer(random, type, {rows, depth}, {columns, depth}, columns, depth);
  const op::FullyConnected op{draw_clamp(random, layer.output)};
  layer.description = "dense, " + describe(op.activation);
  add_case(op, std::move(layer), cases);
}

Shape matrices(Shape batch, std::int32_t rows, std::int32_t columns, bool transposed) {
  batch.push_back(transposed ? columns : rows);
  batch.push_back(transposed ? rows : columns);
  return batch;
}

}  // namespace

void add_convolution(Random& random, DataType type, std::int32_t window, std::int32_t stride, std::int32_t group_inputs,
                     std::int32_t groups, Cases<ConvolutionPlan>& cases) {
  add_convolution(random, type, square(window, stride), group_inputs, groups, cases);
}

// Half of the draws are the shapes that networks are made of, which backends have fast paths for.
void draw(Random& random, DataType type, Cases<ConvolutionPlan>& cases) {
  switch (random.between(0, 11)) {
    case 0:
      return add_convolution(random, type, square(1, 1), draw_channels(random), 1, cases);
    case 1:
      return add_convolution(random, type, square(3, 1), random.pick({16, 16, 17, 24, 32, 35, 64}), 1, cases);
    case 2: {
      const std::int32_t window = random.pick({3, 3, 5});
      return add_convolution(random, type, square(window, random.between(1, 2)), 3, 1, cases);
    }
    case 3:
    case 4:
      return add_depthwise(random, type, square(3, random.between(1, 2)), 1, cases);
    case 5:
      return add_depthwise(random, type, random.pick({square(5, 1), square(5, 2), square(7, 1), square(7, 2)}), 1,
                           cases);
    case 6: {
      Geometry geometry = draw_geometry(random);
      if (random.one_in(2)) geometry.window = {1, random.between(3, 17)};
      return add_depthwise(random, type, geometry, random.pick({1, 1, 2, 3, 4, 8}), cases);
    }
    case 7:
    case 8: {
      const Geometry geometry = draw_geometry(random);
      const std::int32_t groups = random.pick({1, 1, 1, 2, 3, 8});
      const std::int32_t inputs =
          groups > 1 && random.one_in(2) ? random.between(2, 4) : divide_up(draw_channels(random), groups);
      return add_convolution(random, type, geometry, inputs, groups, cases);
    }
    case 9:
      return add_deconvolution(random, type, cases);
    default:
      return add_dense(random, type, cases);
  }
}

void draw(Random& random, DataType type, Cases<MatMulPlan>& cases) {
  // The layers below seldom suit the kernel that leaves its matrix unpacked.
  if (type == DataType::F32 && random.one_in(4)) {
    const Operand a = draw_operand(random, {3, 20}, type), b = draw_operand(random, {20, 37}, type);
    add_case(op::MatMul{}, {"matmul of few rows", {a, b}, {}}, cases);
  }
  Shape batch;
  for (int rank = random.pick({0, 1, 1, 2, 2, 4}); batch.rank() < rank;) {
    batch.push_back(random.between(1, rank > 2 ? 2 : 3));
  }
  const std::int32_t depth = random.one_in(3) ? 8 * random.between(1, 16) : draw_depth(random);
  const std::int32_t columns = std::min(draw_columns(random), divide_up(40'000, depth * product(batch)));
  const std::int32_t rows =
      random.between(1, std::clamp(draw_product_budget(random) / (depth * columns * product(batch)), 1, 40));
  const op::MatMul op{random.one_in(2), random.one_in(2)};
  const Shape a = matrices(random.one_in(2) ? batch : draw_broadcast(random, batch), rows, depth, op.transpose_a);
  const Shape b = matrices(random.one_in(2) ? batch : draw_broadcast(random, batch), depth, columns, op.transpose_b);
  Layer layer = weighted_layer(random, type, a, b, columns, depth);
  layer.inputs[2] = {};
  layer.description = join({"matmul", op.transpose_a ? ", a transposed" : "", op.transpose_b ? ", b transposed" : ""});
  add_case(op, std::move(layer), cases);
}

}  // namespace trefoil::test

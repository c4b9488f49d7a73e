#include "cli/standard_layers.h"

#include <cmath>

#include "cli/random_data.h"
#include "core/error.h"
#include "core/types.h"

namespace trefoil::cli {
namespace {

// The quantisation is irregular, as in trained models, so that no kernel wins by a shortcut for round numbers.
constexpr float kInputScale = 0.0235F;
constexpr float kOutputScale = 0.0413F;
constexpr std::int32_t kInputZeroPoint = -3;
constexpr std::int32_t kOutputZeroPoint = 5;

class LayerMaker {
 public:
  explicit LayerMaker(DataType type) : type_(type) {}

  StandardLayer convolution(int kernel, int stride, int side, int in, int out) const {
    // A pointwise layer's name leaves its stride of 1 unsaid.
    const std::string strided = kernel > 1 ? join({"s", stride}) : "";
    return weighted(join({"conv", size_name(kernel), strided, "_", image_name(side, in), "_", out}),
                    op::Convolution{{stride, stride}, Padding2D::same()}, image(side, in), {out, kernel, kernel, in},
                    image(divide_up(side, stride), out));
  }

  StandardLayer depthwise(int kernel, int stride, int side, int channels) const {
    return weighted(join({"dw", size_name(kernel), "s", stride, "_", image_name(side, channels)}),
                    op::DepthwiseConvolution{{stride, stride}, Padding2D::same()}, image(side, channels),
                    {1, kernel, kernel, channels}, image(divide_up(side, stride), channels));
  }

  StandardLayer fully_connected(int in, int out) const {
    return weighted(join({"fc_", in, "_", out}), op::FullyConnected{}, {1, in}, {out, in}, {1, out});
  }

  StandardLayer prelu(int side, int channels) const {
    const Shape shape = image(side, channels);
    const TensorInfo slopes = tensor({channels}, {0.0037F, -11}).as_constant();
    return {"prelu_" + image_name(side, channels), op::PRelu{}, {input(shape), slopes}, output(shape)};
  }

  StandardLayer add(int side, int channels) const {
    const Shape shape = image(side, channels);
    return {"add_" + image_name(side, channels), op::Add{}, {input(shape), tensor(shape, {0.0311F, 7})}, output(shape)};
  }

  StandardLayer max_pool(int window, int stride, int side, int channels) const {
    return {join({"maxpool", size_name(window), "s", stride, "_", image_name(side, channels)}),
            op::Pooling{op::Pooling::Kind::Max, {window, window}, {stride, stride}, Padding2D::same()},
            {input(image(side, channels))},
            input(image(divide_up(side, stride), channels))};
  }

  StandardLayer softmax(int classes) const {
    return {
        join({"softmax_", classes}), op::Softmax{}, {input({1, classes})}, tensor({1, classes}, {1.0F / 256, -128})};
  }

 private:
  static Shape image(int side, int channels) { return {1, side, side, channels}; }
  static std::string size_name(int side) { return join({side, "x", side}); }
  static std::string image_name(int side, int channels) { return join({size_name(side), "x", channels}); }

  TensorInfo tensor(const Shape& shape, const QuantizationInfo& quantization) const {
    return {shape, type_, is_float(type_) ? QuantizationInfo() : quantization};
  }
  TensorInfo input(const Shape& shape) const { return tensor(shape, {kInputScale, kInputZeroPoint}); }
  TensorInfo output(const Shape& shape) const { return tensor(shape, {kOutputScale, kOutputZeroPoint}); }

  /// Scaled so that sums of `terms` random products seldom saturate the output.
  TensorInfo weights(const Shape& shape, int channels, int terms) const {
    if (is_float(type_)) return {shape, type_};
    std::vector<float> scales(static_cast<std::size_t>(channels));
    for (std::size_t i = 0; i < scales.size(); ++i) {
      scales[i] = static_cast<float>(7 + i % 7) / (1000 * std::sqrt(static_cast<float>(terms)));
    }
    return {shape, DataType::QSYMM8_PER_CHANNEL, QuantizationInfo::per_channel(scales)};
  }

  StandardLayer weighted(std::string name, const StandardLayer::Op& op, const Shape& from, const Shape& filter,
                         const Shape& to) const {
    const int channels = to[to.rank() - 1];
    const int terms = product(filter) / channels;
    const TensorInfo bias({channels}, is_float(type_) ? type_ : DataType::S32);
    return {std::move(name),
            op,
            {input(from), weights(filter, channels, terms).as_constant(), bias.as_constant()},
            output(to),
            std::int64_t{product(to)} * terms};
  }

  DataType type_;
};

template <Backend kBackend, class Op>
Result<detail::FunctionBase> configure_function(const Op& op, std::vector<Tensor>& tensors) {
  Function<Op, kBackend> function;
  if constexpr (std::is_same_v<typename Op::Signature, detail::Unary>) {
    TREFOIL_TRY(function.configure(&tensors[0], &tensors[1], op));
  } else if constexpr (std::is_same_v<typename Op::Signature, detail::Binary>) {
    TREFOIL_TRY(function.configure(&tensors[0], &tensors[1], &tensors[2], op));
  } else {
    TREFOIL_TRY(function.configure(&tensors[0], &tensors[1], &tensors[2], &tensors[3], op));
  }
  return detail::FunctionBase(std::move(function));
}

}  // namespace

std::vector<StandardLayer> standard_layers(DataType type) {
  const LayerMaker make(type);
  return {
      make.convolution(3, 2, 224, 3, 32),
      make.convolution(1, 1, 56, 24, 144),
      make.convolution(1, 1, 14, 512, 512),
      make.convolution(3, 1, 56, 64, 64),
      make.depthwise(3, 1, 112, 32),
      make.depthwise(3, 2, 56, 144),
      make.depthwise(5, 1, 14, 480),
      make.fully_connected(1280, 1000),
      make.prelu(112, 32),
      make.add(56, 24),
      make.max_pool(3, 2, 112, 64),
      make.softmax(1000),
  };
}

StandardLayer pointwise_layer(DataType type, int side, int channels) {
  return LayerMaker(type).convolution(1, 1, side, channels, channels);
}

Result<ReadyLayer> configure_layer(const Context& context, const StandardLayer& layer) {
  std::vector<Tensor> tensors;
  for (const TensorInfo& info : layer.inputs) {
    Tensor& input = tensors.emplace_back(context, info);
    TREFOIL_TRY(input.allocate());
    TREFOIL_TRY(randomize(input, tensors.size()));
  }
  TREFOIL_TRY(tensors.emplace_back(context, layer.output).allocate());

  const auto configure = [&](const auto& op) {
    return context.backend() == Backend::OpenCL ? configure_function<Backend::OpenCL>(op, tensors)
                                                : configure_function<Backend::Cpu>(op, tensors);
  };
  TREFOIL_LET(function, std::visit(configure, layer.op));
  return ReadyLayer{std::move(tensors), std::move(function)};
}

}  // namespace trefoil::cli

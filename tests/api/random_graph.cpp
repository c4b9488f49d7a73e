// Each draw is a statement of its own or part of a braced list, as compilers order other arguments as they please.
#include "api/random_graph.h"

#include <algorithm>
#include <cmath>

#include "kernels/random.h"

namespace trefoil::test {
namespace {

class Generator {
 public:
  Generator(DataType type, std::uint32_t seed) : type_(type), random_(seed) {}

  RandomGraph generate() {
    // Some images are tall enough to be cut into strips and shared between threads.
    const bool is_large = random_.one_in(8);
    const Shape shape{random_.one_in(5) ? 2 : 1, random_.between(is_large ? 30 : 1, is_large ? 70 : 12),
                      random_.between(is_large ? 12 : 1, is_large ? 24 : 12), some_channels()};
    const int input = remember(builder_.input(image(shape)));
    int last = input;
    for (int steps = random_.between(2, 6); steps > 0; --steps) last = step(random_.one_in(6) ? earlier() : last);
    ModelBuilder::Ids outputs{last};
    while (random_.one_in(3)) outputs.push_back(earlier());
    return {builder_.model(outputs), builder_.computed(), noise(builder_.info(input), 2)};
  }

 private:
  bool is_float() const { return type_ == DataType::F32; }
  Shape shape_of(int id) const { return builder_.info(id).shape(); }
  int some_channels() { return random_.pick({1, 3, 4, 8, 13, 16, 24}); }
  int remember(int id) { return images_.emplace_back(id); }
  int earlier() { return images_[random_.bits() % images_.size()]; }

  TensorInfo image(const Shape& shape) {
    if (is_float()) return {shape, type_};
    return {shape, type_, {random_.real(0.015F, 0.04F), random_.between(-40, 20)}};
  }
  TensorInfo like(int id, const Shape& shape) const { return {shape, type_, builder_.info(id).quantization()}; }

  Values noise(const TensorInfo& info, float float_reach) {
    Values values(info.element_count());
    for (double& value : values) {
      value = is_float() ? random_.real(-float_reach, float_reach) : random_.between(-127, 127);
    }
    return values;
  }

  int constant(const Shape& shape) {
    const TensorInfo info = is_float() ? image(shape) : TensorInfo(shape, type_, {1.0F / 128, random_.between(-9, 9)});
    return builder_.constant(info, noise(info, 1));
  }

  int node(Opcode code, const ModelBuilder::Ids& inputs, const TensorInfo& output, const Options& options = {}) {
    return remember(builder_.node(code, inputs, output, options));
  }

  Fused some_activation() {
    return random_.one_in(3) ? random_.pick({Fused::Relu, Fused::Relu6, Fused::ReluMinus1To1}) : Fused::None;
  }

  // Falls back to SAME where the window does not fit.
  Shape slide(int x, Size2D window, Sliding& sliding, int channels) const {
    const Shape from = shape_of(x);
    const int height = (window.height - 1) * sliding.dilation.height + 1;
    const int width = (window.width - 1) * sliding.dilation.width + 1;
    sliding.is_valid = sliding.is_valid && height <= from[1] && width <= from[2];
    return {from[0], (from[1] - (sliding.is_valid ? height : 1)) / sliding.stride.height + 1,
            (from[2] - (sliding.is_valid ? width : 1)) / sliding.stride.width + 1, channels};
  }

  // Weights shrink with the length of the sum, so that results neither saturate nor die away.
  int weighted(Opcode code, int x, Size2D window, Sliding sliding, int channels) {
    const bool is_depthwise = code == Opcode::DepthwiseConv;
    const int depth = is_depthwise ? 1 : shape_of(x)[3];
    const Shape shape{is_depthwise ? 1 : channels, window.height, window.width, is_depthwise ? channels : depth};
    const float reach = 2 / std::sqrt(static_cast<float>(window.height * window.width * depth));
    std::vector<float> scales(channels);
    for (float& scale : scales) scale = reach / 127 * random_.real(0.7F, 1.3F);
    const TensorInfo info =
        is_float() ? image(shape)
                   : TensorInfo(shape, DataType::QSYMM8_PER_CHANNEL, QuantizationInfo::per_channel(scales));
    const TensorInfo bias({channels}, is_float() ? DataType::F32 : DataType::S32);
    const ModelBuilder::Ids inputs{x, builder_.constant(info, noise(info, reach), is_depthwise ? 3 : 0),
                                   random_.one_in(6) ? -1 : builder_.constant(bias, noise(bias, 0.5F))};
    sliding.activation = some_activation();
    const TensorInfo output = image(slide(x, window, sliding, channels));
    return node(code, inputs, output, is_depthwise ? Options::depthwise(sliding) : Options::conv(sliding));
  }

  Sliding some_sliding() {
    return {random_.one_in(2), random_.pick<Size2D>({{1, 1}, {1, 1}, {2, 2}, {2, 1}}),
            random_.one_in(8) ? Size2D{2, 2} : Size2D{}};
  }
  Size2D some_window() { return random_.pick<Size2D>({{1, 1}, {3, 3}, {3, 3}, {5, 5}, {2, 3}}); }

  int convolution(int x) {
    const Size2D window = some_window();
    const Sliding sliding = some_sliding();
    if (random_.one_in(2)) return weighted(Opcode::Conv, x, window, sliding, some_channels());
    return weighted(Opcode::DepthwiseConv, x, window, sliding, shape_of(x)[3] * (random_.one_in(6) ? 2 : 1));
  }

  int pool(int x, Size2D window, Sliding sliding) {
    sliding.dilation = {};
    const TensorInfo output = like(x, slide(x, window, sliding, shape_of(x)[3]));
    return node(random_.pick({Opcode::MaxPool, Opcode::AveragePool}), {x}, output, Options::pool(sliding, window));
  }

  int pad(int x, const Dims& before, const Dims& after) {
    const int value = random_.one_in(8) ? builder_.constant(like(x, {}), {1}) : -1;
    return remember(builder_.pad(x, before, after, value));
  }

  int pad_pixels(int x) {
    const Dims before{0, random_.between(0, 2), random_.between(0, 2), random_.one_in(8) ? 1 : 0};
    return pad(x, before, {0, random_.between(0, 2), random_.between(0, 2), 0});
  }

  int add(int a, int b) {
    const TensorInfo output = image(shape_of(a));
    if (random_.one_in(2)) std::swap(a, b);
    return node(Opcode::Add, {a, b}, output, Options::add(some_activation()));
  }

  // Broadcasts to the shape of `x`.
  int operand_for(int x) {
    const Shape shape = shape_of(x);
    const int other = earlier();
    if (shape_of(other) == shape) return other;
    return constant(random_.pick<Shape>({{shape[3]}, {1, 1, shape[3]}, {1}, {shape[2], 1}, shape}));
  }

  int prelu(int x) {
    const ModelBuilder::Ids inputs{x, random_.one_in(3) ? operand_for(x) : constant({1, 1, shape_of(x)[3]})};
    return node(Opcode::PRelu, inputs, image(shape_of(x)));
  }

  int clamp(int x) {
    const TensorInfo output = random_.one_in(4) ? image(shape_of(x)) : builder_.info(x);
    return node(random_.pick({Opcode::Relu, Opcode::Relu6, Opcode::ReluMinus1To1}), {x}, output);
  }

  int activate(int x) { return random_.one_in(2) ? prelu(x) : random_.one_in(2) ? clamp(x) : x; }

  // The blocks of MobileNetV2 and BlazeFace: where the branch strides or widens, the shortcut is pooled or padded.
  int residual(int x) {
    const Sliding sliding{false, random_.one_in(4) ? Size2D{2, 2} : Size2D{}};
    const int extra = random_.one_in(3) ? random_.pick({1, 4, 8}) : 0;
    int branch = random_.one_in(2) ? activate(weighted(Opcode::Conv, x, {}, {}, some_channels())) : x;
    branch =
        weighted(Opcode::DepthwiseConv, branch, random_.pick<Size2D>({{3, 3}, {5, 5}}), sliding, shape_of(branch)[3]);
    if (random_.one_in(3)) branch = activate(branch);
    if (extra > 0 || shape_of(branch)[3] != shape_of(x)[3] || random_.one_in(2)) {
      branch = weighted(Opcode::Conv, branch, random_.one_in(4) ? Size2D{3, 3} : Size2D{}, {}, shape_of(x)[3] + extra);
    }
    if (random_.one_in(6)) branch = activate(branch);
    int shortcut = sliding.stride.height > 1 ? pool(x, {2, 2}, sliding) : x;
    if (extra > 0) {
      const int before = random_.one_in(5) ? 1 : 0;
      shortcut = pad(shortcut, {0, 0, 0, before}, {0, 0, 0, extra - before});
    }
    return activate(add(branch, shortcut));
  }

  int concatenate(int x) {
    const int axis = random_.pick({0, 1, 3, 3});
    const ModelBuilder::Ids inputs{x, activate(random_.one_in(2) ? x : add(x, operand_for(x)))};
    Shape shape = shape_of(x);
    shape[axis] *= 2;
    return node(Opcode::Concatenation, inputs, like(x, shape), Options::concatenation(axis));
  }

  int reshape(int x) {
    const Shape from = shape_of(x);
    const Shape to{from[0], from[2], from[1], from[3]};
    return node(Opcode::Reshape, {x, builder_.integers(Values(to.begin(), to.end()))}, like(x, to));
  }

  int step(int x) {
    switch (random_.between(0, 11)) {
      case 0:
        return activate(convolution(pad_pixels(x)));
      case 1:
      case 2:
        return activate(convolution(x));
      case 3:
        return activate(add(x, operand_for(x)));
      case 4:
        return random_.one_in(2) ? prelu(x) : clamp(x);
      case 5:
        return pool(x, {2, 3}, some_sliding());
      case 6:
        return concatenate(x);
      case 7:
        return reshape(x);
      default:
        return residual(x);
    }
  }

  DataType type_;
  Random random_;
  ModelBuilder builder_;
  std::vector<int> images_;
};

}  // namespace

RandomGraph random_graph(DataType type, std::uint32_t seed) { return Generator(type, seed).generate(); }

}  // namespace trefoil::test

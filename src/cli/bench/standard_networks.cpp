#include "cli/bench/standard_networks.h"

#include <trefoil/graph.h>

#include <cmath>
#include <cstring>

#include "cli/random_data.h"
#include "core/types.h"

namespace trefoil::cli {
namespace {

constexpr int kClasses = 1000;

/// Adds each layer after the one before.
class NetworkMaker {
 public:
  NetworkMaker(DataType type, int side) : type_(type) {
    last_ = graph_.input("image", tensor({1, side, side, 3}, {1.0F / 128, -1}));
  }

  void convolution(int kernel, int stride, int out, bool is_linear = false) {
    const op::Convolution op{{stride, stride}, Padding2D::same(), {}, is_linear ? Activation{} : Activation::relu6()};
    last_ = graph_.add(op, operands({out, kernel, kernel, channels()}, out), is_linear ? linear() : rectified());
  }

  void depthwise(int stride) {
    const op::DepthwiseConvolution op{{stride, stride}, Padding2D::same(), {}, Activation::relu6()};
    last_ = graph_.add(op, operands({1, 3, 3, channels()}, channels()), rectified());
  }

  void inverted_residual(int expansion, int stride, int out) {
    const Graph::Value input = last_;
    const int in = channels();
    if (expansion > 1) convolution(1, 1, in * expansion);
    depthwise(stride);
    convolution(1, 1, out, /*is_linear=*/true);
    if (stride == 1 && in == out) last_ = graph_.add(op::Add{}, {input, last_}, result({0.153F, -2}));
  }

  Result<Model> classify() {
    op::Pooling average;
    average.kind = op::Pooling::Kind::Average;
    average.is_global = true;
    last_ = graph_.add(average, {last_}, rectified());
    last_ = graph_.add(op::FullyConnected{}, operands({kClasses, channels()}, kClasses), linear());
    graph_.output("scores", graph_.add(op::Softmax{}, {last_}, result({1.0F / 256, -128})));
    return graph_.model();
  }

 private:
  int channels() const { return graph_.info(last_).shape()[3]; }

  TensorInfo tensor(const Shape& shape, const QuantizationInfo& quantization) const {
    return {shape, type_, is_float(type_) ? QuantizationInfo() : quantization};
  }
  TensorInfo result(const QuantizationInfo& quantization) const {
    return is_float(type_) ? TensorInfo() : TensorInfo(type_, quantization);
  }
  TensorInfo rectified() const { return result({6.0F / 255, -128}); }
  TensorInfo linear() const { return result({0.107F, 3}); }

  /// The weights keep the variance from layer to layer, so that no value overflows a half or becomes subnormal.
  std::vector<Graph::Value> operands(const Shape& filter, int outputs) {
    const float largest = std::sqrt(4.0F * static_cast<float>(outputs) / static_cast<float>(product(filter)));
    const TensorInfo bias({outputs}, is_float(type_) ? type_ : DataType::S32);
    return {last_, is_float(type_) ? floats(filter, largest) : integers(filter, outputs, largest),
            constant(bias, random_elements(bias, ++seed_))};
  }

  Graph::Value floats(const Shape& shape, float largest) {
    const TensorInfo info(shape, DataType::F32);
    const std::vector<std::byte> bytes = random_elements(info, ++seed_);
    std::vector<float> values(info.element_count());
    std::memcpy(values.data(), bytes.data(), bytes.size());
    for (float& value : values) value *= largest;
    return graph_.constant(info, values.data(), bytes.size());
  }

  Graph::Value integers(const Shape& shape, int outputs, float largest) {
    std::vector<float> scales(static_cast<std::size_t>(outputs));
    for (std::size_t i = 0; i < scales.size(); ++i) scales[i] = largest * static_cast<float>(7 + i % 7) / 1270;
    const TensorInfo info(shape, DataType::QSYMM8_PER_CHANNEL, QuantizationInfo::per_channel(scales));
    return constant(info, random_elements(info, ++seed_));
  }

  Graph::Value constant(const TensorInfo& info, const std::vector<std::byte>& bytes) {
    return graph_.constant(info, bytes.data(), bytes.size());
  }

  DataType type_;
  Graph graph_;
  Graph::Value last_;
  std::size_t seed_ = 0;
};

struct BlockGroup {
  int channels;
  int blocks;
  int stride;  ///< of the first block
};

}  // namespace

Result<Model> mobilenet_v2(DataType type) {
  NetworkMaker make(type, 224);
  make.convolution(3, 2, 32);
  make.inverted_residual(1, 1, 16);
  for (const BlockGroup& stage : {BlockGroup{24, 2, 2}, {32, 3, 2}, {64, 4, 2}, {96, 3, 1}, {160, 3, 2}, {320, 1, 1}}) {
    for (int i = 0; i < stage.blocks; ++i) make.inverted_residual(6, i == 0 ? stage.stride : 1, stage.channels);
  }
  make.convolution(1, 1, 1280);
  return make.classify();
}

Result<Model> small_mobilenet_v1(DataType type) {
  NetworkMaker make(type, 128);
  make.convolution(3, 2, 8);
  for (const BlockGroup& stage : {BlockGroup{16, 1, 1}, {32, 2, 2}, {64, 2, 2}, {128, 6, 2}, {256, 2, 2}}) {
    for (int i = 0; i < stage.blocks; ++i) {
      make.depthwise(i == 0 ? stage.stride : 1);
      make.convolution(1, 1, stage.channels);
    }
  }
  return make.classify();
}

}  // namespace trefoil::cli

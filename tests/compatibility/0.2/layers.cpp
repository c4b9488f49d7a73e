// The layers that Trefoil 0.2 added, and the calls that it took from Arm Compute Library.
#include <algorithm>
#include <cmath>

#include "tensors.h"

using namespace trefoil;

namespace {

using Bytes = std::vector<std::uint8_t>;
using Sums = std::vector<std::int32_t>;

const Context& cpu() {
  static const Context context = value_of(Context::create_cpu());
  return context;
}

template <class T>
Tensor tensor_of(const TensorInfo& info, const std::vector<T>& values, const Context& context = cpu()) {
  Tensor tensor(context, info);
  CHECK(tensor.allocate().ok());
  write_values(tensor, values);
  return tensor;
}

Tensor floats(const Shape& shape, const Floats& values) { return tensor_of({shape, DataType::F32}, values); }
Tensor bytes(const Shape& shape, const Bytes& values) { return tensor_of({shape, DataType::U8}, values); }

/// Runs a layer once. `configure` gets the layer and its output, which starts as `info`.
template <class Layer, class T = float, class Configure>
std::vector<T> result_of(const Configure& configure, const TensorInfo& info = {}) {
  Layer layer;
  Tensor y(cpu(), info);
  CHECK(configure(layer, &y).ok() && y.allocate().ok() && layer.run().ok());
  return values_in<T>(y);
}
#define WITH(...) [&](auto& layer, Tensor* y) { return layer.configure(__VA_ARGS__); }

bool is_near(const Floats& a, const Floats& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](float x, float y) { return std::abs(x - y) < 1e-4F; });
}

struct Counter : IFunction {
  Status run() override {
    ++runs;
    return {};
  }
  int runs = 0;
};

void use_a_list_of_functions() {
  const Tensor x = floats({1, 2, 3, 1}, {1, 2, 3, 4, 5, 6});
  const Tensor w = tensor_of(TensorInfo({1, 1, 1, 1}, DataType::F32).as_constant(), Floats{2});
  Tensor a(cpu()), b(cpu()), c(cpu());
  NEDirectConvolutionLayer direct;
  NEGEMMConvolutionLayer gemm;
  NEGEMMConv2d conv2d;
  Counter counter;
  CHECK(direct.configure(&x, &w, nullptr, &a, {2, 2}, Padding2D::same()).ok());
  CHECK(gemm.configure(&a, &w, nullptr, &b, {1, 1}, {0, 0, 1, 0}).ok() && conv2d.configure(&b, &w, nullptr, &c).ok());
  const std::vector<IFunction*> functions = {&direct, &gemm, &conv2d, &counter};
  for (IFunction* function : functions) CHECK(function->prepare().ok());
  CHECK(a.allocate().ok() && b.allocate().ok() && c.allocate().ok());
  for (IFunction* function : functions) CHECK(function->run().ok());
  CHECK(values_in(c) == Floats{0, 8, 24} && counter.runs == 1);
}

void use_plain_integers() {
  const Tensor a = bytes({2}, {200, 1}), b = bytes({2}, {200, 2});
  CHECK(result_of<NEArithmeticAddition, std::uint8_t>(WITH(&a, &b, y, ConvertPolicy::SATURATE)) == Bytes{255, 3});
  CHECK(result_of<NEArithmeticSubtraction, std::uint8_t>(WITH(&a, &b, y, ConvertPolicy::WRAP)) == Bytes{0, 255});
  CHECK(result_of<NEPixelWiseMultiplication, std::uint8_t>(
            WITH(&a, &b, y, 1 / 255.0F, ConvertPolicy::SATURATE, RoundingPolicy::TO_NEAREST_UP)) == Bytes{157, 0});
  CHECK(result_of<NELogicalAnd, std::uint8_t>(WITH(&a, &b, y)) == Bytes{1, 1});
  const TensorInfo u8({2}, DataType::U8);
  CHECK(result_of<NEComparison, std::uint8_t>(WITH(&a, &b, y, op::Compare::Kind::Less), u8) == Bytes{0, 255});
  const Tensor wide = tensor_of({{2}, DataType::S32}, Sums{300, -1});
  CHECK(result_of<NEDepthConvertLayer, std::uint8_t>(WITH(&wide, y, ConvertPolicy::SATURATE), u8) == Bytes{255, 0});
  CHECK(result_of<NECast, std::uint8_t>(WITH(&wide, y, ConvertPolicy::WRAP), u8) == Bytes{44, 255});
}

void use_padded_pooling_and_gemmlowp() {
  const Tensor x = floats({1, 1, 2, 1}, {2, 4});
  const op::Pooling pooling{op::Pooling::Kind::Average, {1, 2}, {1, 1}, {0, 0, 1, 0}};
  CHECK(result_of<NEPoolingLayer>(WITH(&x, y, op::PaddedPooling{pooling})) == Floats{1, 3});

  const float scales[] = {1, 2};
  const Tensor a = tensor_of({{1, 2}, DataType::QASYMM8, {0.5F, 10}}, Bytes{11, 12});
  const Tensor b = tensor_of({{2, 2}, DataType::QSYMM8_PER_CHANNEL, QuantizationInfo::per_channel(scales)},
                             std::vector<std::int8_t>{1, 2, 3, 4});
  const Tensor bias = tensor_of({{2}, DataType::S32}, Sums{1, 2});
  CHECK(result_of<NEGEMMLowpMatrixMultiplyCore, std::int32_t>(WITH(&a, &b, &bias, y)) == Sums{8, 12});
  const TensorInfo staged(DataType::QASYMM8, {1, 100});
  CHECK(result_of<NEGEMMLowpMatrixMultiplyCore, std::uint8_t>(WITH(&a, &b, &bias, y), staged) == Bytes{104, 112});
}

void use_transformer_layers() {
  // The second query weighs the two values as 1 to 3, and the first sees only the first value.
  const Tensor query = floats({1, 1, 2, 1}, {1, 1}), key = floats({1, 1, 2, 1}, {0, std::log(3.0F)});
  const Tensor value = floats({1, 1, 2, 1}, {4, 8});
  op::Attention attention;
  attention.is_causal = true;
  CHECK(is_near(result_of<NEAttentionLayer>(WITH(&query, &key, &value, nullptr, y, attention)), {4, 7}));
  attention.window = 1;
  CHECK(is_near(result_of<NEAttentionLayer>(WITH(&query, &key, &value, nullptr, y, attention)), {4, 8}));

  const Tensor x = floats({1, 1, 1, 4}, {1, 2, 3, 4}), cosines = floats({2}, {0, 1}), sines = floats({2}, {1, 0});
  CHECK(result_of<NERotaryEmbeddingLayer>(WITH(&x, &cosines, &sines, y)) == Floats{-3, 2, 1, 4});
  CHECK(result_of<NERotaryEmbeddingLayer>(WITH(&x, &cosines, &sines, y, /*is_interleaved=*/true)) ==
        Floats{-2, 1, 3, 4});

  // Less the default zero point of 8, the weights are 1, 2, -1 and 7.
  const Tensor row = floats({1, 4}, {1, 2, 3, 4}), weights = bytes({1, 2}, {0xA9, 0xF7}),
               scale = floats({1, 1}, {0.5F});
  CHECK(is_near(result_of<NELowBitFullyConnectedLayer>(
                    WITH(&row, &weights, &scale, nullptr, nullptr, y, /*bits=*/4, /*block_size=*/0)),
                {15}));
}

/// A grey 2x4 frame is turned upright, which makes it 4x2, and gets a bar on each side.
template <class Camera>
void use_a_camera(const Context& context) {
  op::CameraToTensor options{FrameLayout::nv21({/*height=*/2, /*width=*/4})};
  options.rotation = 90;
  options.fit = op::CameraToTensor::Fit::Letterbox;
  options.layout = op::CameraToTensor::Layout::Nchw;
  options.padding[0] = 200;
  std::fill_n(options.scale, 3, 0.5F);
  CHECK(options.frame.bytes() == 12);
  const Tensor frame = tensor_of({{12}, DataType::U8}, Bytes{2, 4, 6, 8, 10, 12, 14, 16, 128, 128, 128, 128}, context);
  Tensor image(context, {{1, 3, 4, 4}, DataType::F32});
  Camera camera;
  CHECK(camera.configure(&frame, &image, options).ok() && image.allocate().ok() && camera.run().ok());
  Floats red = values_in(image);
  red.resize(16);
  CHECK(red == Floats{100, 5, 1, 100, 100, 6, 2, 100, 100, 7, 3, 100, 100, 8, 4, 100});

  const FrameTransform transform = value_of(FrameTransform::create(options, image.info()));
  const FrameTransform::Box box = transform.to_frame(FrameTransform::Box{1, 0, 2, 3});
  CHECK(box.left == 0 && box.top == 1 && box.right == 3 && box.bottom == 2 && transform.content().left == 1);
}

}  // namespace

int main() {
  use_a_list_of_functions();
  use_plain_integers();
  use_padded_pooling_and_gemmlowp();
  use_transformer_layers();
  use_a_camera<NECameraToTensor>(cpu());
  use_a_camera<CLCameraToTensor>(value_of(Context::create_opencl()));
}

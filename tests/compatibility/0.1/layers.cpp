// Every layer of Trefoil 0.1 under its four names: its tensors, its parameters in order, and its output's shape.
#include <trefoil/trefoil.h>

#include <deque>
#include <limits>

#include "check.h"

using namespace trefoil;

namespace {

using List = std::vector<const TensorInfo*>;

const TensorInfo* described(const Shape& shape, DataType type) {
  static std::deque<TensorInfo> all;
  return &all.emplace_back(shape, type);
}
const TensorInfo* real(const Shape& shape) { return described(shape, DataType::F32); }
const TensorInfo* whole(const Shape& shape) { return described(shape, DataType::S32); }

#define LAYER(Name, ...)                                                                \
  CHECK(NE##Name::validate(__VA_ARGS__).ok() && CL##Name::validate(__VA_ARGS__).ok() && \
        experimental::NE##Name::validate(__VA_ARGS__).ok() && experimental::CL##Name::validate(__VA_ARGS__).ok())

void validate_each_layer() {
  const TensorInfo row = *real({4}), matrix = *real({4, 4}), batch = *real({1, 4, 4}), image = *real({1, 4, 4, 4});
  const TensorInfo volume = *real({1, 2, 4, 4, 4}), filter = *real({4, 1, 1, 4}), complex = *real({4, 4, 2});
  const TensorInfo three_gates = *real({12, 4}), history = *real({4, 16});
  const TensorInfo indices = *whole({4}), sums = *whole({4, 4}), places = *whole({4, 1, 1, 4});
  const TensorInfo flags({4}, DataType::Bool), bytes({4, 4}, DataType::QASYMM8_SIGNED, {0.5F, 1});
  constexpr float kAny = std::numeric_limits<float>::infinity();
  const Activation relu = Activation::relu();
  const Size2D one{1, 1}, two{2, 2};
  const Padding2D none{0, 0, 0, 0};

  LAYER(ActivationLayer, &image, &image, Activation::Kind::LeakyRelu, -kAny, kAny, 0.1F, 0.0F);
  LAYER(Add2D, &image, &image, nullptr, &image, std::nullopt, relu, "name");
  LAYER(AddMulAdd, &image, &image, &row, &row, &image, relu);
  LAYER(ArgMinMaxLayer, &matrix, &indices, op::ArgMinMax::Kind::Minimum, 0);
  LAYER(ArithmeticAddition, &image, &row, &image, relu);
  LAYER(ArithmeticSubtraction, &image, &row, &image, relu);
  LAYER(BatchNormalizationLayer, &image, &row, &row, &row, nullptr, &image, 0.01F, relu);
  LAYER(BatchToSpaceLayer, &filter, real({1, 2, 2, 4}), two, none);
  LAYER(BitwiseAnd, &indices, &indices, &indices);
  LAYER(BitwiseNot, &indices, &indices);
  LAYER(BitwiseOr, &indices, &indices, &indices);
  LAYER(BitwiseXor, &indices, &indices, &indices);
  LAYER(BoundingBoxTransform, &matrix, &matrix, &matrix, std::optional(two));
  LAYER(Cast, &indices, &row, DataType::F32);
  LAYER(ChannelShuffleLayer, &image, &image, 2);
  LAYER(ComplexMagnitude, &complex, &matrix);
  LAYER(ConcatenateLayer, List{&row, &row}, real({8}), 0);
  LAYER(Conv3D, &volume, &volume, nullptr, real({1, 1, 1, 1, 1}), op::Convolution{}, op::Depth{1, 0, 0}, 1);
  LAYER(ConvolutionLayer, &image, &filter, &row, real({1, 2, 2, 4}), two, Padding2D::same(), one, relu,
        op::Convolution::Method::Direct);
  LAYER(Copy, &image, &image);
  LAYER(CropResize, &image, &matrix, &indices, &filter, one, 0.0F);
  LAYER(DeconvolutionLayer, &image, &filter, &row, real({1, 8, 8, 4}), two, none, std::optional(Size2D{8, 8}), relu);
  LAYER(DepthToSpaceLayer, &image, real({1, 8, 8, 1}), 2);
  LAYER(DepthwiseConvolutionLayer, &image, &image, &row, real({1, 1, 1, 4}), one, none, one, relu);
  LAYER(DequantizationLayer, &bytes, &matrix);
  LAYER(DetectionPostProcessLayer, &batch, &batch, &matrix,
        List{real({1, 1, 4}), real({1, 1}), real({1, 1}), real({1})}, 4, 1, 1, 9, true, 0.0F, 0.5F, 10.0F, 10.0F, 5.0F,
        5.0F);
  LAYER(ElementwiseComparison, &row, &row, &flags, op::Compare::Kind::Less);
  LAYER(ElementwiseDivision, &image, &row, &image, true);
  LAYER(ElementwiseMax, &image, &row, &image);
  LAYER(ElementwiseMin, &image, &row, &image);
  LAYER(ElementwisePower, &image, &row, &image);
  LAYER(ElementwiseSquaredDiff, &image, &row, &image);
  LAYER(ElementwiseUnaryLayer, &image, &image, op::ElementwiseUnary::Kind::Exp);
  LAYER(ExpandDims, &matrix, &batch, 0);
  LAYER(FFT1D, &complex, &complex, true);
  LAYER(FFT2D, &complex, &complex, true);
  LAYER(Fill, &image, &image, 1.0);
  LAYER(FlattenLayer, &image, real({1, 64}), 1);
  LAYER(Floor, &image, &image);
  LAYER(FullyConnectedLayer, &image, &matrix, &row, &image, relu, true);
  LAYER(FuseBatchNormalization, &filter, &row, &row, &row, &row, &row, List{&filter, &row}, 0.01F, false);
  LAYER(Gather, &matrix, &indices, &matrix, 1);
  LAYER(GEMM, &matrix, &matrix, &matrix, &matrix, 2.0F, 1.0F, true, false);
  LAYER(GEMMLowpMatrixMultiplyCore, &bytes, &bytes, &sums);
  LAYER(GEMMLowpOutputStage, &sums, &indices, &bytes, 0.5F, relu);
  LAYER(GenerateProposalsLayer, &batch, &image, &matrix, List{real({3, 4}), real({3}), whole({1})}, two, 16.0F, 0.0F,
        op::NonMaximumSuppression{3});
  LAYER(GRULayer, &matrix, &three_gates, &three_gates, nullptr, &matrix, List{&matrix, &matrix}, false);
  LAYER(InstanceNormalizationLayer, &image, &row, &row, &image, 0.01F);
  LAYER(L2NormalizeLayer, &image, &image, -1, 0.01F);
  LAYER(Lambda, List{&row}, List{&row}, nullptr, nullptr, nullptr, nullptr);
  LAYER(LogicalAnd, &flags, &flags, &flags);
  LAYER(LogicalNot, &flags, &flags);
  LAYER(LogicalOr, &flags, &flags, &flags);
  LAYER(LogicalXor, &flags, &flags, &flags);
  LAYER(LogSoftmaxLayer, &image, &image, 1.0F, 1);
  LAYER(LSTMLayer, &matrix, &three_gates, &three_gates, nullptr, &matrix, &matrix, List{&matrix, &matrix, &matrix},
        false, 1.0F, true);
  LAYER(MatMul, &matrix, &three_gates, real({4, 12}), false, true);
  LAYER(MaxUnpoolingLayer, &filter, &places, real({4, 2, 2, 4}), two);
  LAYER(MeanStdDevNormalizationLayer, &image, &row, &row, &image, 0.01F, true);
  LAYER(NonMaximumSuppression, &matrix, &row, List{whole({2}), whole({1})}, 2, 0.5F, 0.0F, 4);
  LAYER(NormalizationLayer, &image, &image, 1, 1.0F, 1.0F, 0.5F);
  LAYER(PadLayer, &row, real({7}), Dims{1}, Dims{2}, 0.0, op::Pad::Border::Reflect);
  LAYER(Permute, &three_gates, real({4, 12}), Dims{1, 0});
  LAYER(PixelWiseMultiplication, &image, &row, &image, relu);
  LAYER(Pooling3dLayer, &volume, real({1, 1, 4, 4, 4}), op::Pooling{}, 2, op::Depth{});
  LAYER(PoolingLayer, &image, real({1, 2, 2, 4}), op::Pooling::Kind::Average, two, two, none, relu, false);
  LAYER(PReluLayer, &image, &row, &image);
  LAYER(PriorBoxLayer, &image, real({16, 4}), std::vector<op::PriorBox::Extent>{{0.5F, 0.5F}}, 0.5F, true);
  LAYER(QLSTMLayer, &matrix, &three_gates, &three_gates, nullptr, &matrix, &matrix, List{&matrix, &matrix, &matrix},
        false, 1.0F, true);
  LAYER(QuantizationLayer, &matrix, &bytes);
  LAYER(Range, &row, &row, 1.0, 2.0);
  LAYER(ReduceMean, &image, real({1, 1, 1, 4}), Dims{1, 2}, true);
  LAYER(ReductionOperation, &matrix, &row, op::Reduce::Kind::Product, Dims{0}, false);
  LAYER(ReorgLayer, &image, real({1, 2, 2, 16}), 2);
  LAYER(ReshapeLayer, &matrix, real({2, 8}), Shape{2, -1});
  LAYER(Reverse, &image, &image, Dims{1});
  LAYER(RNNLayer, &matrix, &matrix, &matrix, &row, &matrix, List{&matrix, &matrix}, relu, false);
  LAYER(ROIAlignLayer, &image, &matrix, &indices, &filter, one, 1.0F, 2);
  LAYER(ROIPoolingLayer, &image, &matrix, &indices, &filter, one, 1.0F);
  LAYER(Scale, &image, real({1, 2, 2, 4}), two, op::Scale::Interpolation::Area, op::Scale::Sampling::TopLeft);
  LAYER(Scatter, &image, &sums, &row, &image, op::Scatter::Kind::Add);
  LAYER(Select, &flags, &row, &row, &row);
  LAYER(Slice, &row, real({2}), Dims{1}, Dims{3});
  LAYER(SoftmaxLayer, &image, &image, 2.0F);
  LAYER(SpaceToBatchLayer, &image, real({4, 2, 2, 4}), two, none);
  LAYER(SpaceToDepthLayer, &image, real({1, 2, 2, 16}), 2);
  LAYER(Split, &row, List{real({1}), real({3})}, 0);
  LAYER(Squeeze, &batch, &matrix, Dims{0});
  LAYER(StackLayer, List{&row, &row}, real({4, 2}), 1);
  LAYER(StridedSlice, &row, real({2}), Dims{0}, Dims{4}, Dims{2});
  LAYER(SVDF, &matrix, &matrix, &matrix, &row, &history, List{&matrix, &history}, 1, relu);
  LAYER(Tile, &row, real({12}), Dims{3});
  LAYER(TopKV, &matrix, &indices, &flags, 2);
  LAYER(Transpose, &three_gates, real({4, 12}));
  LAYER(Unstack, &batch, List{&matrix}, 0);
}

template <class... Things>
void name(const Things&... /*things*/) {}

void name_each_parameter() {
  name(Size2D{}, &Size2D::height, &Size2D::width);
  name(Padding2D{}, &Padding2D::top, &Padding2D::bottom, &Padding2D::left, &Padding2D::right, &Padding2D::is_same);
  name(Activation{}, &Activation::kind, &Activation::lower, &Activation::upper, &Activation::slope,
       &Activation::intercept);
  name(op::PRelu{});
  name(op::Add{}, &op::Add::activation);
  name(op::Subtract{}, &op::Subtract::activation);
  name(op::Multiply{}, &op::Multiply::activation);
  name(op::Add2D{}, &op::Add2D::output_exponent, &op::Add2D::activation, &op::Add2D::name);
  name(op::Convolution{}, &op::Convolution::stride, &op::Convolution::padding, &op::Convolution::dilation,
       &op::Convolution::activation, &op::Convolution::method);
  name(op::DepthwiseConvolution{}, &op::DepthwiseConvolution::stride, &op::DepthwiseConvolution::padding,
       &op::DepthwiseConvolution::dilation, &op::DepthwiseConvolution::activation);
  name(op::Deconvolution{}, &op::Deconvolution::stride, &op::Deconvolution::padding, &op::Deconvolution::output_size,
       &op::Deconvolution::activation);
  name(op::FullyConnected{}, &op::FullyConnected::activation, &op::FullyConnected::keep_dims);
  name(op::MatMul{}, &op::MatMul::transpose_a, &op::MatMul::transpose_b);
  name(op::RNN{}, &op::RNN::activation, &op::RNN::time_major);
  name(op::GRU{}, &op::GRU::time_major);
  name(op::LSTM{}, &op::LSTM::time_major, &op::LSTM::cell_clip, &op::LSTM::coupled_gates);
  name(op::SVDF{}, &op::SVDF::rank, &op::SVDF::activation);
  name(op::Pooling{}, &op::Pooling::kind, &op::Pooling::window, &op::Pooling::stride, &op::Pooling::padding,
       &op::Pooling::activation, &op::Pooling::is_global);
  name(op::ReduceMean{}, &op::ReduceMean::axes, &op::ReduceMean::keep_dims);
  name(op::Softmax{}, &op::Softmax::beta);
  name(op::Scale{}, &op::Scale::size, &op::Scale::interpolation, &op::Scale::sampling);
  name(op::Concatenate{}, &op::Concatenate::axis);
  name(op::ExpandDims{}, &op::ExpandDims::axis);
  name(op::Reshape{}, &op::Reshape::shape);
  name(op::Permute{}, &op::Permute::order);
  name(op::StridedSlice{}, &op::StridedSlice::begin, &op::StridedSlice::end, &op::StridedSlice::step);
  name(op::Pad{}, &op::Pad::before, &op::Pad::after, &op::Pad::value, &op::Pad::border);
  name(op::Quantize{});
  name(op::Dequantize{});
  name(op::Cast{}, &op::Cast::to);
  name(op::Lambda{}, &op::Lambda::run, &op::Lambda::build, &op::Lambda::free, &op::Lambda::parameters);
  name(op::Divide{}, &op::Divide::floors);
  name(op::Maximum{});
  name(op::Minimum{});
  name(op::Power{});
  name(op::SquaredDifference{});
  name(op::Compare{}, &op::Compare::kind);
  name(op::Select{});
  name(op::And{});
  name(op::Or{});
  name(op::Xor{});
  name(op::Not{});
  name(op::ElementwiseUnary{}, &op::ElementwiseUnary::kind);
  name(op::Floor{});
  name(op::AddMulAdd{}, &op::AddMulAdd::activation);
  name(op::Reduce{}, &op::Reduce::kind, &op::Reduce::axes, &op::Reduce::keep_dims);
  name(op::ArgMinMax{}, &op::ArgMinMax::kind, &op::ArgMinMax::axis);
  name(op::InTopK{}, &op::InTopK::k);
  name(op::LogSoftmax{}, &op::LogSoftmax::beta, &op::LogSoftmax::axis);
  name(op::BatchNormalization{}, &op::BatchNormalization::epsilon, &op::BatchNormalization::activation);
  name(op::FuseBatchNormalization{}, &op::FuseBatchNormalization::epsilon, &op::FuseBatchNormalization::is_depthwise);
  name(op::InstanceNormalization{}, &op::InstanceNormalization::epsilon);
  name(op::LayerNormalization{}, &op::LayerNormalization::epsilon, &op::LayerNormalization::is_rms);
  name(op::LocalResponseNormalization{}, &op::LocalResponseNormalization::radius, &op::LocalResponseNormalization::bias,
       &op::LocalResponseNormalization::alpha, &op::LocalResponseNormalization::beta);
  name(op::L2Normalize{}, &op::L2Normalize::axis, &op::L2Normalize::epsilon);
  name(op::GEMM{}, &op::GEMM::alpha, &op::GEMM::beta, &op::GEMM::transpose_a, &op::GEMM::transpose_b);
  name(op::GEMMLowpCore{});
  name(op::GEMMLowpOutputStage{}, &op::GEMMLowpOutputStage::scale, &op::GEMMLowpOutputStage::activation);
  name(op::Depth{}, &op::Depth::stride, &op::Depth::front, &op::Depth::back);
  name(op::Convolution3D{}, &op::Convolution3D::plane, &op::Convolution3D::depth, &op::Convolution3D::depth_dilation);
  name(op::Pooling3D{}, &op::Pooling3D::plane, &op::Pooling3D::window_depth, &op::Pooling3D::depth);
  name(op::MaxUnpooling{}, &op::MaxUnpooling::size);
  name(op::FFT1D{}, &op::FFT1D::is_inverse);
  name(op::FFT2D{}, &op::FFT2D::is_inverse);
  name(op::ComplexMagnitude{});
  name(op::CropResize{}, &op::CropResize::size, &op::CropResize::outside);
  name(op::ROIAlign{}, &op::ROIAlign::size, &op::ROIAlign::scale, &op::ROIAlign::samples);
  name(op::ROIPooling{}, &op::ROIPooling::size, &op::ROIPooling::scale);
  name(op::PriorBox{}, &op::PriorBox::shapes, &op::PriorBox::offset, &op::PriorBox::clips);
  name(op::BoundingBoxTransform{}, &op::BoundingBoxTransform::image);
  name(op::NonMaximumSuppression{}, &op::NonMaximumSuppression::most, &op::NonMaximumSuppression::most_overlap,
       &op::NonMaximumSuppression::least_score, &op::NonMaximumSuppression::most_candidates);
  name(op::GenerateProposals{}, &op::GenerateProposals::image, &op::GenerateProposals::stride,
       &op::GenerateProposals::least_size, &op::GenerateProposals::suppression);
  name(op::DetectionPostProcess{}, &op::DetectionPostProcess::classes, &op::DetectionPostProcess::detections,
       &op::DetectionPostProcess::classes_per_detection, &op::DetectionPostProcess::detections_per_class,
       &op::DetectionPostProcess::is_by_class, &op::DetectionPostProcess::least_score,
       &op::DetectionPostProcess::most_overlap, &op::DetectionPostProcess::y_scale, &op::DetectionPostProcess::x_scale,
       &op::DetectionPostProcess::height_scale, &op::DetectionPostProcess::width_scale);
  name(op::Copy{});
  name(op::Fill{}, &op::Fill::value);
  name(op::Range{}, &op::Range::start, &op::Range::step);
  name(op::Squeeze{}, &op::Squeeze::axes);
  name(op::Flatten{}, &op::Flatten::axis);
  name(op::Transpose{});
  name(op::Split{}, &op::Split::axis);
  name(op::Stack{}, &op::Stack::axis);
  name(op::Unstack{}, &op::Unstack::axis);
  name(op::Tile{}, &op::Tile::repeats);
  name(op::Reverse{}, &op::Reverse::axes);
  name(op::Gather{}, &op::Gather::axis);
  name(op::Scatter{}, &op::Scatter::kind);
  name(op::ChannelShuffle{}, &op::ChannelShuffle::groups);
  name(op::DepthToSpace{}, &op::DepthToSpace::block);
  name(op::SpaceToDepth{}, &op::SpaceToDepth::block);
  name(op::BatchToSpace{}, &op::BatchToSpace::block, &op::BatchToSpace::crop);
  name(op::SpaceToBatch{}, &op::SpaceToBatch::block, &op::SpaceToBatch::padding);
  name(&op::PriorBox::Extent::height, &op::PriorBox::Extent::width);
  name(Activation::clamp(0, 1), Activation::relu6(), Activation::logistic(), Activation::tanh(),
       Activation::hard_swish(), Activation::leaky_relu(0.1F), Activation::elu(), Activation::linear(2, 1),
       Activation::hard_sigmoid(0.2F, 0.5F));

  name(Activation::Kind::Clamp, Activation::Kind::LeakyRelu, Activation::Kind::Logistic, Activation::Kind::Tanh,
       Activation::Kind::HardSwish, Activation::Kind::Swish, Activation::Kind::Gelu, Activation::Kind::Softplus,
       Activation::Kind::Elu, Activation::Kind::Linear, Activation::Kind::HardSigmoid, Activation::Kind::Square,
       Activation::Kind::Sqrt);
  name(op::Convolution::Method::Cheapest, op::Convolution::Method::Direct, op::Convolution::Method::Winograd);
  name(op::Pooling::Kind::Max, op::Pooling::Kind::Average, op::Pooling::Kind::Sum, op::Pooling::Kind::L2);
  name(op::Scale::Interpolation::Nearest, op::Scale::Interpolation::Bilinear, op::Scale::Interpolation::Area);
  name(op::Scale::Sampling::TopLeft, op::Scale::Sampling::HalfPixel, op::Scale::Sampling::AlignCorners);
  name(op::Pad::Border::Constant, op::Pad::Border::Edge, op::Pad::Border::Reflect, op::Pad::Border::Symmetric);
  name(op::Compare::Kind::Equal, op::Compare::Kind::NotEqual, op::Compare::Kind::Less, op::Compare::Kind::LessOrEqual,
       op::Compare::Kind::Greater, op::Compare::Kind::GreaterOrEqual);
  name(op::ElementwiseUnary::Kind::Negate, op::ElementwiseUnary::Kind::Abs, op::ElementwiseUnary::Kind::Round,
       op::ElementwiseUnary::Kind::Rsqrt, op::ElementwiseUnary::Kind::Exp, op::ElementwiseUnary::Kind::Log,
       op::ElementwiseUnary::Kind::Sin, op::ElementwiseUnary::Kind::Cos);
  name(op::Reduce::Kind::Sum, op::Reduce::Kind::Mean, op::Reduce::Kind::Product, op::Reduce::Kind::Minimum,
       op::Reduce::Kind::Maximum, op::Reduce::Kind::SumOfSquares);
  name(op::ArgMinMax::Kind::Minimum, op::ArgMinMax::Kind::Maximum);
  name(op::Scatter::Kind::Replace, op::Scatter::Kind::Add, op::Scatter::Kind::Multiply, op::Scatter::Kind::Minimum,
       op::Scatter::Kind::Maximum);
}

}  // namespace

int main() {
  validate_each_layer();
  name_each_parameter();
}

#include "support/layer_samples.h"

#include "support/backend_test.h"

namespace trefoil::test {
namespace {

struct Samples {
  TensorInfo of(const Shape& shape) const { return {shape, type, is_quantized(type) ? 0x1p-10F : 0}; }
  TensorInfo weights(const Shape& shape) const { return type == DataType::QSYMM16 ? int8(shape) : of(shape); }
  TensorInfo memory(const Shape& shape) const {
    return is_float(type) ? of(shape) : TensorInfo(shape, DataType::QSYMM16, 0x1p-10F);
  }

  template <class Op>
  void add(const char* names, const Op& op, const std::vector<TensorInfo>& inputs,
           const std::vector<TensorInfo>& outputs = {{}}) {
    list.push_back({names, graph::Operation(op), inputs, outputs});
  }

  DataType type;
  std::vector<LayerSample> list{};
};

void add_products(Samples& s) {
  const TensorInfo image = s.of({1, 4, 4, 8}), matrix = s.of({8, 8}), square = s.weights({8, 8}), none;
  s.add("ConvolutionLayer, DirectConvolutionLayer, GEMMConvolutionLayer, GEMMConv2d", op::Convolution{},
        {image, s.weights({8, 3, 3, 8}), none});
  s.add("DepthwiseConvolutionLayer", op::DepthwiseConvolution{}, {image, s.weights({1, 3, 3, 8}), none});
  s.add("DeconvolutionLayer", op::Deconvolution{}, {image, s.weights({8, 3, 3, 8}), none});
  s.add("Conv3D", op::Convolution3D{}, {s.of({1, 2, 4, 4, 8}), s.weights({8, 2, 3, 3, 8}), none});
  s.add("FullyConnectedLayer", op::FullyConnected{}, {matrix, square, none});
  s.add("MatMul", op::MatMul{}, {matrix, square});
  s.add("GEMM", op::GEMM{}, {matrix, matrix, matrix});
  s.add("GEMMLowpMatrixMultiplyCore", op::GEMMLowp{}, {matrix, matrix, {{8}, DataType::S32}});
  s.add("GEMMLowpOutputStage (by output type)", op::GEMMLowpOutputStage{}, {{{8}, DataType::S32}, none});
  s.add("LowBitFullyConnectedLayer", op::LowBitFullyConnected{},
        {matrix, {{8, 4}, DataType::U8}, s.of({8, 1}), none, none});
  s.add("AttentionLayer", op::Attention{}, {image, image, image, none});
  s.add("RotaryEmbeddingLayer", op::RotaryEmbedding{}, {image, s.of({4, 4}), s.of({4, 4})});
  s.add("FFT1D, FFT2D", op::FFT2D{}, {s.of({4, 4, 2})});
  s.add("ComplexMagnitude", op::ComplexMagnitude{}, {s.of({4, 2})});
  s.add("RNNLayer", op::RNN{}, {matrix, square, square, none, matrix}, {{}, {}});
  s.add("GRULayer", op::GRU{}, {matrix, s.of({24, 8}), s.of({24, 8}), none, matrix}, {{}, {}});
  s.add("LSTMLayer, QLSTMLayer", op::LSTM{}, {matrix, s.of({32, 8}), s.of({32, 8}), none, matrix, s.memory({8, 8})},
        {{}, {}, {}});
  s.add("SVDF", op::SVDF{}, {matrix, square, s.memory({8, 2}), none, s.memory({8, 16})}, {{}, {}});
}

void add_elementwise(Samples& s) {
  using Unary = op::ElementwiseUnary;
  const TensorInfo x = s.of({4, 8}), none;
  s.add("ArithmeticAddition, ArithmeticSubtraction, PixelWiseMultiplication", op::Add{}, {x, x});
  s.add("The same three with a ConvertPolicy", op::ArithmeticAddition{ConvertPolicy::SATURATE}, {x, x});
  s.add("Add2D", op::Add2D{}, {x, x, x});
  s.add("PReluLayer", op::PRelu{}, {x, x});
  s.add("AddMulAdd", op::AddMulAdd{}, {x, x, x, x});
  s.add("ElementwiseDivision", op::Divide{}, {x, x});
  s.add("ElementwiseMax, ElementwiseMin", op::Maximum{}, {x, x});
  s.add("ElementwisePower", op::Power{}, {x, x});
  s.add("ElementwiseSquaredDiff", op::SquaredDifference{}, {x, x});
  s.add("ElementwiseComparison, Comparison", op::Compare{}, {x, x});
  s.add("Select", op::Select{}, {{{8}, DataType::Bool}, x, x});
  s.add("BitwiseAnd, BitwiseOr, BitwiseXor, BitwiseNot", op::And{}, {x, x});
  s.add("LogicalAnd, LogicalOr, LogicalXor, LogicalNot", op::LogicalAnd{}, {x, x});
  s.add("ElementwiseUnaryLayer: Negate", Unary{}, {x});
  s.add("ElementwiseUnaryLayer: Abs", Unary{Unary::Kind::Abs}, {x});
  s.add("ElementwiseUnaryLayer: Exp", Unary{Unary::Kind::Exp}, {x});
  s.add("ElementwiseUnaryLayer: Round, Rsqrt, Log, Sin, Cos; Floor", Unary{Unary::Kind::Log}, {x});
  s.add("ActivationLayer: Clamp, LeakyRelu, Logistic, Tanh, HardSwish", Activation::tanh(), {x});
  s.add("ActivationLayer: Swish, Gelu", Activation{Activation::Kind::Gelu}, {x});
  s.add("ActivationLayer: Softplus", Activation{Activation::Kind::Softplus}, {x});
  s.add("ActivationLayer: Elu, Linear, HardSigmoid, Square, Sqrt", Activation::elu(), {x});
  s.add("Cast, to F32", op::Cast{}, {x});
  s.add("DepthConvertLayer, or Cast with a ConvertPolicy, to U8", op::DepthConvert{ConvertPolicy::SATURATE}, {x},
        {TensorInfo(DataType::U8)});
  s.add("QuantizationLayer, to int8", op::Quantize{}, {x}, {int8({4, 8})});
  s.add("DequantizationLayer", op::Dequantize{}, {x});
  s.add("Lambda", op::Lambda{}, {x});
}

void add_reductions(Samples& s) {
  using Kind = op::Reduce::Kind;
  const TensorInfo image = s.of({1, 4, 4, 8}), row = s.of({8}), none;
  s.add("PoolingLayer, Pooling3dLayer: Max, Average", op::Pooling{}, {image});
  s.add("PoolingLayer, Pooling3dLayer: Sum, L2", op::Pooling{op::Pooling::Kind::L2}, {image});
  s.add("PoolingLayer: Average that counts padding",
        op::PaddedPooling{{op::Pooling::Kind::Average, {3, 3}, {}, Padding2D::same()}}, {image});
  s.add("Scale: Nearest, Bilinear", op::Scale{}, {image});
  s.add("Scale: Area", op::Scale{{}, op::Scale::Interpolation::Area}, {image});
  s.add("CameraToTensor (by output type)", op::CameraToTensor{FrameLayout::nv21({4, 4}), {2, 2}},
        {{{24}, DataType::U8}}, {TensorInfo(s.type, image.quantization())});
  s.add("ReduceMean; ReductionOperation: Mean", op::ReduceMean{{1}}, {image});
  s.add("ReductionOperation: Sum", op::Reduce{Kind::Sum, {1}}, {image});
  s.add("ReductionOperation: SumOfSquares", op::Reduce{Kind::SumOfSquares, {1}}, {image});
  s.add("ReductionOperation: Product", op::Reduce{Kind::Product, {1}}, {image});
  s.add("ReductionOperation: Minimum, Maximum", op::Reduce{Kind::Maximum, {1}}, {image});
  s.add("ArgMinMaxLayer", op::ArgMinMax{}, {image});
  s.add("TopKV", op::InTopK{}, {s.of({2, 8}), {{2}, DataType::S32}});
  s.add("SoftmaxLayer", op::Softmax{}, {image});
  s.add("LogSoftmaxLayer", op::LogSoftmax{}, {image});
  s.add("BatchNormalizationLayer, FuseBatchNormalization", op::BatchNormalization{}, {image, row, row, none, none});
  s.add("InstanceNormalizationLayer", op::InstanceNormalization{}, {image, none, none});
  s.add("MeanStdDevNormalizationLayer", op::LayerNormalization{}, {image, none, none});
  s.add("NormalizationLayer", op::LocalResponseNormalization{}, {image});
  s.add("L2NormalizeLayer", op::L2Normalize{}, {image});
}

void add_movement_and_boxes(Samples& s) {
  const TensorInfo image = s.of({1, 4, 4, 8}), boxes = s.of({2, 4}), indices({2}, DataType::S32);
  s.add("ConcatenateLayer, StackLayer, Split, Unstack", op::Stack{}, {image, image});
  s.add("ReshapeLayer, ExpandDims, Squeeze, FlattenLayer, Copy", op::Flatten{}, {image});
  s.add("Permute, Transpose, Slice, StridedSlice, Reverse, Tile, ChannelShuffleLayer", op::Transpose{}, {image});
  s.add("DepthToSpaceLayer, SpaceToDepthLayer, ReorgLayer, BatchToSpaceLayer, SpaceToBatchLayer", op::SpaceToDepth{},
        {image});
  s.add("PadLayer, Fill, Range", op::Fill{}, {image});
  s.add("Gather", op::Gather{}, {image, indices});
  s.add("Scatter, MaxUnpoolingLayer", op::Scatter{}, {boxes, indices, s.of({})});
  s.add("CropResize, ROIAlignLayer", op::ROIAlign{}, {image, boxes, indices});
  s.add("PriorBoxLayer, BoundingBoxTransform", op::BoundingBoxTransform{}, {boxes, boxes});
  s.add("ROIPoolingLayer", op::ROIPooling{}, {image, boxes, indices});
  s.add("NonMaximumSuppression, GenerateProposalsLayer", op::NonMaximumSuppression{}, {boxes, s.of({2})}, {{}, {}});
  s.add("DetectionPostProcessLayer", op::DetectionPostProcess{}, {s.of({1, 2, 4}), s.of({1, 2, 1}), boxes},
        {{}, {}, {}, {}});
}

bool is_valid(const LayerSample& sample) {
  std::vector<TensorInfo> outputs = sample.outputs;
  return sample.operation.binding().infer(sample.operation.parameters(), pointers_to(sample.inputs), outputs).ok();
}

}  // namespace

std::vector<const TensorInfo*> pointers_to(const std::vector<TensorInfo>& inputs) {
  std::vector<const TensorInfo*> pointers(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) pointers[i] = inputs[i].has_shape() ? &inputs[i] : nullptr;
  return pointers;
}

std::vector<LayerSample> layer_samples(DataType type) {
  Samples samples{type};
  for (const auto add : {add_products, add_elementwise, add_reductions, add_movement_and_boxes}) add(samples);
  for (LayerSample& sample : samples.list) {
    // An output with no descriptor is tried again with the scale that a computed result needs.
    if (!is_valid(sample) && sample.outputs[0].data_type() == DataType::Unknown) {
      sample.outputs[0] = TensorInfo(type, samples.of({}).quantization());
    }
    sample.is_accepted = is_valid(sample);
  }
  return samples.list;
}

}  // namespace trefoil::test

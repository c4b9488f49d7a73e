// The names of the layers, each beside the operator that documents its tensors and parameters.
//
// Each line declares four classes. TREFOIL_LAYER(PReluLayer, ...) gives the functions NEPReluLayer and CLPReluLayer
// (function.h), and the operators experimental::NEPReluLayer and experimental::CLPReluLayer (operator.h).
// An NE layer takes a Cpu context, on x86 too, or a Reference context. A CL layer takes an OpenCL context.
#pragma once

#include <trefoil/camera.h>
#include <trefoil/compound_ops.h>
#include <trefoil/function.h>
#include <trefoil/operator.h>
#include <trefoil/ops.h>

namespace trefoil {

#define TREFOIL_LAYER(Name, Op)                   \
  using NE##Name = Function<Op, Backend::Cpu>;    \
  using CL##Name = Function<Op, Backend::OpenCL>; \
  namespace experimental {                        \
  using NE##Name = Operator<Op, Backend::Cpu>;    \
  using CL##Name = Operator<Op, Backend::OpenCL>; \
  }

TREFOIL_LAYER(ActivationLayer, Activation)
TREFOIL_LAYER(Add2D, op::Add2D)
TREFOIL_LAYER(AddMulAdd, op::AddMulAdd)
TREFOIL_LAYER(ArgMinMaxLayer, op::ArgMinMax)
TREFOIL_LAYER(ArithmeticAddition, op::Add)          // also takes op::ArithmeticAddition
TREFOIL_LAYER(ArithmeticSubtraction, op::Subtract)  // also takes op::ArithmeticSubtraction
TREFOIL_LAYER(AttentionLayer, op::Attention)
TREFOIL_LAYER(BatchNormalizationLayer, op::BatchNormalization)
TREFOIL_LAYER(BatchToSpaceLayer, op::BatchToSpace)
TREFOIL_LAYER(BitwiseAnd, op::And)
TREFOIL_LAYER(BitwiseNot, op::Not)
TREFOIL_LAYER(BitwiseOr, op::Or)
TREFOIL_LAYER(BitwiseXor, op::Xor)
TREFOIL_LAYER(BoundingBoxTransform, op::BoundingBoxTransform)
TREFOIL_LAYER(CameraToTensor, op::CameraToTensor)
TREFOIL_LAYER(Cast, op::Cast)  // also takes op::DepthConvert
TREFOIL_LAYER(ChannelShuffleLayer, op::ChannelShuffle)
TREFOIL_LAYER(Comparison, op::Compare)
TREFOIL_LAYER(ComplexMagnitude, op::ComplexMagnitude)
TREFOIL_LAYER(ConcatenateLayer, op::Concatenate)
TREFOIL_LAYER(Conv3D, op::Convolution3D)
TREFOIL_LAYER(ConvolutionLayer, op::Convolution)
TREFOIL_LAYER(Copy, op::Copy)
TREFOIL_LAYER(CropResize, op::CropResize)
TREFOIL_LAYER(DeconvolutionLayer, op::Deconvolution)
TREFOIL_LAYER(DepthConvertLayer, op::DepthConvert)
TREFOIL_LAYER(DepthToSpaceLayer, op::DepthToSpace)
TREFOIL_LAYER(DepthwiseConvolutionLayer, op::DepthwiseConvolution)
TREFOIL_LAYER(DequantizationLayer, op::Dequantize)
TREFOIL_LAYER(DetectionPostProcessLayer, op::DetectionPostProcess)
TREFOIL_LAYER(DirectConvolutionLayer, op::Convolution)
TREFOIL_LAYER(ElementwiseComparison, op::Compare)
TREFOIL_LAYER(ElementwiseDivision, op::Divide)
TREFOIL_LAYER(ElementwiseMax, op::Maximum)
TREFOIL_LAYER(ElementwiseMin, op::Minimum)
TREFOIL_LAYER(ElementwisePower, op::Power)
TREFOIL_LAYER(ElementwiseSquaredDiff, op::SquaredDifference)
TREFOIL_LAYER(ElementwiseUnaryLayer, op::ElementwiseUnary)
TREFOIL_LAYER(ExpandDims, op::ExpandDims)
TREFOIL_LAYER(FFT1D, op::FFT1D)
TREFOIL_LAYER(FFT2D, op::FFT2D)
TREFOIL_LAYER(Fill, op::Fill)
TREFOIL_LAYER(FlattenLayer, op::Flatten)
TREFOIL_LAYER(Floor, op::Floor)
TREFOIL_LAYER(FullyConnectedLayer, op::FullyConnected)
TREFOIL_LAYER(FuseBatchNormalization, op::FuseBatchNormalization)
TREFOIL_LAYER(Gather, op::Gather)
TREFOIL_LAYER(GEMM, op::GEMM)
TREFOIL_LAYER(GEMMConv2d, op::Convolution)
TREFOIL_LAYER(GEMMConvolutionLayer, op::Convolution)
TREFOIL_LAYER(GEMMLowpMatrixMultiplyCore, op::GEMMLowpCore)  // also takes op::GEMMLowp
TREFOIL_LAYER(GEMMLowpOutputStage, op::GEMMLowpOutputStage)
TREFOIL_LAYER(GenerateProposalsLayer, op::GenerateProposals)
TREFOIL_LAYER(GRULayer, op::GRU)
TREFOIL_LAYER(InstanceNormalizationLayer, op::InstanceNormalization)
TREFOIL_LAYER(L2NormalizeLayer, op::L2Normalize)
TREFOIL_LAYER(Lambda, op::Lambda)
TREFOIL_LAYER(LogicalAnd, op::LogicalAnd)
TREFOIL_LAYER(LogicalNot, op::LogicalNot)
TREFOIL_LAYER(LogicalOr, op::LogicalOr)
TREFOIL_LAYER(LogicalXor, op::LogicalXor)
TREFOIL_LAYER(LogSoftmaxLayer, op::LogSoftmax)
TREFOIL_LAYER(LowBitFullyConnectedLayer, op::LowBitFullyConnected)
TREFOIL_LAYER(LSTMLayer, op::LSTM)
TREFOIL_LAYER(MatMul, op::MatMul)
TREFOIL_LAYER(MaxUnpoolingLayer, op::MaxUnpooling)
TREFOIL_LAYER(MeanStdDevNormalizationLayer, op::LayerNormalization)
TREFOIL_LAYER(NonMaximumSuppression, op::NonMaximumSuppression)
TREFOIL_LAYER(NormalizationLayer, op::LocalResponseNormalization)
TREFOIL_LAYER(PadLayer, op::Pad)
TREFOIL_LAYER(Permute, op::Permute)
TREFOIL_LAYER(PixelWiseMultiplication, op::Multiply)  // also takes op::PixelWiseMultiplication
TREFOIL_LAYER(Pooling3dLayer, op::Pooling3D)
TREFOIL_LAYER(PoolingLayer, op::Pooling)  // also takes op::PaddedPooling
TREFOIL_LAYER(PReluLayer, op::PRelu)
TREFOIL_LAYER(PriorBoxLayer, op::PriorBox)
TREFOIL_LAYER(QLSTMLayer, op::LSTM)
TREFOIL_LAYER(QuantizationLayer, op::Quantize)
TREFOIL_LAYER(Range, op::Range)
TREFOIL_LAYER(ReduceMean, op::ReduceMean)
TREFOIL_LAYER(ReductionOperation, op::Reduce)
TREFOIL_LAYER(ReorgLayer, op::SpaceToDepth)
TREFOIL_LAYER(ReshapeLayer, op::Reshape)
TREFOIL_LAYER(Reverse, op::Reverse)
TREFOIL_LAYER(RNNLayer, op::RNN)
TREFOIL_LAYER(ROIAlignLayer, op::ROIAlign)
TREFOIL_LAYER(ROIPoolingLayer, op::ROIPooling)
TREFOIL_LAYER(RotaryEmbeddingLayer, op::RotaryEmbedding)
TREFOIL_LAYER(Scale, op::Scale)
TREFOIL_LAYER(Scatter, op::Scatter)
TREFOIL_LAYER(Select, op::Select)
TREFOIL_LAYER(Slice, op::StridedSlice)
TREFOIL_LAYER(SoftmaxLayer, op::Softmax)
TREFOIL_LAYER(SpaceToBatchLayer, op::SpaceToBatch)
TREFOIL_LAYER(SpaceToDepthLayer, op::SpaceToDepth)
TREFOIL_LAYER(Split, op::Split)
TREFOIL_LAYER(Squeeze, op::Squeeze)
TREFOIL_LAYER(StackLayer, op::Stack)
TREFOIL_LAYER(StridedSlice, op::StridedSlice)
TREFOIL_LAYER(SVDF, op::SVDF)
TREFOIL_LAYER(Tile, op::Tile)
TREFOIL_LAYER(TopKV, op::InTopK)
TREFOIL_LAYER(Transpose, op::Transpose)
TREFOIL_LAYER(Unstack, op::Unstack)

#undef TREFOIL_LAYER

}  // namespace trefoil

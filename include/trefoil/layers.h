// Each line names four classes. TREFOIL_LAYER(PReluLayer, ...) gives the functions NEPReluLayer and CLPReluLayer,
// and the operators experimental::NEPReluLayer and experimental::CLPReluLayer.
// NE takes a Cpu context, on x86 too, or a Reference one. CL takes an OpenCL context.
#pragma once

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
TREFOIL_LAYER(ArithmeticAddition, op::Add)
TREFOIL_LAYER(ArithmeticSubtraction, op::Subtract)
TREFOIL_LAYER(Cast, op::Cast)
TREFOIL_LAYER(ConcatenateLayer, op::Concatenate)
TREFOIL_LAYER(ConvolutionLayer, op::Convolution)
TREFOIL_LAYER(DeconvolutionLayer, op::Deconvolution)
TREFOIL_LAYER(DepthwiseConvolutionLayer, op::DepthwiseConvolution)
TREFOIL_LAYER(DequantizationLayer, op::Dequantize)
TREFOIL_LAYER(ExpandDims, op::ExpandDims)
TREFOIL_LAYER(FullyConnectedLayer, op::FullyConnected)
TREFOIL_LAYER(GRULayer, op::GRU)
TREFOIL_LAYER(Lambda, op::Lambda)
TREFOIL_LAYER(LSTMLayer, op::LSTM)
TREFOIL_LAYER(MatMul, op::MatMul)
TREFOIL_LAYER(PadLayer, op::Pad)
TREFOIL_LAYER(Permute, op::Permute)
TREFOIL_LAYER(PixelWiseMultiplication, op::Multiply)
TREFOIL_LAYER(PoolingLayer, op::Pooling)
TREFOIL_LAYER(PReluLayer, op::PRelu)
TREFOIL_LAYER(QuantizationLayer, op::Quantize)
TREFOIL_LAYER(ReduceMean, op::ReduceMean)
TREFOIL_LAYER(ReshapeLayer, op::Reshape)
TREFOIL_LAYER(RNNLayer, op::RNN)
TREFOIL_LAYER(Scale, op::Scale)
TREFOIL_LAYER(SoftmaxLayer, op::Softmax)
TREFOIL_LAYER(StridedSlice, op::StridedSlice)
TREFOIL_LAYER(SVDF, op::SVDF)

#undef TREFOIL_LAYER

}  // namespace trefoil

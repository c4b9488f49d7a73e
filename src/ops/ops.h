// The one definition of each operator, for all backends.
//
//   infer  checks the inputs and parameters, then completes the output's descriptor or checks the one given.
//   lower  turns what infer accepted into plans. It cannot fail.
//
// There is always one entry in `inputs` per argument of the operator, though any may be null.
#pragma once

#include "ops/plans.h"

namespace trefoil::ops {

using Inputs = Span<const TensorInfo* const>;

// binary.cpp
Status infer(const op::PRelu& op, Inputs inputs, TensorInfo& output);
Status infer(const op::Add& op, Inputs inputs, TensorInfo& output);
Status infer(const op::Subtract& op, Inputs inputs, TensorInfo& output);
Status infer(const op::Multiply& op, Inputs inputs, TensorInfo& output);
Status infer(const op::Add2D& op, Inputs inputs, TensorInfo& output);
BinaryPlan lower(const op::PRelu& op, Inputs inputs, const TensorInfo& output);
BinaryPlan lower(const op::Add& op, Inputs inputs, const TensorInfo& output);
BinaryPlan lower(const op::Subtract& op, Inputs inputs, const TensorInfo& output);
BinaryPlan lower(const op::Multiply& op, Inputs inputs, const TensorInfo& output);
BinaryPlan lower(const op::Add2D& op, Inputs inputs, const TensorInfo& output);

// convolution.cpp
Status infer(const op::Convolution& op, Inputs inputs, TensorInfo& output);
Status infer(const op::DepthwiseConvolution& op, Inputs inputs, TensorInfo& output);
Status infer(const op::Deconvolution& op, Inputs inputs, TensorInfo& output);
ConvolutionPlan lower(const op::Convolution& op, Inputs inputs, const TensorInfo& output);
ConvolutionPlan lower(const op::DepthwiseConvolution& op, Inputs inputs, const TensorInfo& output);
ConvolutionPlan lower(const op::Deconvolution& op, Inputs inputs, const TensorInfo& output);

// matrix.cpp
Status infer(const op::FullyConnected& op, Inputs inputs, TensorInfo& output);
Status infer(const op::MatMul& op, Inputs inputs, TensorInfo& output);
ConvolutionPlan lower(const op::FullyConnected& op, Inputs inputs, const TensorInfo& output);
MatMulPlan lower(const op::MatMul& op, Inputs inputs, const TensorInfo& output);

// image.cpp
Status infer(const op::Pooling& op, Inputs inputs, TensorInfo& output);
Status infer(const op::Scale& op, Inputs inputs, TensorInfo& output);
PoolPlan lower(const op::Pooling& op, Inputs inputs, const TensorInfo& output);
ResizePlan lower(const op::Scale& op, Inputs inputs, const TensorInfo& output);

// reduction.cpp
Status infer(const op::ReduceMean& op, Inputs inputs, TensorInfo& output);
Status infer(const op::Softmax& op, Inputs inputs, TensorInfo& output);
MeanPlan lower(const op::ReduceMean& op, Inputs inputs, const TensorInfo& output);
SoftmaxPlan lower(const op::Softmax& op, Inputs inputs, const TensorInfo& output);

// unary.cpp
Status infer(const Activation& op, Inputs inputs, TensorInfo& output);
Status infer(const op::Quantize& op, Inputs inputs, TensorInfo& output);
Status infer(const op::Dequantize& op, Inputs inputs, TensorInfo& output);
Status infer(const op::Cast& op, Inputs inputs, TensorInfo& output);
MapPlan lower(const Activation& op, Inputs inputs, const TensorInfo& output);
MapPlan lower(const op::Quantize& op, Inputs inputs, const TensorInfo& output);
MapPlan lower(const op::Dequantize& op, Inputs inputs, const TensorInfo& output);
MapPlan lower(const op::Cast& op, Inputs inputs, const TensorInfo& output);
/// Carries the values of `from` into the type, scale and strides of `to`, which has the same shape.
MapPlan conversion(const TensorInfo& from, const TensorInfo& to);

// movement.cpp
Status infer(const op::ExpandDims& op, Inputs inputs, TensorInfo& output);
Status infer(const op::Reshape& op, Inputs inputs, TensorInfo& output);
Status infer(const op::Permute& op, Inputs inputs, TensorInfo& output);
Status infer(const op::StridedSlice& op, Inputs inputs, TensorInfo& output);
Status infer(const op::Concatenate& op, Inputs inputs, TensorInfo& output);
Status infer(const op::Pad& op, Inputs inputs, TensorInfo& output);
MapPlan lower(const op::ExpandDims& op, Inputs inputs, const TensorInfo& output);
MapPlan lower(const op::Reshape& op, Inputs inputs, const TensorInfo& output);
MapPlan lower(const op::Permute& op, Inputs inputs, const TensorInfo& output);
MapPlan lower(const op::StridedSlice& op, Inputs inputs, const TensorInfo& output);
void lower(const op::Concatenate& op, Inputs inputs, const TensorInfo& output, MapSink& maps);
void lower(const op::Pad& op, Inputs inputs, const TensorInfo& output, MapSink& maps);

// lambda.cpp
inline constexpr std::size_t kMaxLambdaTensors = 16;
Status infer(const op::Lambda& op, Inputs inputs, Span<TensorInfo> outputs);

}  // namespace trefoil::ops

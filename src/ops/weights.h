// The rules for weights and biases, which convolutions and matrix products share.
#pragma once

#include "ops/ops.h"
#include "ops/weight_formats.h"

namespace trefoil::ops {

Status check_not_empty(const TensorInfo& weights);

/// Checks types, scales and the bias, for `channels` output channels. The input and weights are known to be well
/// formed.
Status check_weights(const TensorInfo& input, const TensorInfo& weights, const TensorInfo* bias, std::int32_t channels);

/// For an input and weights, in that order, that have passed `check_weights`.
DataType weighted_output_type(Inputs inputs);

/// A plan with its types and scales set, and its geometry still to come.
ConvolutionPlan weighted_plan(const TensorInfo& input, const TensorInfo& weights, const TensorInfo* bias,
                              const TensorInfo& output, const Activation& activation);

/// Whether these 8-bit weights and their bias keep every sum within 32 bits, whatever the input is.
bool sums_fit_32_bits(const ConvolutionPlan& plan, const void* weights, const void* bias);

}  // namespace trefoil::ops

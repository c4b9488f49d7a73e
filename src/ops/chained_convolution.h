#pragma once

#include <optional>
#include <variant>

#include "ops/ops.h"

namespace trefoil {

/// A convolution, then perhaps the addition of input 3, which has the same shape, then perhaps PReLU with a slope per
/// channel from input 4. The result is that of the separate steps. A GPU saves their launches and memory traffic.
struct ChainedPlan {
  ConvolutionPlan convolution;
  std::optional<BinaryPlan> add{};
  std::optional<BinaryPlan> prelu{};

  bool is_chained() const { return add || prelu || convolution.is_fused(); }
};

namespace ops {

/// (input, weights, bias, addend, slopes), of which the last three may be null. Only a rewrite pass makes it, from
/// nodes that were validated.
struct ChainedConvolution {
  std::variant<op::Convolution, op::DepthwiseConvolution, op::Deconvolution, op::FullyConnected> head;
  QuantizationInfo head_quantization;
  op::Add add{};
  QuantizationInfo sum_quantization{};
};

Status infer(const ChainedConvolution& op, Inputs inputs, TensorInfo& output);
ChainedPlan lower(const ChainedConvolution& op, Inputs inputs, const TensorInfo& output);

}  // namespace ops
}  // namespace trefoil

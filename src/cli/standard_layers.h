// Twelve layers typical of mobile vision models, which `trefoil bench` and benchmarks/ both time.
// All have batch 1, NHWC images, SAME padding and no activation. Their int8 weights are scaled per channel.
#pragma once

#include <trefoil/function.h>

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace trefoil::cli {

struct StandardLayer {
  using Op = std::variant<op::Convolution, op::DepthwiseConvolution, op::FullyConnected, op::PRelu, op::Add,
                          op::Pooling, op::Softmax>;

  std::string name;
  Op op;
  std::vector<TensorInfo> inputs;
  TensorInfo output;
  std::int64_t macs = 0;  ///< multiply-accumulates of the direct method, or 0 for a layer without weights
};

struct StandardType {
  const char* name;
  DataType type;
};
inline constexpr StandardType kStandardTypes[] = {
    {"f32", DataType::F32}, {"f16", DataType::F16}, {"int8", DataType::QASYMM8_SIGNED}};

/// `type` is a float type or QASYMM8_SIGNED.
std::vector<StandardLayer> standard_layers(DataType type);

/// A 1x1 convolution that keeps the number of channels, which is a plain matrix product.
StandardLayer pointwise_layer(DataType type, int side, int channels);

/// A layer configured through the function API, on random inputs.
struct ReadyLayer {
  std::vector<Tensor> tensors;  ///< the inputs, then the output
  detail::FunctionBase function;
};

Result<ReadyLayer> configure_layer(const Context& context, const StandardLayer& layer);

}  // namespace trefoil::cli

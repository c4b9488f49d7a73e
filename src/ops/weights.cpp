#include "ops/weights.h"

#include <cstdlib>
#include <cstring>

#include "ops/checks.h"

namespace trefoil {

Multiplier ConvolutionPlan::multiplier(std::int32_t output_channel) const {
  const Span<const float> scales = weight_quantization.channel_scales();
  const float weight_scale = scales.empty() ? weight_quantization.scale() : scales[output_channel];
  const float narrow_product = input.scale * weight_scale;
  const double product = float_scale_product ? narrow_product : static_cast<double>(input.scale) * weight_scale;
  return Multiplier::from(product / output_scale);
}

namespace ops {

Status check_not_empty(const TensorInfo& weights) {
  return weights.element_count() > 0 ? Status() : invalid("the weights are empty", "their shape is ", weights.shape());
}

Status check_weights(const TensorInfo& input, const TensorInfo& weights, const TensorInfo* bias,
                     std::int32_t channels) {
  const DataType type = input.data_type();
  TREFOIL_TRY(check_not_empty(weights));
  TREFOIL_TRY(check_weight_format(type, weights, channels));
  if (bias == nullptr) return {};
  TREFOIL_TRY(check_descriptor("bias", *bias));
  if (product(bias->shape()) != channels || last_extent(bias->shape()) != channels) {
    return invalid("wrong shape", "bias is ", bias->shape(), "; expected ", Shape{channels},
                   ", a value for each output channel of weights ", weights.shape());
  }
  const WeightFormat& format = *find_weight_format(type, weights.data_type());
  if (format.sums == WeightFormat::Sums::Float) return check_type("bias", *bias, format.output);
  return bias->data_type() == DataType::S64 ? Status() : check_type("bias", *bias, DataType::S32);
}

DataType weighted_output_type(Inputs inputs) {
  return find_weight_format(inputs[0]->data_type(), inputs[1]->data_type())->output;
}

bool sums_fit_32_bits(const ConvolutionPlan& plan, const void* weights, const void* bias) {
  const std::uint8_t flip = weight_format(plan).packer == WeightFormat::Packer::ToSigned ? 0 : 128;
  const std::int32_t zero_point = plan.weight_quantization.zero_point() + flip;
  const ConvolutionPlan::WeightStrides& strides = plan.weight_strides;
  const std::int64_t reach = plan.reach(plan.input.zero_point);
  const std::int64_t room_for_any = INT32_MAX - std::int64_t{plan.taps()} * plan.group_inputs * UINT8_MAX * reach;
  for (std::int32_t c = 0; c < plan.output_channels(); ++c) {
    const std::int64_t offset = plan.bias_type == DataType::S64   ? static_cast<const std::int64_t*>(bias)[c]
                                : plan.bias_type == DataType::S32 ? static_cast<const std::int32_t*>(bias)[c]
                                                                  : 0;
    if (offset <= room_for_any && offset >= -room_for_any) continue;
    std::int64_t largest = 0;
    for (std::int32_t tap = 0; tap < plan.taps(); ++tap) {
      const std::uint8_t* row = static_cast<const std::uint8_t*>(weights) + c * strides.output + tap * strides.tap;
      // A huge bias mostly comes with the tiny scale of a filter of zeros.
      if (strides.input == 1 && (row[0] ^ flip) == zero_point && std::memcmp(row, row + 1, plan.group_inputs - 1) == 0)
        continue;
      for (std::int32_t i = 0; i < plan.group_inputs; ++i) {
        largest += std::abs((row[i * strides.input] ^ flip) - zero_point);
      }
    }
    const std::int64_t room = INT32_MAX - largest * reach;
    if (offset > room || offset < -room) return false;
  }
  return true;
}

ConvolutionPlan weighted_plan(const TensorInfo& input, const TensorInfo& weights, const TensorInfo* bias,
                              const TensorInfo& output, const Activation& activation) {
  ConvolutionPlan plan;
  plan.input = encoding(input);
  plan.weight_type = weights.data_type();
  plan.weight_quantization = weights.quantization();
  plan.bias_type = bias != nullptr ? bias->data_type() : DataType::Unknown;
  plan.output_scale = output.quantization().scale();
  plan.float_scale_product = input.data_type() == DataType::QASYMM8;
  plan.stage = output_stage(output, activation);
  plan.constant_weights = weights.is_constant() && (bias == nullptr || bias->is_constant());
  return plan;
}

}  // namespace ops
}  // namespace trefoil

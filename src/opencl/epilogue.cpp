#include "opencl/epilogue.h"

namespace trefoil::opencl {

Binary::Binary(const BinaryPlan& plan)
    : kind(static_cast<cl_int>(plan.kind)),
      negatives(static_cast<cl_int>(plan.negatives)),
      leak(plan.leak),
      zero_points{plan.zero_points[0], plan.zero_points[1], plan.zero_points[2]},
      headroom(plan.headroom),
      input_factors{plan.input_factors[0], plan.input_factors[1]},
      factor(plan.factor),
      negative_factor(plan.negative_factor),
      sum(plan.sum),
      negative_sum(plan.negative_sum),
      stage(plan.stage) {}

Epilogue::Epilogue(const ChainedPlan& plan)
    : input_zero_point(plan.convolution.input.zero_point),
      weight_zero_point(plan.convolution.weight_quantization.zero_point()),
      channels(plan.convolution.output_channels()),
      bias_bytes(static_cast<cl_int>(element_size(plan.convolution.bias_type))),
      wide_sums(plan.convolution.wide_sums() ? 1 : 0),
      stage(plan.convolution.stage),
      addend_channels(plan.add ? channels : plan.convolution.addend_channels),
      has_slopes(plan.prelu || plan.convolution.has_slopes ? 1 : 0),
      add(plan.add.value_or(BinaryPlan{})),
      prelu(plan.prelu.value_or(BinaryPlan{})) {
  // A fused plan has only one clamp, and that comes last.
  if (!plan.convolution.is_fused()) return;
  prelu.stage = stage;
  stage = {Activation{}.lower, Activation{}.upper};
  add.stage = has_slopes != 0 ? stage : prelu.stage;
}

std::vector<cl_int> factor_table(const ConvolutionPlan& plan) {
  if (!is_quantized(plan.input.type)) return {};
  const std::size_t channels = plan.output_channels();
  std::vector<cl_int> table(2 * channels + kMostLanes);
  for (std::size_t c = 0; c < channels; ++c) {
    const Multiplier factor = plan.multiplier(static_cast<std::int32_t>(c));
    table[c] = factor.mantissa;
    table[channels + c] = factor.exponent;
  }
  return table;
}

ProgramSource with_epilogue(const Source& source, const ChainedPlan& plan, std::int32_t lanes) {
  ProgramSource program = typed(source, plan.convolution.input.type);
  program.options += join({" -DLANES=", lanes, plan.is_chained() ? " -DCHAINED" : ""});
  if (const ConvolutionPlan& layer = plan.convolution; layer.is_deep()) {
    program.options += join({" -DDEEP -DINPUT_ZERO_POINT=", layer.input.zero_point,
                             " -DWEIGHT_ZERO_POINT=", layer.weight_quantization.zero_point()});
  }
  return program;
}

}  // namespace trefoil::opencl

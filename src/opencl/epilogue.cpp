#include "opencl/epilogue.h"

#include "opencl/opencl.h"

namespace trefoil::opencl {
namespace {

BinaryPlan step_of(const PostOpPlan* post_op) { return post_op != nullptr ? post_op->step : BinaryPlan{}; }

}  // namespace

// The epilogue has an addition and then PReLU, either of which may be skipped, for any type and any layer.
bool takes_post_ops(const FusedPlan& plan) {
  const PostOpPlan* next = plan.post_ops.begin();
  for (const BinaryPlan::Kind kind : {BinaryPlan::Kind::Add, BinaryPlan::Kind::PRelu}) {
    if (next != plan.post_ops.end() && next->step.kind == kind) ++next;
  }
  return next == plan.post_ops.end();
}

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

Epilogue::Epilogue(const FusedPlan& plan)
    : input_zero_point(plan.convolution.input.zero_point),
      weight_zero_point(plan.convolution.weight_quantization.zero_point()),
      channels(plan.convolution.output_channels()),
      bias_bytes(static_cast<cl_int>(element_size(plan.convolution.bias_type))),
      wide_sums(plan.convolution.wide_sums() ? 1 : 0),
      stage(plan.convolution.stage),
      has_slopes(plan.find(BinaryPlan::Kind::PRelu) != nullptr ? 1 : 0),
      add(step_of(plan.find(BinaryPlan::Kind::Add))),
      prelu(step_of(plan.find(BinaryPlan::Kind::PRelu))) {
  if (const PostOpPlan* addition = plan.find(BinaryPlan::Kind::Add)) addend_channels = addition->channels;
}

EpilogueInputs::EpilogueInputs(const FusedPlan& plan) {
  if (const PostOpPlan* addition = plan.find(BinaryPlan::Kind::Add)) addend = addition->operand;
  if (const PostOpPlan* prelu = plan.find(BinaryPlan::Kind::PRelu)) slopes = prelu->operand;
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

ProgramSource with_epilogue(const Source& source, const FusedPlan& plan, std::int32_t lanes) {
  ProgramSource program = typed(source, plan.convolution.input.type, plan.convolution.output_type());
  program.options += join({" -DLANES=", lanes, plan.post_ops.empty() ? "" : " -DPOST_OPS"});
  if (const ConvolutionPlan& layer = plan.convolution; layer.is_deep()) {
    program.options += join({" -DDEEP -DINPUT_ZERO_POINT=", layer.input.zero_point,
                             " -DWEIGHT_ZERO_POINT=", layer.weight_quantization.zero_point()});
  }
  return program;
}

}  // namespace trefoil::opencl

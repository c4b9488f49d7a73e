#include "opencl/small_cases.h"

#include <algorithm>
#include <cmath>

#include "backend/reference_candidates.h"
#include "core/half.h"
#include "opencl/variant.h"
#include "ops/checks.h"
#include "reference/normalize.h"
#include "reference/reference.h"
#include "reference/stateful.h"

namespace trefoil::opencl {
namespace {

// ---- The tensors of a plan ----

void describe_tensors(const ConvolutionPlan& plan, SmallCase& to) {
  const std::int32_t channels = plan.output_channels();
  to.inputs = {{plan.input.type, plan.batch * plan.y.input * plan.x.input * plan.input_channels()},
               {plan.weight_type, channels * plan.taps() * plan.group_inputs},
               {plan.bias_type, channels}};
  to.outputs = {{plan.input.type, plan.batch * plan.y.output * plan.x.output * channels}};
}

void describe_tensors(const FusedPlan& plan, SmallCase& to) {
  describe_tensors(plan.convolution, to);
  to.inputs.resize(to.inputs.size() + plan.post_ops.size(), to.outputs[0]);
}

void describe_tensors(const MatMulPlan& plan, SmallCase& to) {
  describe_tensors(plan.product, to);
  for (SmallCase::Operand* matrix : {to.inputs.data(), &to.inputs[1], to.outputs.data()}) {
    matrix->count *= plan.batches.count();
  }
}

void describe_tensors(const BinaryPlan& plan, SmallCase& to) {
  to.outputs = {{plan.type, plan.loop.count()}};
  to.inputs.resize(3, to.outputs[0]);
}

void describe_tensors(const MapPlan& plan, SmallCase& to) {
  to.inputs = {{plan.input.type, plan.loop.count()}};
  to.outputs = {{plan.output.type, plan.loop.count()}};
}

// For pooling and resizing.
template <class Plan>
void describe_tensors(const Plan& plan, SmallCase& to) {
  to.inputs = {{plan.type, plan.batch * plan.y.input * plan.x.input * plan.channels}};
  to.outputs = {{plan.type, plan.batch * plan.y.output * plan.x.output * plan.channels}};
}

void describe_tensors(const MeanPlan& plan, SmallCase& to) {
  to.inputs = {{plan.input.type, plan.kept.count() * plan.reduced.count()}};
  to.outputs = {{plan.input.type, plan.kept.count()}};
}

void describe_tensors(const SoftmaxPlan& plan, SmallCase& to) {
  to.outputs = {{plan.input.type, plan.rows * plan.length}};
  to.inputs = to.outputs;
}

void describe_tensors(const NormalizePlan& plan, SmallCase& to) {
  to.outputs = {{plan.type, plan.rows * plan.length}};
  to.inputs.resize(3, to.outputs[0]);
}

void describe_tensors(const ReducePlan& plan, SmallCase& to) {
  to.inputs = {{plan.type, plan.kept.count() * plan.reduced.count()}};
  to.outputs = {{plan.type, plan.kept.count()}};
}

void describe_tensors(const TopKPlan& plan, SmallCase& to) {
  to.inputs = {{plan.type, plan.outer * plan.length * plan.inner}};
  to.outputs = {{DataType::S32, plan.outer * plan.count * plan.inner}};
}

// The bias is as long as a GRU's, and the cell is there whether or not the layer has one.
void describe_tensors(const RecurrentPlan& plan, SmallCase& to) {
  const bool is_real = is_float(plan.type);
  const std::int32_t sums = plan.gates * plan.units;
  const SmallCase::Operand state{plan.type, plan.batch * plan.units};
  const SmallCase::Operand cell{is_real ? plan.type : DataType::QSYMM16, state.count};
  to.inputs = {{plan.type, plan.batch * plan.steps * plan.depth},
               {plan.type, sums * plan.depth},
               {plan.type, sums * plan.units},
               {is_real ? plan.type : DataType::S32, 2 * sums},
               state,
               cell};
  to.outputs = {{plan.type, plan.steps * state.count}, state, cell};
}

// ---- Its reference ----

template <class Plan>
Status run_on_host(const Plan& plan, const Arguments& arguments) {
  TREFOIL_LET(kernel, make_candidate(reference_candidate<Plan>(), plan));
  return kernel->run(arguments);
}

Status run_on_host(const FusedPlan& plan, const Arguments& arguments) {
  TREFOIL_TRY(run_on_host(plan.convolution, arguments));
  std::byte* output = arguments.output(0).as();
  for (const PostOpPlan& post_op : plan.post_ops) {
    reference::binary(post_op.step, output, arguments.input(post_op.operand).as(), nullptr, output);
  }
  return {};
}

// The reference's candidate for norms takes only F32.
Status run_on_host(const NormalizePlan& plan, const Arguments& at) {
  if (plan.type != DataType::F16) return run_on_host<NormalizePlan>(plan, at);
  reference::typed::normalize<Half>(plan, at.input(0).as<Half>(), at.input(1).as<Half>(), at.input(2).as<Half>(),
                                    at.output(0).as<Half>());
  return {};
}

Status run_on_host(const RecurrentPlan& plan, const Arguments& arguments) {
  LambdaTensor<const void> inputs[6];
  LambdaTensor<void> outputs[3];
  for (std::size_t i = 0; i < std::size(inputs); ++i) inputs[i].data = arguments.input(i).as();
  for (std::size_t i = 0; i < std::size(outputs); ++i) outputs[i].data = arguments.output(i).as();
  reference::run(plan, inputs, outputs);
  return {};
}

template <class Plan>
class PlanCase final : public SmallCase {
 public:
  explicit PlanCase(const Plan& plan) : plan_(plan) { describe_tensors(plan, *this); }

  Result<KernelPointer> make(Device& device, const std::string& name) const override {
    for (const Candidate<Plan>& candidate : cached_table(device, kernel_table<Plan>)) {
      if (candidate.name == name && candidate.accepts(plan_)) return candidate.make(plan_, name);
    }
    return unsupported("no kernel accepts this layer");
  }
  Status run_reference(const Arguments& arguments) const override { return run_on_host(plan_, arguments); }

 private:
  Plan plan_;
};

template <class Plan>
void add_case(SmallCases& cases, const Plan& plan, bool is_spare = false) {
  cases.push_back(std::make_unique<PlanCase<Plan>>(plan));
  cases.back()->is_spare = is_spare;
}

// A small layer, and in case that needs other programs, the real one.
template <class Plan>
SmallCases small_or_real(const Plan& small, const Plan* real = nullptr) {
  SmallCases cases;
  add_case(cases, small);
  if (real != nullptr) add_case(cases, *real, /*is_spare=*/true);
  return cases;
}

// ---- Convolutions ----

// Several turns of the widest loop, and then a tail at each narrower width: 77 is 64 + 8 + 4 + 1.
constexpr std::int32_t kRaggedLength = 77;
// Sums in half, and those in 64 bits, are made in parts of this many terms.
constexpr std::int32_t kPartLength = 256;

// How closely a case follows the real layer. A program may be built for aligned sizes, or for few pixels, so each of
// these keeps more of what could decide that.
enum class Likeness { Ragged, AlignedChannels, AlignedPixels, Whole };
constexpr Likeness kLikenesses[] = {Likeness::Ragged, Likeness::AlignedChannels, Likeness::AlignedPixels,
                                    Likeness::Whole};

// It divides by the same powers of two as `real` does, up to 32.
std::int32_t aligned_like(std::int32_t real, std::int32_t least) { return least + real % 32; }

WindowAxis small_window(WindowAxis axis, std::int32_t length, bool keeps_window, bool transposed) {
  if (!keeps_window)
    axis = {0, 0, std::clamp(axis.size, 3, 5), std::min(axis.stride, 2), std::min(axis.dilation, 2), 1};
  const std::int64_t covered =
      (length - 1LL) * axis.stride + (axis.size - 1LL) * axis.dilation + 1 - 2LL * axis.padding;
  const std::int32_t real = transposed ? axis.output : axis.input;
  axis.input = std::clamp(saturate(covered), 1, keeps_window ? real : INT32_MAX);
  axis.output = length;
  if (transposed) std::swap(axis.input, axis.output);
  return axis;
}

void shrink_image(ConvolutionPlan& plan, Likeness likeness) {
  const bool is_aligned = likeness == Likeness::AlignedPixels;
  const auto length = [&](std::int32_t real, std::int32_t ragged) {
    return is_aligned ? std::min(real, aligned_like(real, 32)) : ragged;
  };
  if (is_pointwise(plan)) {
    plan.x.input = plan.x.output = length(plan.batch * plan.y.output * plan.x.output, kRaggedLength);
    plan.batch = plan.y.input = plan.y.output = 1;
    return;
  }
  const auto shorter_side = [&](const WindowAxis& axis) { return plan.transposed ? axis.input : axis.output; };
  plan.batch = is_aligned ? 1 : 2;
  plan.y = small_window(plan.y, is_aligned ? std::min(shorter_side(plan.y), 3) : 3, is_aligned, plan.transposed);
  plan.x = small_window(plan.x, length(shorter_side(plan.x), 11), is_aligned, plan.transposed);
}

void shrink_channels(ConvolutionPlan& plan, Likeness likeness, bool has_outputs_innermost) {
  const auto count = [&](std::int32_t real, std::int32_t least) {
    return aligned_like(likeness == Likeness::Ragged ? kRaggedLength : real, least);
  };
  if (plan.groups > 1 && plan.group_inputs == 1) {
    plan.groups = count(plan.groups, 32);
    plan.group_outputs = std::min(plan.group_outputs, 3);
  } else {
    plan.groups = std::min(plan.groups, 2);
    plan.group_inputs = count(plan.group_inputs, plan.taps() == 1 ? kPartLength + 64 : 64);
    plan.group_outputs = count(plan.group_outputs, plan.taps() == 1 ? 64 : 32);
  }
  const std::int32_t inputs = plan.group_inputs;
  const std::int32_t outputs = plan.output_channels();
  plan.weight_strides = has_outputs_innermost ? ConvolutionPlan::WeightStrides{1, inputs * outputs, outputs}
                                              : ConvolutionPlan::WeightStrides{plan.taps() * inputs, inputs, 1};
}

// A quantised type has its zero point near the middle of its range.
TensorInfo centred(const Shape& shape, DataType type, float scale) {
  if (!is_quantized(type)) return {shape, type};
  return {shape, type, {scale, type == DataType::QSYMM16 ? 0 : type == DataType::QASYMM8 ? 125 : -3}};
}

// On made-up inputs, the real scales and clamp would leave most outputs at a bound, where they show nothing.
void spread_outputs(ConvolutionPlan& plan, bool is_deep) {
  const DataType type = plan.input.type;
  const TensorInfo output = centred({}, type, 1);
  plan.stage = ops::output_stage(output);
  if (!is_quantized(type)) return;
  // A deep layer's zero points are part of its program.
  const std::int32_t middle = type == DataType::QASYMM8 ? 128 : 0;
  std::int32_t weight_zero_point = plan.weight_quantization.zero_point();
  if (!is_deep) plan.input = ops::encoding(output);
  if (!is_deep && (weight_zero_point != 0 || middle != 0)) weight_zero_point = middle + 2;
  // Bytes have a deviation of 74, so this brings that of a sum to about an eighth of the output's range.
  const auto terms = static_cast<float>(plan.taps() * plan.group_inputs);
  const auto drift = static_cast<float>(std::abs((plan.input.zero_point - middle) * (weight_zero_point - middle)));
  plan.weight_quantization = {32 / (74 * 74 * std::sqrt(terms) + drift * terms), weight_zero_point};
  plan.input.scale = plan.output_scale = 1;
}

ConvolutionPlan shrink(const ConvolutionPlan& real, Likeness likeness, bool may_have_bias) {
  ConvolutionPlan plan = real;
  if (likeness != Likeness::Whole) {
    const ConvolutionPlan::WeightStrides& strides = real.weight_strides;
    shrink_image(plan, likeness);
    shrink_channels(plan, likeness, strides.output == 1 && (real.groups == 1 || strides.tap == real.output_channels()));
  }
  if (may_have_bias && likeness != Likeness::Whole) {
    if (plan.bias_type == DataType::Unknown)
      plan.bias_type = is_float(plan.input.type) ? plan.input.type : DataType::S32;
    // With a bias of 64 bits, a layer of any depth takes the program of deep ones.
    if (real.is_deep()) plan.bias_type = DataType::S64;
  }
  spread_outputs(plan, real.is_deep());
  return plan;
}

// One program serves all layers that have post-operations, so the case has every one.
void add_post_ops(FusedPlan& plan) {
  const ConvolutionPlan& layer = plan.convolution;
  const DataType type = layer.input.type;
  const std::int32_t channels = layer.output_channels();
  const Shape shape{layer.batch * layer.y.output * layer.x.output, channels};
  const TensorInfo terms = centred(shape, type, 1);
  const TensorInfo sums = centred(shape, type, 2);
  const TensorInfo slopes = centred({channels}, type, type == DataType::QSYMM16 ? 0x1p-15F : 0x1p-7F);
  plan.post_ops.push_back({ops::lower(op::Add{}, {&terms, &terms}, sums), 3, channels});
  plan.post_ops.push_back({ops::lower(op::PRelu{}, {&sums, &slopes}, sums), 4, channels});
}

template <class Plan>
SmallCases with_few_channels(const Plan& plan) {
  Plan small = plan;
  small.batch = 1;
  small.channels = 13;
  return small_or_real(small, &plan);
}

// Long enough that each member of a work-group takes several turns, and some take one more.
constexpr std::int32_t kLongLine = 2 * kPartLength + kRaggedLength;

template <class Plan>
Plan with_few_rows(Plan plan) {
  plan.rows = 5;
  plan.length = kLongLine;
  return plan;
}

// For a reduction.
template <class Plan>
Plan with_few_lines(Plan plan) {
  plan.kept = plan.reduced = {};
  plan.kept.append(13, {kLongLine});
  plan.reduced.append(kLongLine, {1});
  return plan;
}

}  // namespace

SmallCases small_cases(const FusedPlan& plan) {
  SmallCases cases;
  for (const Likeness likeness : kLikenesses) {
    FusedPlan small{shrink(plan.convolution, likeness, /*may_have_bias=*/true)};
    if (!plan.post_ops.empty()) add_post_ops(small);
    add_case(cases, small, likeness >= Likeness::AlignedPixels);
  }
  return cases;
}

SmallCases small_cases(const ConvolutionPlan& plan) { return small_cases(FusedPlan{plan}); }

SmallCases small_cases(const MatMulPlan& plan) {
  SmallCases cases;
  for (const Likeness likeness : kLikenesses) {
    MatMulPlan small{{}, shrink(plan.product, likeness, /*may_have_bias=*/false), plan.transpose_a};
    const std::int32_t depth = small.product.group_inputs;
    small.batches.append(std::min(plan.batches.count(), 2),
                         {small.product.x.output * depth, depth * small.product.group_outputs});
    add_case(cases, small, likeness >= Likeness::AlignedPixels);
  }
  return cases;
}

SmallCases small_cases(const BinaryPlan& plan) {
  BinaryPlan small = plan;
  small.loop = {};
  small.loop.append(3, {kRaggedLength, 0, 0});
  small.loop.append(kRaggedLength, {1, 1, 1});
  return small_or_real(small);
}

SmallCases small_cases(const MapPlan& plan) {
  MapPlan small = plan;
  small.source = small.input_offset = small.output_offset = 0;
  small.loop = {};
  small.loop.append(kRaggedLength, {1, 1});
  return small_or_real(small);
}

// The windows stay, as they decide which of the program's kernels run.
SmallCases small_cases(const PoolPlan& plan) { return with_few_channels(plan); }
SmallCases small_cases(const ResizePlan& plan) { return with_few_channels(plan); }

SmallCases small_cases(const MeanPlan& plan) {
  MeanPlan small = with_few_lines(plan);
  // As in `spread_outputs`.
  const TensorInfo output = centred({}, plan.input.type, 1);
  small.input = ops::encoding(output);
  small.stage = ops::output_stage(output);
  small.sum_shift = 0;
  small.factor = Multiplier::from(1.0 / 64);
  return small_or_real(small, &plan);
}

SmallCases small_cases(const SoftmaxPlan& plan) {
  SoftmaxPlan small = with_few_rows(plan);
  // A few dozen elements of a quantised row then share its probability, and so do not round to nothing.
  small.beta = 1;
  small.input.scale = plan.input.type == DataType::QSYMM16 ? 0x1p-11F : 0x1p-3F;
  return small_or_real(small, &plan);
}

SmallCases small_cases(const NormalizePlan& plan) { return small_or_real(with_few_rows(plan), &plan); }

SmallCases small_cases(const ReducePlan& plan) {
  ReducePlan small = with_few_lines(plan);
  // One program has all the formulas, and a sum is the one that shows every term. Floats are summed by MeanPlan.
  small.formula = is_float(plan.type) ? Formula::Maximum : Formula::Add;
  return small_or_real(small, &plan);
}

SmallCases small_cases(const TopKPlan& plan) {
  TopKPlan small = plan;
  small.outer = 3;
  small.length = 4 * kLongLine;
  small.inner = 1;
  small.count = 5;
  return small_or_real(small, &plan);
}

SmallCases small_cases(const RecurrentPlan& plan) {
  RecurrentPlan small = plan;
  small.batch = small.steps = 2;
  small.depth = kRaggedLength;
  small.units = 37;
  // These keep most quantised gates away from saturation.
  for (int gate = 0; gate < RecurrentPlan::kMaxGates; ++gate) {
    small.input_factors[gate] = small.state_factors[gate] = Multiplier::from(1.0 / 16);
  }
  return small_or_real(small);
}

}  // namespace trefoil::opencl

#include "opencl/small_cases.h"

#include <algorithm>
#include <cmath>

#include "backend/tables.h"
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
  to.inputs = {{{plan.input.type, plan.batch * plan.y.input * plan.x.input * plan.input_channels()},
                {plan.weight_type, channels * plan.taps() * plan.group_inputs},
                {plan.bias_type, channels}}};
  to.outputs[0] = {plan.output_type(), plan.batch * plan.y.output * plan.x.output * channels};
}

void describe_tensors(const FusedPlan& plan, SmallCase& to) {
  describe_tensors(plan.convolution, to);
  for (const PostOpPlan& post_op : plan.post_ops) to.inputs[post_op.operand] = to.outputs[0];
}

void describe_tensors(const MatMulPlan& plan, SmallCase& to) {
  describe_tensors(plan.product, to);
  for (SmallCase::Operand* matrix : {to.inputs.data(), &to.inputs[1], to.outputs.data()}) {
    matrix->count *= plan.batches.count();
  }
}

void describe_tensors(const BinaryPlan& plan, SmallCase& to) {
  to.outputs[0] = {plan.type, plan.loop.count()};
  to.inputs = {to.outputs[0], to.outputs[0], to.outputs[0]};
}

void describe_tensors(const MapPlan& plan, SmallCase& to) {
  to.inputs[0] = {plan.input.type, plan.loop.count()};
  to.outputs[0] = {plan.output.type, plan.loop.count()};
}

// For pooling and resizing.
template <class Plan>
void describe_tensors(const Plan& plan, SmallCase& to) {
  to.inputs[0] = {plan.type, plan.batch * plan.y.input * plan.x.input * plan.channels};
  to.outputs[0] = {plan.type, plan.batch * plan.y.output * plan.x.output * plan.channels};
}

void describe_tensors(const MeanPlan& plan, SmallCase& to) {
  to.inputs[0] = {plan.input.type, plan.kept.count() * plan.reduced.count()};
  to.outputs[0] = {plan.input.type, plan.kept.count()};
}

void describe_tensors(const SoftmaxPlan& plan, SmallCase& to) {
  to.outputs[0] = {plan.input.type, plan.rows * plan.length};
  to.inputs[0] = to.outputs[0];
}

void describe_tensors(const NormalizePlan& plan, SmallCase& to) {
  to.outputs[0] = {plan.type, plan.rows * plan.length};
  to.inputs = {to.outputs[0], to.outputs[0], to.outputs[0]};
}

void describe_tensors(const ReducePlan& plan, SmallCase& to) {
  to.inputs[0] = {plan.type, plan.kept.count() * plan.reduced.count()};
  to.outputs[0] = {plan.type, plan.kept.count()};
}

void describe_tensors(const TopKPlan& plan, SmallCase& to) {
  to.inputs[0] = {plan.type, plan.outer * plan.length * plan.inner};
  to.outputs[0] = {DataType::S32, plan.outer * plan.count * plan.inner};
}

// The bias is as long as a GRU's, and the cell is there whether or not the layer has one.
void describe_tensors(const RecurrentPlan& plan, SmallCase& to) {
  const bool is_real = is_float(plan.type);
  const std::int32_t sums = plan.gates * plan.units;
  const SmallCase::Operand state{plan.type, plan.batch * plan.units};
  const SmallCase::Operand cell{is_real ? plan.type : DataType::QSYMM16, state.count};
  to.inputs = {{{plan.type, plan.batch * plan.steps * plan.depth},
                {plan.type, sums * plan.depth},
                {plan.type, sums * plan.units},
                {is_real ? plan.type : DataType::S32, 2 * sums},
                state,
                cell}};
  to.outputs = {{{plan.type, plan.steps * state.count}, state, cell}};
}

// ---- Its reference ----

void run_on_host(const FusedPlan& plan, const Arguments& at) {
  std::byte* output = at.output(0).as();
  reference::convolution(plan.convolution, at.input(0).as(), at.input(1).as(),
                         {make_table(plan.convolution).data(), at.input(2).as()}, output);
  for (const PostOpPlan& post_op : plan.post_ops) {
    reference::binary(post_op.step, output, at.input(post_op.operand).as(), nullptr, output);
  }
}

void run_on_host(const MatMulPlan& plan, const Arguments& at) {
  reference::matmul(plan, make_table(plan.product).data(), at.input(0).as(), at.input(1).as(), at.output(0).as());
}

void run_on_host(const BinaryPlan& plan, const Arguments& at) {
  reference::binary(plan, at.input(0).as(), at.input(1).as(), at.input(2).as(), at.output(0).as());
}

void run_on_host(const MapPlan& plan, const Arguments& at) {
  reference::map(plan, make_table(plan).data(), at.input(0).as(), at.output(0).as());
}

void run_on_host(const PoolPlan& plan, const Arguments& at) {
  reference::pool(plan, at.input(0).as(), at.output(0).as());
}

void run_on_host(const ResizePlan& plan, const Arguments& at) {
  reference::resize(plan, make_table(plan).data(), at.input(0).as(), at.output(0).as());
}

void run_on_host(const MeanPlan& plan, const Arguments& at) {
  reference::mean(plan, at.input(0).as(), at.output(0).as());
}

void run_on_host(const SoftmaxPlan& plan, const Arguments& at) {
  reference::softmax(plan, make_table(plan).data(), at.input(0).as(), at.output(0).as());
}

void run_on_host(const NormalizePlan& plan, const Arguments& at) {
  const auto run_as = [&](auto element) {
    using T = decltype(element);
    reference::typed::normalize<T>(plan, at.input(0).as<T>(), at.input(1).as<T>(), at.input(2).as<T>(),
                                   at.output(0).as<T>());
  };
  plan.type == DataType::F16 ? run_as(Half{}) : run_as(float{});
}

void run_on_host(const ReducePlan& plan, const Arguments& at) {
  reference::reduce(plan, at.input(0).as(), at.output(0).as());
}

void run_on_host(const TopKPlan& plan, const Arguments& at) {
  reference::top_k(plan, at.input(0).as(), at.output(0).as<std::int32_t>());
}

void run_on_host(const RecurrentPlan& plan, const Arguments& at) {
  LambdaTensor<const void> inputs[SmallCase::kInputs];
  LambdaTensor<void> outputs[SmallCase::kOutputs];
  for (std::size_t i = 0; i < std::size(inputs); ++i) inputs[i].data = at.input(i).as();
  for (std::size_t i = 0; i < std::size(outputs); ++i) outputs[i].data = at.output(i).as();
  reference::run(plan, inputs, outputs);
}

// ---- The case that has both ----

template <class Plan>
Result<KernelPointer> make_named(const void* erased, Device& device, const std::string& name) {
  const Plan& plan = *static_cast<const Plan*>(erased);
  for (const Candidate<Plan>& candidate : cached_table(device, kernel_table<Plan>)) {
    if (candidate.name == name && candidate.accepts(plan)) return candidate.make(plan, name);
  }
  return unsupported("no kernel accepts this layer");
}

template <class Plan>
void add_case(CaseSink& cases, const Plan& plan, bool is_spare = false) {
  const auto run = [](const void* erased, const Arguments& at) { run_on_host(*static_cast<const Plan*>(erased), at); };
  SmallCase small_case{&plan, make_named<Plan>, run, is_spare};
  describe_tensors(plan, small_case);
  cases.add(small_case);
}

// A small layer, and in case that needs other programs, the real one.
template <class Plan>
void add_small_or_real(CaseSink& cases, const Plan& small, const Plan& real) {
  add_case(cases, small);
  add_case(cases, real, /*is_spare=*/true);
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
  if (plan.is_pointwise()) {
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
Plan with_few_channels(Plan plan) {
  plan.batch = 1;
  plan.channels = 13;
  return plan;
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

void small_cases(const FusedPlan& plan, CaseSink& cases) {
  for (const Likeness likeness : kLikenesses) {
    FusedPlan small{shrink(plan.convolution, likeness, /*may_have_bias=*/true)};
    if (!plan.post_ops.empty()) add_post_ops(small);
    add_case(cases, small, likeness >= Likeness::AlignedPixels);
  }
}

void small_cases(const ConvolutionPlan& plan, CaseSink& cases) { small_cases(FusedPlan{plan}, cases); }

void small_cases(const MatMulPlan& plan, CaseSink& cases) {
  for (const Likeness likeness : kLikenesses) {
    MatMulPlan small{{}, shrink(plan.product, likeness, /*may_have_bias=*/false), plan.transpose_a};
    const std::int32_t depth = small.product.group_inputs;
    small.batches.append(std::min(plan.batches.count(), 2),
                         {small.product.x.output * depth, depth * small.product.group_outputs});
    add_case(cases, small, likeness >= Likeness::AlignedPixels);
  }
}

void small_cases(const BinaryPlan& plan, CaseSink& cases) {
  BinaryPlan small = plan;
  small.loop = {};
  small.loop.append(3, {kRaggedLength, 0, 0});
  small.loop.append(kRaggedLength, {1, 1, 1});
  add_case(cases, small);
}

void small_cases(const MapPlan& plan, CaseSink& cases) {
  MapPlan small = plan;
  small.source = small.input_offset = small.output_offset = 0;
  small.loop = {};
  small.loop.append(kRaggedLength, {1, 1});
  add_case(cases, small);
}

// The windows stay, as they decide which of the program's kernels run.
void small_cases(const PoolPlan& plan, CaseSink& cases) { add_small_or_real(cases, with_few_channels(plan), plan); }
void small_cases(const ResizePlan& plan, CaseSink& cases) { add_small_or_real(cases, with_few_channels(plan), plan); }

void small_cases(const MeanPlan& plan, CaseSink& cases) {
  MeanPlan small = with_few_lines(plan);
  // As in `spread_outputs`.
  const TensorInfo output = centred({}, plan.input.type, 1);
  small.input = ops::encoding(output);
  small.stage = ops::output_stage(output);
  small.sum_shift = 0;
  small.factor = Multiplier::from(1.0 / 64);
  add_small_or_real(cases, small, plan);
}

void small_cases(const SoftmaxPlan& plan, CaseSink& cases) {
  SoftmaxPlan small = with_few_rows(plan);
  // A few dozen elements of a quantised row then share its probability, and so do not round to nothing.
  small.beta = 1;
  small.input.scale = plan.input.type == DataType::QSYMM16 ? 0x1p-11F : 0x1p-3F;
  add_small_or_real(cases, small, plan);
}

void small_cases(const NormalizePlan& plan, CaseSink& cases) { add_small_or_real(cases, with_few_rows(plan), plan); }

void small_cases(const ReducePlan& plan, CaseSink& cases) {
  ReducePlan small = with_few_lines(plan);
  // One program has all the formulas, and a sum is the one that shows every term. Floats are summed by MeanPlan.
  small.formula = is_float(plan.type) ? Formula::Maximum : Formula::Add;
  add_small_or_real(cases, small, plan);
}

void small_cases(const TopKPlan& plan, CaseSink& cases) {
  TopKPlan small = plan;
  small.outer = 3;
  small.length = 4 * kLongLine;
  small.inner = 1;
  small.count = 5;
  add_small_or_real(cases, small, plan);
}

void small_cases(const RecurrentPlan& plan, CaseSink& cases) {
  RecurrentPlan small = plan;
  small.batch = small.steps = 2;
  small.depth = kRaggedLength;
  small.units = 37;
  // These keep most quantised gates away from saturation.
  for (int gate = 0; gate < RecurrentPlan::kMaxGates; ++gate) {
    small.input_factors[gate] = small.state_factors[gate] = Multiplier::from(1.0 / 16);
  }
  add_case(cases, small);
}

}  // namespace trefoil::opencl

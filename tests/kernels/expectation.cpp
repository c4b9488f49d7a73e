#include "kernels/expectation.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "backend/host_device.h"
#include "backend/reference_candidates.h"
#include "kernels/execute.h"
#include "reference/transformer.h"

namespace trefoil::test {
namespace {

constexpr double kFloatStep = 0x1p-23;
constexpr double kHalfStep = 0x1p-10;
constexpr double kLeastHalf = 0x1p-24;

template <class Plan>
Result<Operand> run_reference(const Plan& plan, const Layer& layer) {
  HostDevice host;
  const Candidate<Plan> candidate = reference_candidate<Plan>();
  TREFOIL_LET(kernel, candidate.make(plan, candidate.name));
  return execute(host, *kernel, layer, Placement::AtEnd);
}

void widen(DataType& type) { type = type == DataType::F16 ? DataType::F32 : type; }

void widen(ConvolutionPlan& plan) {
  widen(plan.input.type);
  widen(plan.weight_type);
  widen(plan.bias_type);
}
void widen(AttentionPlan& plan) { widen(plan.cache_type); }
void widen(MatMulPlan& plan) { widen(plan.product); }
void widen(PoolPlan& plan) { widen(plan.type); }
void widen(ResizePlan& plan) { widen(plan.type); }
void widen(MeanPlan& plan) { widen(plan.input.type); }
void widen(SoftmaxPlan& plan) { widen(plan.input.type); }
void widen(NormalizePlan& plan) { widen(plan.type); }
// The reference takes the others as they are, or no candidate does.
template <class Plan>
void widen(Plan& /*plan*/) {}

template <class Plan>
Case<Plan> as_the_reference_takes_it(Case<Plan> subject) {
  if (reference_candidate<Plan>().accepts(subject.plan)) return subject;
  widen(subject.plan);
  for (Operand& input : subject.layer.inputs) input = widened(input);
  subject.layer.output = TensorInfo(subject.layer.output.shape(), DataType::F32);
  return subject;
}

// The order of a sum moves its result by a few steps of the sum of its terms' magnitudes, which the same plan gives.
template <class Plan>
Status allow_any_order(const Plan& plan, Layer layer, double steps, Expectation& expectation) {
  for (Operand& input : layer.inputs) input = magnitudes(std::move(input));
  TREFOIL_LET(sizes, run_reference(plan, layer));
  expectation.sizes = std::move(sizes);
  expectation.relative = steps * kFloatStep;
  return {};
}

template <class Plan>
Plan unclamped(Plan plan) {
  plan.stage.lower = Activation{}.lower;
  plan.stage.upper = Activation{}.upper;
  return plan;
}

// Rounding errors add up as in a random walk.
double steps_for(std::int32_t terms) { return 4 + std::sqrt(terms); }
// Each addition is off by half a step at most, and no sum in half has more than 256 terms.
double half_steps_for(std::int32_t terms) { return 1 + std::sqrt(std::min(terms, 256)) / 4; }

Status set_tolerance(const ConvolutionPlan& plan, const Layer& layer, Expectation& expectation) {
  expectation.half_steps = half_steps_for(plan.taps() * plan.group_inputs);
  return allow_any_order(unclamped(plan), layer, steps_for(plan.taps() * plan.group_inputs), expectation);
}

Status set_tolerance(const MatMulPlan& plan, const Layer& layer, Expectation& expectation) {
  expectation.half_steps = half_steps_for(plan.product.group_inputs);
  return allow_any_order(plan, layer, steps_for(plan.product.group_inputs), expectation);
}

Status set_tolerance(const PoolPlan& plan, const Layer& layer, Expectation& expectation) {
  if (plan.kind == op::Pooling::Kind::Max) return {};
  return allow_any_order(unclamped(plan), layer, steps_for(plan.y.size * plan.x.size), expectation);
}

Status set_tolerance(const ResizePlan& plan, const Layer& layer, Expectation& expectation) {
  if (plan.interpolation == op::Scale::Interpolation::Nearest) return {};
  const std::int32_t box = (plan.y.input / plan.y.output + 2) * (plan.x.input / plan.x.output + 2);
  return allow_any_order(plan, layer, steps_for(plan.interpolation == op::Scale::Interpolation::Area ? box : 4),
                         expectation);
}

Status set_tolerance(const MeanPlan& plan, const Layer& layer, Expectation& expectation) {
  return allow_any_order(plan, layer, steps_for(plan.reduced.count()), expectation);
}

// Beyond its sum's error, an exponential may be a few steps off, and one far too small to count may be 0.
Status set_tolerance(const SoftmaxPlan& plan, const Layer& /*layer*/, Expectation& expectation) {
  expectation.relative = (8 + steps_for(plan.length)) * kFloatStep;
  expectation.absolute = 1e-10;
  // The exponent is rounded twice, and is up to 10 for a normal half.
  expectation.half_steps = 12;
  return {};
}

// The mean's error moves a whole row, so each element is held to steps of the row's largest. None of this depends on
// the size of the mean. The reference must meet the same bound against the textbook formula, computed in double.
Status set_tolerance(const NormalizePlan& plan, const Layer& layer, Expectation& expectation) {
  expectation.relative = steps_for(plan.length) * kFloatStep;
  expectation.sizes = expectation.values;
  Operand exact = expectation.values;
  const auto length = static_cast<std::size_t>(plan.length);
  for (std::size_t start = 0; start < exact.size(); start += length) {
    std::vector<double> row(length);
    for (std::size_t i = 0; i < length; ++i) row[i] = layer.inputs[0].get(start + i);
    const double mean = plan.centres ? std::accumulate(row.begin(), row.end(), 0.0) / plan.length : 0;
    double largest = 0;
    for (double& x : row) largest = std::fmax(largest, std::fabs(x -= mean));
    const double root =
        std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0) / plan.length + plan.epsilon);
    for (std::size_t i = 0; i < length; ++i) {
      const double scale = plan.has_scale ? layer.inputs[1].get(i) : 1;
      const double shift = plan.has_shift ? layer.inputs[2].get(i) : 0;
      exact.set(start + i, row[i] / root * scale + shift);
      expectation.sizes.set(start + i, largest / root * std::fabs(scale) + std::fabs(shift));
    }
  }
  return expectation.check(exact);
}

// As allow_any_order, with each input as large as the largest in its row: a kernel may hold it in fixed point.
Status set_tolerance(const LowBitDensePlan& plan, const Layer& layer, Expectation& expectation) {
  expectation.relative = steps_for(plan.depth) * kFloatStep + (plan.precision == InputPrecision::Half ? 0x1p-15 : 0);
  expectation.sizes = expectation.values;
  const auto* weights = reinterpret_cast<const std::uint8_t*>(layer.inputs[1].bytes.data());
  for (std::int32_t channel = 0; channel < plan.outputs; ++channel) {
    double reach = 0;
    for (std::int32_t i = 0; i < plan.depth; ++i) {
      const std::int32_t block = channel * plan.blocks() + i / plan.block_size;
      const double zero_point = plan.has_zero_points ? layer.inputs[3].get(block) : plan.default_zero_point();
      const double level =
          reference::typed::stored_weight(weights + channel * plan.row_bytes, plan.bits, i) - zero_point;
      reach += std::fabs(level * layer.inputs[2].get(block));
    }
    // The inputs and the bias are at most 1, or else integers of up to 127.
    const double size = reach * (plan.precision >= InputPrecision::Int8 ? 127 : 1) + 1;
    for (std::int32_t row = 0; row < plan.rows; ++row) expectation.sizes.set(row * plan.outputs + channel, size);
  }
  return {};
}

// The inputs are at most 1. A score's error becomes a relative one of its weight, and the result is a weighted mean.
Status set_tolerance(const AttentionPlan& plan, const Layer& /*layer*/, Expectation& expectation) {
  expectation.absolute = (8 + steps_for(plan.keys) + plan.scale * static_cast<double>(plan.depth)) * kFloatStep;
  return {};
}

// Each result is two products of at most 1, which may be fused.
Status set_tolerance(const RotaryPlan& /*plan*/, const Layer& /*layer*/, Expectation& expectation) {
  expectation.absolute = 2 * kFloatStep;
  return {};
}

template <class Plan>
Status set_tolerance(const Plan& /*plan*/, const Layer& /*layer*/, Expectation& /*expectation*/) {
  return {};
}

// OpenCL allows its library 16 steps, and a device may flush subnormals. The tails of GELU are a small exponential of
// a rounded square, and are held to steps of 1.
Status set_tolerance(const FormulaPlan& plan, const Layer& /*layer*/, Expectation& expectation) {
  const Formula formula = plan.formula;
  if ((formula < Formula::Sqrt || formula > Formula::Elu) && formula != Formula::Divide && formula != Formula::Power) {
    return {};
  }
  expectation.relative = 16 * kFloatStep;
  expectation.absolute = formula == Formula::Gelu || formula == Formula::GeluByTanh ? kFloatStep : 1e-35;
  return {};
}

// Curves are held to steps of 1 near zero, where they are computed as a difference of numbers of that size.
Status set_tolerance(const MapPlan& plan, const Layer& /*layer*/, Expectation& expectation) {
  if (plan.function == Activation::Kind::Clamp || plan.function == Activation::Kind::LeakyRelu) return {};
  expectation.relative = 6 * kFloatStep;
  expectation.absolute = 2 * kFloatStep;
  return {};
}

bool matches(const Expectation& expectation, const Operand& actual, std::size_t index) {
  if (!is_float(actual.info.data_type())) {
    const std::size_t size = element_size(actual.info.data_type());
    return std::memcmp(&actual.bytes[index * size], &expectation.values.bytes[index * size], size) == 0;
  }
  const double got = actual.get(index);
  const double wanted = expectation.values.get(index);
  if (!std::isfinite(wanted)) return got == wanted || (std::isnan(got) && std::isnan(wanted));
  // A clamp may have moved the result further from zero than any of its terms.
  const double size = std::fmax(std::fabs(wanted), expectation.sizes.is_given() ? expectation.sizes.get(index) : 0);
  return std::fabs(got - wanted) <= expectation.relative * size + expectation.absolute;
}

}  // namespace

Status Expectation::check(const Operand& actual) const {
  if (actual.bytes == values.bytes) return {};
  std::size_t first = 0;
  std::size_t count = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (!matches(*this, actual, i) && count++ == 0) first = i;
  }
  if (count == 0) return {};
  return invalid("it differs from the reference", "element ", first, " is ", actual.get(first), " instead of ",
                 values.get(first), "; ", count, " of ", actual.size(), " are off");
}

Expectation Expectation::of_kernel(const std::string& name) const {
  Expectation own = *this;
  if (name.find("fp16") != std::string::npos) own.relative += half_steps * kHalfStep;
  if (name.find("winograd") != std::string::npos) {
    // The pixels of a tile are mixed and separated again, so each has the errors of its largest neighbour.
    double largest = 0;
    for (std::size_t i = 0; i < sizes.size(); ++i) largest = std::fmax(largest, sizes.get(i));
    own.absolute += relative * largest;
    own.relative = 0;
  }
  return own;
}

template <class Plan>
Result<Expectation> expect(const Case<Plan>& subject) {
  const auto [plan, layer] = as_the_reference_takes_it(subject);
  TREFOIL_LET(values, run_reference(plan, layer));
  Expectation expectation{std::move(values)};
  if (is_float(layer.output.data_type())) TREFOIL_TRY(set_tolerance(plan, layer, expectation));
  const bool is_exact_in_half = expectation.relative == 0 && layer.output.data_type() == DataType::F16;
  if (subject.layer.output.data_type() == DataType::F16 && !is_exact_in_half) {
    expectation.relative += kHalfStep;
    expectation.absolute += kLeastHalf;
  }
  return expectation;
}

#define TREFOIL_INSTANTIATE_EXPECT(Plan) template Result<Expectation> expect(const Case<Plan>&);
TREFOIL_PRIMITIVE_PLANS(TREFOIL_INSTANTIATE_EXPECT)

}  // namespace trefoil::test

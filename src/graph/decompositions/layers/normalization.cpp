#include <cmath>

#include "graph/decompositions/decomposed_operator.h"
#include "ops/checks.h"

namespace trefoil::decompositions {
namespace {

bool check_epsilon(Builder& b, float epsilon) {
  if (std::isfinite(epsilon) && epsilon >= 0) return b.ok();
  return b.check(invalid("epsilon must be finite and not negative", "got ", epsilon));
}

ValueId epsilon_of(Builder& b, float epsilon) {
  return check_epsilon(b, epsilon) ? b.constant({Shape{}, DataType::F32}, {epsilon}) : kNoValue;
}

// Input `index` as F32. It has a value per channel, or was left out.
ValueId per_channel(Builder& b, const Call& in, std::size_t index, std::int32_t channels) {
  if (in[index] == kNoValue || b.shape(in[index]) == Shape{channels}) return as_f32(b, in[index], in);
  return b.fail(invalid("wrong shape", "input ", index, " is ", b.shape(in[index]), "; expected ", Shape{channels}));
}

// With the beta and gamma in inputs 1 and 2.
ValueId normalized(Builder& b, const ops::Normalize& op, const Dims& axes, const Call& in) {
  const ValueId x = as_f32(b, in[0], in);
  check_epsilon(b, op.epsilon);
  const std::int32_t channels = ops::last_extent(b.shape(x));
  const ValueId gamma = per_channel(b, in, 2, channels);
  const ValueId beta = per_channel(b, in, 1, channels);
  return as_input(b, normalize(b, op, x, axes, gamma, beta), in);
}

// The mean, variance, beta and gamma from input `first` on, as x * factor + shift.
struct Affine {
  Affine(Builder& b, const Call& in, std::size_t first, std::int32_t channels, float epsilon) {
    const auto statistic = [&](std::size_t index) { return per_channel(b, in, first + index, channels); };
    factor = b.apply(Formula::Rsqrt, {b.plus(statistic(1), epsilon_of(b, epsilon))});
    if (in[first + 3] != kNoValue) factor = b.times(factor, statistic(3));
    shift = b.minus(in[first + 2] != kNoValue ? statistic(2) : b.scalar(0, factor), b.times(statistic(0), factor));
  }

  ValueId factor;
  ValueId shift;
};

ValueId expand(Builder& b, const op::BatchNormalization& op, const Call& in) {
  const Affine affine(b, in, 1, b.shape(in[0])[b.axis(in[0], -1)], op.epsilon);
  const ValueId normal = b.plus(b.times(as_f32(b, in[0], in), affine.factor), affine.shift);
  return as_input(b, activated(b, op.activation, normal), in);
}

Results expand(Builder& b, const op::FuseBatchNormalization& op, const Call& in) {
  b.check(ops::check_rank("weights", b.info(in[0]), 4));
  const std::int32_t channels = b.shape(in[0])[op.is_depthwise ? 3 : 0];
  const Affine affine(b, in, 2, channels, op.epsilon);
  const ValueId factor = op.is_depthwise ? affine.factor : b.reshape(affine.factor, {channels, 1, 1, 1});
  const ValueId bias =
      in[1] == kNoValue ? affine.shift : b.plus(b.times(per_channel(b, in, 1, channels), affine.factor), affine.shift);
  return {as_input(b, b.times(as_f32(b, in[0], in), factor), in), as_input(b, bias, in)};
}

ValueId expand(Builder& b, const op::InstanceNormalization& op, const Call& in) {
  b.check(ops::check_rank("input", b.info(in[0]), 4));
  return normalized(b, {/*centres=*/true, op.epsilon}, {1, 2}, in);
}

ValueId expand(Builder& b, const op::LayerNormalization& op, const Call& in) {
  return normalized(b, {/*centres=*/!op.is_rms, op.epsilon}, {-1}, in);
}

ValueId expand(Builder& b, const op::LocalResponseNormalization& op, const Call& in) {
  return as_input(
      b, decompositions::local_response(b, as_f32(b, in[0], in), {op.radius, op.radius, op.bias, op.alpha, op.beta}),
      in);
}

bool is_8_bit_along_rows(Builder& b, ValueId input, int axis) {
  return is_quantized(b.type(input)) && b.type(input) != DataType::QSYMM16 && b.axis(input, axis) == b.rank(input) - 1;
}

ValueId expand(Builder& b, const op::L2Normalize& op, const Call& in) {
  if (is_8_bit_along_rows(b, in[0], op.axis)) {
    return b.convert(decompositions::quantized_unit_length(b, in[0]), computed_like(b, in[0], in));
  }
  const ValueId x = as_f32(b, in[0], in);
  const ValueId energy = b.reduce(Formula::Add, b.times(x, x), {op.axis}, /*keep_dims=*/true);
  const ValueId bounded = b.apply(Formula::Maximum, {energy, epsilon_of(b, op.epsilon)});
  return as_input(b, b.times(x, b.apply(Formula::Rsqrt, {bounded})), in);
}

ValueId expand(Builder& b, const op::LogSoftmax& op, const Call& in) {
  if (!std::isfinite(op.beta) || op.beta <= 0) {
    return b.fail(invalid("beta must be positive and finite", "got ", op.beta));
  }
  if (is_8_bit_along_rows(b, in[0], op.axis) && op.beta == 1) {
    return b.convert(decompositions::quantized_log_softmax(b, in[0]), computed_like(b, in[0], in));
  }
  const ValueId x = as_f32(b, in[0], in);
  return as_input(b, decompositions::log_softmax(b, op.beta == 1 ? x : b.times(x, b.scalar(op.beta, x)), op.axis), in);
}

}  // namespace
}  // namespace trefoil::decompositions

namespace trefoil {
TREFOIL_DECOMPOSED(BatchNormalization, 3)
TREFOIL_DECOMPOSED(FuseBatchNormalization, 1)
TREFOIL_DECOMPOSED(InstanceNormalization, 1)
TREFOIL_DECOMPOSED(L2Normalize, 1)
TREFOIL_DECOMPOSED(LayerNormalization, 1)
TREFOIL_DECOMPOSED(LocalResponseNormalization, 1)
TREFOIL_DECOMPOSED(LogSoftmax, 1)
}  // namespace trefoil

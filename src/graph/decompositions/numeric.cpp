#include <algorithm>

#include "core/error.h"
#include "core/fixed_point.h"
#include "core/types.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::decompositions {

bool check_float(Builder& b, ValueId input) {
  if (is_float(b.type(input))) return b.ok();
  return b.check(unsupported("unsupported data type", "input is ", b.info(input), "; accepted: F32, F16, BF16"));
}

ValueId log_softmax(Builder& b, ValueId input, int axis) {
  if (!check_float(b, input)) return kNoValue;
  const ValueId lowered = b.minus(input, b.reduce(Formula::Maximum, input, {axis}, /*keep_dims=*/true));
  const ValueId total = b.reduce(Formula::Add, b.apply(Formula::Exp, {lowered}), {axis}, /*keep_dims=*/true);
  return b.minus(lowered, b.apply(Formula::Log, {total}));
}

ValueId with_float_steps(Builder& b, ValueId first, ValueId result) {
  for (ValueId id = first; id < b.next_value(); ++id) {
    if (id != result) b.graph().values[id].is_exact = true;
  }
  return result;
}

ValueId local_response(Builder& b, ValueId input, const Neighbourhood& around) {
  const Shape shape = b.shape(input);
  const int axis = b.axis(input, -1);
  if (!check_float(b, input)) return kNoValue;
  if (around.before < 0 || around.after < 0) {
    return b.fail(invalid("the neighbourhood is negative", "got ", around.before, " and ", around.after));
  }
  if (product(shape) == 0) return input;
  const std::int32_t channels = shape[axis];
  const std::int32_t pixels = product(shape, 0, axis);
  const std::int32_t before = std::min(around.before, channels - 1);
  const std::int32_t after = std::min(around.after, channels - 1);
  const std::int32_t window = saturate(std::int64_t{before} + 1 + after);

  // Pooling slides over the width, so the channels trade places with the pixels.
  const ValueId squares = b.move_axis(b.reshape(b.times(input, input), {1, 1, pixels, channels}), 3, 2);
  const ValueId padded = b.add(op::Pad{{0, 0, before, 0}, {0, 0, after, 0}}, {squares});
  const ValueId means = b.add(op::Pooling{op::Pooling::Kind::Average, {1, window}}, {padded});
  const ValueId energy =
      b.times(b.reshape(b.move_axis(means, 2, 3), shape), b.scalar(double{around.alpha} * window, input));
  const ValueId base = b.plus(energy, b.scalar(around.bias, input));
  return b.times(input, b.apply(Formula::Power, {base, b.scalar(-around.beta, input)}));
}

ValueId integer_mean(Builder& b, ValueId input, const Dims& axes, bool keep_dims) {
  const ValueId sums = b.reduce(Formula::Add, b.convert(input, DataType::S64), axes, keep_dims);
  const std::int32_t terms = product(b.shape(input)) / std::max(product(b.shape(sums)), 1);
  return b.over(sums, b.scalar(terms, sums));
}

ValueId cumulative_sum(Builder& b, ValueId input, int axis, bool exclusive, bool backwards) {
  if (is_quantized(b.type(input))) return b.fail(unsupported("a cumulative sum cannot be quantised"));
  return b.add(ops::CumulativeSum{b.axis(input, axis), exclusive, backwards}, {input});
}

}  // namespace trefoil::decompositions

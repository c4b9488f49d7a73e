#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/fixed_point.h"
#include "core/types.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::decompositions {
namespace {

// Moves the elements along the axis, towards its end unless `backwards`, and lets zeros in.
ValueId shifted(Builder& b, ValueId input, int axis, std::int32_t distance, bool backwards) {
  const Shape shape = b.shape(input);
  op::Pad zeros;
  for (int other = 0; other < shape.rank(); ++other) {
    zeros.before.push_back(other == axis && !backwards ? distance : 0);
    zeros.after.push_back(other == axis && backwards ? distance : 0);
  }
  const std::int32_t first = backwards ? distance : 0;
  return b.add(zeros, {b.slice(input, axis, first, first + shape[axis] - distance)});
}

// From {length, parts} to {bins, 2}, as the weights of a dense layer.
std::vector<double> fourier_matrix(std::int32_t length, std::int32_t parts, std::int32_t bins, bool inverse) {
  const double turn = (inverse ? 2 : -2) * std::acos(-1.0) / length;
  const double gain = inverse ? 1.0 / length : 1.0;
  std::vector<double> matrix(static_cast<std::size_t>(bins) * 2 * length * parts);
  for (std::int64_t bin = 0; bin < bins; ++bin) {
    double* to_real = matrix.data() + 2 * bin * length * parts;
    double* to_imaginary = to_real + length * parts;
    for (std::int32_t i = 0; i < length; ++i, to_real += parts, to_imaginary += parts) {
      const double angle = turn * static_cast<double>(bin * i % length);
      to_real[0] = gain * std::cos(angle);
      to_imaginary[0] = gain * std::sin(angle);
      if (parts == 1) continue;
      to_real[1] = -to_imaginary[0];
      to_imaginary[1] = to_real[0];
    }
  }
  return matrix;
}

}  // namespace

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

// Each pass doubles the number of terms that every element holds.
ValueId cumulative_sum(Builder& b, ValueId input, int axis, bool exclusive, bool backwards) {
  if (is_quantized(b.type(input))) return b.fail(unsupported("a cumulative sum cannot be quantised"));
  axis = b.axis(input, axis);
  const std::int32_t length = b.shape(input)[axis];
  ValueId sums = exclusive && length > 0 ? shifted(b, input, axis, 1, backwards) : input;
  for (std::int64_t distance = 1; distance < length && b.ok(); distance *= 2) {
    sums = b.plus(sums, shifted(b, sums, axis, static_cast<std::int32_t>(distance), backwards));
  }
  return sums;
}

ValueId fourier(Builder& b, ValueId input, int axis, std::int32_t bins, bool inverse) {
  const Shape shape = b.shape(input);
  axis = b.axis(input, axis);
  if (!check_float(b, input)) return kNoValue;
  const int last = shape.rank() - 1;
  const std::int32_t length = shape[axis];
  const std::int32_t parts = shape[last];
  if (axis == last || parts < 1 || parts > 2) {
    return b.fail(
        invalid("the last axis must hold only the 1 or 2 parts of a number", "got axis ", axis, " of ", shape));
  }
  if (bins < 1 || bins > length) return b.fail(invalid("wrong number of bins", "got ", bins, " of ", length));
  if (!b.check_table("the matrix of a Fourier transform that is too long", 2.0 * bins * length * parts)) {
    return kNoValue;
  }

  const ValueId signals = b.move_axis(input, axis, last - 1);
  const ValueId matrix =
      b.constant(TensorInfo({2 * bins, length * parts}, b.type(input)), fourier_matrix(length, parts, bins, inverse));
  Shape result = b.shape(signals);
  const ValueId rows = b.reshape(signals, {product(result, 0, last - 1), length * parts});
  result[last - 1] = bins;
  result[last] = 2;
  return b.move_axis(b.reshape(b.add(op::FullyConnected{}, {rows, matrix, kNoValue}), result), last - 1, axis);
}

}  // namespace trefoil::decompositions

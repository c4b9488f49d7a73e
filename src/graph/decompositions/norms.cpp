// Layer norm, RMS norm, and the norms that differ from them only in their axes.
#include <algorithm>

#include "core/error.h"
#include "core/types.h"
#include "graph/decompositions/decompositions.h"
#include "ops/checks.h"

namespace trefoil::decompositions {
namespace {

ValueId affine(Builder& b, ValueId x, ValueId scale, ValueId shift) {
  if (scale != kNoValue) x = b.times(x, scale);
  return shift != kNoValue ? b.plus(x, shift) : x;
}

bool are_trailing(Builder& b, ValueId x, const Dims& axes) {
  const auto is_trailing = [&](int axis) { return b.axis(x, axis) >= b.rank(x) - axes.rank(); };
  return axes.rank() > 0 && std::all_of(axes.begin(), axes.end(), is_trailing);
}

// Whether ops::Normalize can apply an operand, or its absence, itself. A single number would have to be broadcast.
bool is_per_channel(Builder& b, ValueId operand) {
  if (operand == kNoValue) return true;
  const SymbolicShape shape = b.dims(operand);
  return !shape.empty() && shape.back().example() > 1 && shape.product() == shape.back();
}

ValueId as_row(Builder& b, ValueId operand) {
  return operand == kNoValue || b.rank(operand) == 1 ? operand : b.reshape(operand, {b.dims(operand).product()});
}

}  // namespace

// The rounding error of a large mean would pass for a deviation, and a norm would magnify it. Measured from the first
// element, the mean is no larger than the spread.
Centred centre(Builder& b, ValueId input, const Dims& axes) {
  op::StridedSlice first;
  for (int axis = 0; axis < b.rank(input); ++axis) {
    first.begin.push_back(0);
    first.end.push_back(INT32_MAX);
    first.step.push_back(1);
  }
  // An open axis might be empty, for all that the slice knows. The reshape says that one element is left of it.
  SymbolicShape statistics = b.dims(input);
  for (const int axis : axes) {
    first.end[b.axis(input, axis)] = 1;
    if (b.ok()) statistics[b.axis(input, axis)] = 1;
  }
  const ValueId origin = b.reshape(b.add(first, {input}), statistics);
  const ValueId offsets = b.minus(input, origin);
  const ValueId mean_offset = b.add(op::ReduceMean{axes, /*keep_dims=*/true}, {offsets});
  return {b.plus(origin, mean_offset), b.minus(offsets, mean_offset)};
}

ValueId inverse_root_mean_square(Builder& b, ValueId input, const Dims& axes, float epsilon) {
  const ValueId mean_square = b.add(op::ReduceMean{axes, /*keep_dims=*/true}, {b.times(input, input)});
  return b.apply(Formula::Rsqrt, {b.plus(mean_square, b.scalar(epsilon, input))});
}

ValueId normalize_in_parts(Builder& b, const ops::Normalize& op, ValueId x, const Dims& axes, ValueId scale,
                           ValueId shift) {
  const ValueId deviations = op.centres ? centre(b, x, axes).deviations : x;
  return affine(b, b.times(deviations, inverse_root_mean_square(b, deviations, axes, op.epsilon)), scale, shift);
}

ValueId normalize(Builder& b, const ops::Normalize& op, ValueId x, const Dims& axes, ValueId scale, ValueId shift) {
  if (!check_float(b, x)) return kNoValue;
  // Other axes would have to be moved there and back.
  if (!are_trailing(b, x, axes)) return normalize_in_parts(b, op, x, axes, scale, shift);
  if (axes.rank() == 1) {
    if (is_per_channel(b, scale) && is_per_channel(b, shift)) return b.add(op, {x, as_row(b, scale), as_row(b, shift)});
    return affine(b, b.add(op, {x, kNoValue, kNoValue}), scale, shift);
  }
  const SymbolicShape shape = b.dims(x);
  const int first = shape.rank() - axes.rank();
  const ValueId rows = b.reshape(x, {shape.product(0, first), shape.product(first, shape.rank())});
  return affine(b, b.reshape(b.add(op, {rows, kNoValue, kNoValue}), shape), scale, shift);
}

}  // namespace trefoil::decompositions

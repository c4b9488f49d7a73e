// The integer variants of common TFLite operators for which Trefoil has no kernel. Each is built from operators that
// are exact, so its result is the same on every backend.
#include "formats/tflite/integers.h"

#include <algorithm>
#include <cmath>

#include "ops/checks.h"

namespace trefoil::tflite {
namespace {

// TFLite allows this much slack when it decides that a scale is a power of two.
std::optional<int> scale_exponent(const TensorInfo& info) {
  const float exponent = std::log2(info.quantization().scale());
  if (info.data_type() != DataType::QSYMM16 || !(std::fabs(exponent - std::round(exponent)) < 1e-3F)) return {};
  return static_cast<int>(std::round(exponent));
}

// The S64 matrix product of the levels of two quantised tensors. Deep sums are made in parts, so that two digits are
// enough for 16 bits.
ValueId product_of_levels(Builder& b, const op::MatMul& op, ValueId left, ValueId right) {
  constexpr std::int32_t kMostTerms = 1024;
  const ValueId start = b.next_value();
  const decompositions::Levels x = decompositions::levels_of(b, left);
  const decompositions::Levels y = decompositions::levels_of(b, right);
  const int left_axis = b.axis(left, op.transpose_a ? -2 : -1);
  const int right_axis = b.axis(right, op.transpose_b ? -1 : -2);
  // If the depths differ, so will those of some part, which MatMul then refuses.
  const std::int32_t depth = std::max(b.shape(left)[left_axis], b.shape(right)[right_axis]);
  const auto multiply = [&](ValueId rows, ValueId columns) { return b.add(op, {rows, columns}); };
  ValueId total = kNoValue;
  std::int32_t first = 0;
  do {
    const std::int32_t end = first + std::min(kMostTerms, depth - first);
    const decompositions::Levels rows{b.slice(x.id, left_axis, first, end), x.reach};
    const decompositions::Levels columns{b.slice(y.id, right_axis, first, end), y.reach};
    const ValueId part = b.convert(decompositions::exact_sums(b, rows, columns, end - first, multiply), DataType::S64);
    total = first == 0 ? part : b.plus(total, part);
    first = end;
  } while (first < depth && b.ok());
  return b.exact_since(start, total);
}

ValueId bounded(Builder& b, ValueId id, double least, double most) {
  id = b.apply(Formula::Maximum, {id, b.scalar(least, id)});
  return b.apply(Formula::Minimum, {id, b.scalar(most, id)});
}

}  // namespace

ValueId relabelled(Builder& b, ValueId id, const TensorInfo& like) {
  return ops::check_alike("", like, b.elements(id)).ok() ? id : b.add(ops::Evaluate{Formula::Convert}, {id}, like);
}

TensorInfo with_unit_scale(DataType plain) {
  if (plain == DataType::U8) return TensorInfo(DataType::QASYMM8, {1, 0});
  if (plain == DataType::S8) return TensorInfo(DataType::QASYMM8_SIGNED, {1, 0});
  return plain == DataType::S16 ? TensorInfo(DataType::QSYMM16, {1, 0}) : TensorInfo();
}

ValueId summand_at_output_scale(Composition& b, std::size_t index) {
  const ValueId input = b.input(index);
  const std::optional<int> own = scale_exponent(b.elements(input));
  const std::optional<int> other = scale_exponent(b.elements(b.input(1 - index)));
  const std::optional<int> result = scale_exponent(b.result());
  if (!own || !other || !result || std::max(*own, *other) != *result) return input;
  const TensorInfo exact(DataType::QSYMM16, {std::ldexp(b.result().quantization().scale(), *own - *result), 0});
  const ValueId fine = relabelled(b, input, exact);
  // Adding zero rounds once, like a shift. Quantize would round twice.
  return *own == *result ? fine : b.add(op::Add{}, {fine, b.scalar(0, fine)}, b.result());
}

// The steps after the sums are those of rescale_wide.
ValueId int16_product(Composition& b, const op::MatMul& op, ValueId left, ValueId right, ValueId bias) {
  if (!is_quantized(b.type(left)) || !is_quantized(b.type(right)) || b.result().data_type() != DataType::QSYMM16) {
    return b.fail(unsupported("unsupported data types", b.type(left), " times ", b.type(right), " to ",
                              b.result().data_type(), "; accepted: factors with one scale each, to QSYMM16"));
  }
  TensorInfo result = b.result();
  if (!b.check(ops::settle_output(result, {}, DataType::QSYMM16))) return kNoValue;
  ValueId sums = product_of_levels(b, op, left, right);
  if (bias != kNoValue) sums = b.plus(sums, b.convert(bias, DataType::S64));
  const float scales = b.quantization(left).scale() * b.quantization(right).scale();
  const Multiplier factor = Multiplier::from(double{scales} / result.quantization().scale());
  const double mantissa = std::min(std::round(factor.mantissa / 0x1p16), 32767.0);
  const double divisor = std::ldexp(1, std::max(15 - factor.exponent, 0));
  sums = b.times(bounded(b, sums, -0x1p47, 0x1p47 - 1), b.scalar(mantissa, sums));
  sums = b.plus(sums, b.scalar(divisor / 2, sums));
  sums = b.apply(Formula::FloorDivide, {sums, b.scalar(divisor, sums)});
  return relabelled(b, bounded(b, sums, INT16_MIN, INT16_MAX), result);
}

ValueId int32_product(Composition& b, const op::MatMul& op) {
  const TensorInfo whole = with_unit_scale(DataType::S8);
  const ValueId left = relabelled(b, b.input(0), whole);
  return product_of_levels(b, op, left, relabelled(b, b.input(1), whole));
}

ValueId integer_mean(Composition& b) {
  return decompositions::integer_mean(b, b.input(0), b.dims(1, "the axes"), b.flag(schema::kReducerKeepDims));
}

}  // namespace trefoil::tflite

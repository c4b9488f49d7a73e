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

// Each level is 256 * high + low, and neither digit exceeds 128.
struct Digits {
  Digits(Builder& b, ValueId quantized) {
    const ValueId stored = b.stored_values(quantized, DataType::F32);
    const std::int32_t zero_point = b.info(quantized).quantization().zero_point();
    const ValueId levels = zero_point == 0 ? stored : b.minus(stored, b.scalar(zero_point, stored));
    high = b.apply(Formula::Round, {b.times(levels, b.scalar(1.0 / 256, levels))});
    low = b.minus(levels, b.times(high, b.scalar(256, high)));
  }

  ValueId high;
  ValueId low;
};

// The S64 matrix product of the levels of two quantised tensors. It is long multiplication on the float kernels, as a
// float holds any sum of 1024 products of digits exactly.
ValueId exact_sums(Builder& b, const op::MatMul& op, ValueId left, ValueId right) {
  constexpr std::int32_t kExactTerms = 1024;
  const ValueId start = b.next_value();
  const Digits x(b, left);
  const Digits y(b, right);
  const int left_axis = b.axis(left, op.transpose_a ? -2 : -1);
  const int right_axis = b.axis(right, op.transpose_b ? -1 : -2);
  // If the depths differ, so will those of some part, which MatMul then refuses.
  const std::int32_t depth = std::max(b.shape(left)[left_axis], b.shape(right)[right_axis]);
  const auto sums = [&](ValueId rows, ValueId columns) {
    ValueId total = kNoValue;
    std::int32_t first = 0;
    do {
      const std::int32_t end = first + std::min(kExactTerms, depth - first);
      const ValueId rows_part = b.slice(rows, left_axis, first, end);
      const ValueId part = b.convert(b.add(op, {rows_part, b.slice(columns, right_axis, first, end)}), DataType::S64);
      total = first == 0 ? part : b.plus(total, part);
      first = end;
    } while (first < depth && b.ok());
    return total;
  };
  ValueId total = sums(x.high, y.high);
  const ValueId base = b.scalar(256, total);
  total = b.times(total, base);
  total = b.plus(total, sums(x.high, y.low));
  total = b.times(b.plus(total, sums(x.low, y.high)), base);
  return b.exact_since(start, b.plus(total, sums(x.low, y.low)));
}

ValueId bounded(Builder& b, ValueId id, double least, double most) {
  id = b.apply(Formula::Maximum, {id, b.scalar(least, id)});
  return b.apply(Formula::Minimum, {id, b.scalar(most, id)});
}

}  // namespace

ValueId relabelled(Builder& b, ValueId id, const TensorInfo& like) {
  return ops::check_alike("", like, b.info(id)).ok() ? id : b.add(ops::Evaluate{Formula::Convert}, {id}, like);
}

TensorInfo with_unit_scale(DataType plain) {
  if (plain == DataType::U8) return TensorInfo(DataType::QASYMM8, {1, 0});
  if (plain == DataType::S8) return TensorInfo(DataType::QASYMM8_SIGNED, {1, 0});
  return plain == DataType::S16 ? TensorInfo(DataType::QSYMM16, {1, 0}) : TensorInfo();
}

ValueId summand_at_output_scale(Composition& b, std::size_t index) {
  const ValueId input = b.input(index);
  const std::optional<int> own = scale_exponent(b.info(input));
  const std::optional<int> other = scale_exponent(b.info(b.input(1 - index)));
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
  ValueId sums = exact_sums(b, op, left, right);
  if (bias != kNoValue) sums = b.plus(sums, b.convert(bias, DataType::S64));
  const float scales = b.info(left).quantization().scale() * b.info(right).quantization().scale();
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
  return exact_sums(b, op, left, relabelled(b, b.input(1), whole));
}

ValueId integer_mean(Composition& b) {
  const ValueId input = b.input(0);
  const ValueId sums =
      b.reduce(Formula::Add, b.convert(input, DataType::S64), b.dims(1, "the axes"), b.flag(schema::kReducerKeepDims));
  const std::int32_t terms = product(b.shape(input)) / std::max(product(b.shape(sums)), 1);
  return b.over(sums, b.scalar(terms, sums));
}

}  // namespace trefoil::tflite

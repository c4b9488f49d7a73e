// Which operators a formula, a conversion or a reduction becomes in each type.
//
// A quantised result must be the same bytes on every backend. So its way through floats may take only table look-ups
// and the operations that IEEE 754 makes exact on every device: no division and no library function.
#include <algorithm>
#include <cmath>

#include "graph/decompositions/builder.h"
#include "ops/checks.h"
#include "reference/formula.h"

namespace trefoil::decompositions {
namespace {

// function(real value), as `result` describes it, from a table with an entry for each stored value.
template <class Function>
ValueId look_up(Builder& b, ValueId id, const TensorInfo& result, Function function) {
  const Encoding encoding = ops::encoding(b.elements(id));
  const IntegerRange range = stored_range(encoding.type);
  const std::int32_t size = range.max - range.min + 1;
  std::vector<double> entries(size);
  // Gather counts negative indices from the end.
  for (std::int32_t stored = range.min; stored <= range.max; ++stored) {
    entries[(stored + size) % size] = function(double{encoding.scale} * (stored - encoding.zero_point));
  }
  const ValueId table = b.constant({{size}, result.data_type(), result.quantization()}, entries);
  return b.add(ops::Gather{}, {table, b.stored_values(id, DataType::S32)});
}

}  // namespace

ValueId Builder::apply(Formula formula, std::vector<ValueId> operands, const TensorInfo& like) {
  if (static_cast<int>(operands.size()) != operand_count(formula)) {
    return fail(invalid("wrong number of operands", to_string(formula), " got ", operands.size()));
  }
  if (formula == Formula::Convert) return convert(operands[0], like);
  const DataType element = type(operands.back());
  if (is_float(element) || is_quantized(element) || element == DataType::S32) {
    const TensorInfo result = is_quantized(element) ? like : TensorInfo();
    if (formula == Formula::Add) return add(op::Add{}, operands, result);
    if (formula == Formula::Subtract) return add(op::Subtract{}, operands, result);
    if (formula == Formula::Multiply) return add(op::Multiply{}, operands, result);
    if (formula == Formula::Square) return add(op::Multiply{}, {operands[0], operands[0]}, result);
  }
  if (!is_quantized(element)) return add(ops::Evaluate{formula}, operands);
  const TensorInfo first = elements(operands[formula == Formula::Select ? 1 : 0]);
  const ValueId start = next_value();
  return exact_since(
      start, apply_to_quantized(formula, std::move(operands), like.data_type() != DataType::Unknown ? like : first));
}

ValueId Builder::apply_to_quantized(Formula formula, std::vector<ValueId> operands, const TensorInfo& like) {
  if (operands.size() == 1) {
    if (type(operands[0]) != DataType::QSYMM16) return add(ops::Tabulate{formula}, operands, like);
    return look_up(*this, operands[0], like, [&](double x) { return reference::typed::real_formula(formula, x, 0.0); });
  }
  const auto real = [&](ValueId id) { return convert(id, DataType::F32); };
  ValueId& a = operands[operands.size() - 2];
  ValueId& b = operands.back();
  if (is_comparison(formula)) {
    const bool are_alike = ops::check_alike("b", elements(b), elements(a)).ok();
    return add(ops::Evaluate{formula}, are_alike ? operands : std::vector{real(a), real(b)});
  }
  if (is_extremum(formula) || formula == Formula::Select) {
    a = convert(a, like);
    b = convert(b, like);
    return add(ops::Evaluate{formula}, operands, like);
  }
  if (formula == Formula::SquaredDifference) return convert(apply(formula, {real(a), real(b)}), like);
  if (formula != Formula::Divide) {
    return fail(unsupported("unsupported data type", to_string(formula), " of ", type(b)));
  }
  const ValueId dividend = real(a);
  return convert(times(dividend, look_up(*this, b, TensorInfo(DataType::F32), [](double x) { return 1 / x; })), like);
}

ValueId Builder::convert(ValueId id, const TensorInfo& to) {
  if (!ok()) return kNoValue;
  const DataType from = type(id);
  const DataType wanted = to.data_type();
  if (ops::check_alike("the result", to, elements(id)).ok()) return id;
  if (is_quantized(wanted)) {
    return add(op::Quantize{}, {is_float(from) || is_quantized(from) ? id : convert(id, DataType::F32)}, to);
  }
  if (is_quantized(from)) {
    return is_float(wanted) ? add(op::Dequantize{}, {id}, to) : convert(convert(id, DataType::F32), to);
  }
  if (is_float(from) && is_float(wanted)) return add(op::Cast{wanted}, {id});
  return add(ops::Evaluate{Formula::Convert}, {id}, TensorInfo(wanted));
}

ValueId Builder::reduce(Formula formula, ValueId id, const Dims& axes, bool keep_dims, const TensorInfo& like) {
  const DataType element = type(id);
  SymbolicShape filled = dims(id);
  for (const int each : axes) {
    const int along = axis(id, each);
    if (ok() && is_empty({filled[along]})) filled[along] = 1;
  }
  if (filled != dims(id)) {
    // Over an empty axis, the result is the element that changes nothing.
    const double lowest = element == DataType::Bool ? 0 : -HUGE_VAL;
    const double neutral = formula == Formula::Add        ? 0
                           : formula == Formula::Multiply ? 1
                           : formula == Formula::Maximum  ? lowest
                                                          : HUGE_VAL;
    id = broadcast(scalar(neutral, id), filled);
  }
  if (formula == Formula::Add && (is_float(element) || is_quantized(element))) {
    return add(ops::ReduceSum{axes, keep_dims}, {id}, is_quantized(element) ? like : TensorInfo());
  }
  const ValueId result = add(ops::Reduce{formula, axes, keep_dims}, {id});
  return is_quantized(like.data_type()) ? convert(result, like) : result;
}

}  // namespace trefoil::decompositions

// Element-wise operators and reductions.
#include "core/types.h"
#include "graph/decompositions/decomposed_operator.h"
#include "ops/checks.h"

namespace trefoil::decompositions {
namespace {

template <class Kind, std::size_t kCount>
Formula formula_for(Builder& b, Kind kind, const Formula (&by_kind)[kCount]) {
  const auto index = static_cast<std::size_t>(kind);
  return by_kind[b.check(index < kCount ? Status() : invalid("unknown kind", "got ", index)) ? index : 0];
}

ValueId binary(Builder& b, Formula formula, const Call& in) {
  b.check(ops::check_type("b", b.info(in[1]), b.type(in[0])));
  return b.apply(formula, in.inputs, computed_like(b, in[0], in));
}

ValueId expand(Builder& b, const op::Divide& op, const Call& in) {
  return binary(b, op.floors ? Formula::FloorDivide : Formula::Divide, in);
}
ValueId expand(Builder& b, const op::Maximum& /*op*/, const Call& in) { return binary(b, Formula::Maximum, in); }
ValueId expand(Builder& b, const op::Minimum& /*op*/, const Call& in) { return binary(b, Formula::Minimum, in); }
ValueId expand(Builder& b, const op::Power& /*op*/, const Call& in) { return binary(b, Formula::Power, in); }
ValueId expand(Builder& b, const op::And& /*op*/, const Call& in) { return binary(b, Formula::And, in); }
ValueId expand(Builder& b, const op::Or& /*op*/, const Call& in) { return binary(b, Formula::Or, in); }
ValueId expand(Builder& b, const op::Xor& /*op*/, const Call& in) { return binary(b, Formula::Xor, in); }
ValueId expand(Builder& b, const op::SquaredDifference& /*op*/, const Call& in) {
  return binary(b, Formula::SquaredDifference, in);
}

ValueId expand(Builder& b, const op::Not& /*op*/, const Call& in) {
  return b.apply(Formula::Xor, {in[0], b.scalar(b.type(in[0]) == DataType::U8 ? 255 : -1, in[0])});
}

// Comparing and selecting have vector kernels for bytes, which converting to and from Bool does not.
ValueId truth_of(Builder& b, ValueId id) {
  if (b.type(id) == DataType::Bool) return id;
  if (is_plain(b.type(id))) return b.apply(Formula::NotEqual, {id, b.scalar(0, id)});
  return b.fail(unsupported("unsupported data type", "got ", b.info(id), "; accepted: Bool, U8, S8, S16, S32, S64"));
}

ValueId truth_as(Builder& b, ValueId truth, DataType type, double if_true) {
  if (type == DataType::Bool) return truth;
  const TensorInfo scalar(Shape{}, type);
  return b.apply(Formula::Select, {truth, b.constant(scalar, {if_true}), b.constant(scalar, {0})});
}

ValueId logical(Builder& b, Formula formula, const Call& in) {
  b.check(ops::check_type("b", b.info(in[1]), b.type(in[0])));
  return truth_as(b, b.apply(formula, {truth_of(b, in[0]), truth_of(b, in[1])}), b.type(in[0]), 1);
}

ValueId expand(Builder& b, const op::LogicalAnd& /*op*/, const Call& in) { return logical(b, Formula::And, in); }
ValueId expand(Builder& b, const op::LogicalOr& /*op*/, const Call& in) { return logical(b, Formula::Or, in); }
ValueId expand(Builder& b, const op::LogicalXor& /*op*/, const Call& in) { return logical(b, Formula::Xor, in); }
ValueId expand(Builder& b, const op::LogicalNot& /*op*/, const Call& in) {
  const ValueId truth = truth_of(b, in[0]);
  return truth_as(b, b.apply(Formula::Xor, {truth, b.scalar(1, truth)}), b.type(in[0]), 1);
}

ValueId expand(Builder& b, const op::Compare& op, const Call& in) {
  const Formula formula = formula_for(
      b, op.kind,
      {Formula::Equal, Formula::NotEqual, Formula::Less, Formula::LessOrEqual, Formula::Less, Formula::LessOrEqual});
  b.check(ops::check_type("b", b.info(in[1]), b.type(in[0])));
  const ValueId holds = b.apply(formula, op.kind >= op::Compare::Kind::Greater ? std::vector{in[1], in[0]} : in.inputs);
  return in.outputs[0].data_type() == DataType::U8 ? truth_as(b, holds, DataType::U8, 255) : holds;
}

ValueId expand(Builder& b, const op::Select& /*op*/, const Call& in) {
  b.check(ops::check_type("b", b.info(in[2]), b.type(in[1])));
  const ValueId condition = b.type(in[0]) == DataType::U8 ? truth_of(b, in[0]) : in[0];
  return b.apply(Formula::Select, {condition, in[1], in[2]}, computed_like(b, in[1], in));
}

ValueId expand(Builder& b, const op::ElementwiseUnary& op, const Call& in) {
  const Formula formula = formula_for(b, op.kind,
                                      {Formula::Multiply, Formula::Abs, Formula::Round, Formula::Rsqrt, Formula::Exp,
                                       Formula::Log, Formula::Sin, Formula::Cos});
  const TensorInfo like = computed_like(b, in[0], in);
  if (formula != Formula::Multiply) return b.apply(formula, {in[0]}, like);
  const DataType type = b.type(in[0]);
  if (is_plain(type)) return b.minus(b.scalar(0, in[0]), in[0]);
  const QuantizationInfo whole_numbers =
      is_float(type) ? QuantizationInfo() : QuantizationInfo(1, type == DataType::QASYMM8);
  return b.apply(formula, {in[0], b.constant({Shape{}, type, whole_numbers}, {-1})}, like);
}

ValueId expand(Builder& b, const op::Floor& /*op*/, const Call& in) {
  return b.apply(Formula::Floor, {in[0]}, computed_like(b, in[0], in));
}

ValueId expand(Builder& b, const op::AddMulAdd& op, const Call& in) {
  const auto real = [&](std::size_t index) { return as_f32(b, in[index], in); };
  return as_input(b, activated(b, op.activation, b.plus(b.times(b.plus(real(0), real(1)), real(2)), real(3))), in);
}

ValueId expand(Builder& b, const op::Reduce& op, const Call& in) {
  using Kind = op::Reduce::Kind;
  const Formula fold = formula_for(
      b, op.kind, {Formula::Add, Formula::Add, Formula::Multiply, Formula::Minimum, Formula::Maximum, Formula::Add});
  if (is_extremum(fold)) return b.reduce(fold, in[0], op.axes, op.keep_dims);
  const TensorInfo like = computed_like(b, in[0], in);
  if (op.kind == Kind::Mean) return b.add(op::ReduceMean{op.axes, op.keep_dims}, {in[0]}, like);
  if (op.kind != Kind::SumOfSquares) return b.reduce(fold, in[0], op.axes, op.keep_dims, like);
  const ValueId terms = is_plain(b.type(in[0])) ? in[0] : as_f32(b, in[0], in);
  return as_input(b, b.reduce(fold, b.times(terms, terms), op.axes, op.keep_dims), in);
}

ValueId expand(Builder& b, const op::ArgMinMax& op, const Call& in) {
  const int axis = b.axis(in[0], op.axis);
  const bool greatest = formula_for(b, op.kind, {Formula::Minimum, Formula::Maximum}) == Formula::Maximum;
  return b.reshape(b.add(ops::TopK{axis, 1, greatest}, {in[0]}), without_axis(b.shape(in[0]), axis));
}

ValueId expand(Builder& b, const op::InTopK& op, const Call& in) {
  b.check(ops::check_rank("scores", b.info(in[0]), 2));
  b.check(ops::check_rank("targets", b.info(in[1]), 1));
  // A target that is no class reads some other score, and `is_class` then discards the result.
  const ValueId picked = decompositions::gather(b, in[0], in[1], 1, /*batch_axes=*/1, IndexRange::Unchecked);
  const ValueId own = b.reshape(picked, {b.shape(in[0])[0], 1});
  const ValueId better =
      b.reduce(Formula::Add, b.convert(b.apply(Formula::Less, {own, in[0]}), DataType::S32), {1}, false);
  const auto is_below = [&](ValueId x, std::int32_t bound) { return b.apply(Formula::Less, {x, b.scalar(bound, x)}); };
  const ValueId is_class = b.apply(Formula::Xor, {is_below(in[1], b.shape(in[0])[1]), is_below(in[1], 0)});
  const ValueId is_number = b.reshape(b.apply(Formula::Equal, {own, own}), b.shape(in[1]));
  return b.apply(Formula::And, {is_below(better, op.k), b.apply(Formula::And, {is_class, is_number})});
}

}  // namespace
}  // namespace trefoil::decompositions

namespace trefoil {
TREFOIL_DECOMPOSED(AddMulAdd, 4)
TREFOIL_DECOMPOSED(And, 2)
TREFOIL_DECOMPOSED(ArgMinMax, 1)
TREFOIL_DECOMPOSED(Compare, 2)
TREFOIL_DECOMPOSED(Divide, 2)
TREFOIL_DECOMPOSED(ElementwiseUnary, 1)
TREFOIL_DECOMPOSED(Floor, 1)
TREFOIL_DECOMPOSED(InTopK, 2)
TREFOIL_DECOMPOSED(LogicalAnd, 2)
TREFOIL_DECOMPOSED(LogicalNot, 1)
TREFOIL_DECOMPOSED(LogicalOr, 2)
TREFOIL_DECOMPOSED(LogicalXor, 2)
TREFOIL_DECOMPOSED(Maximum, 2)
TREFOIL_DECOMPOSED(Minimum, 2)
TREFOIL_DECOMPOSED(Not, 1)
TREFOIL_DECOMPOSED(Or, 2)
TREFOIL_DECOMPOSED(Power, 2)
TREFOIL_DECOMPOSED(Reduce, 1)
TREFOIL_DECOMPOSED(Select, 3)
TREFOIL_DECOMPOSED(SquaredDifference, 2)
TREFOIL_DECOMPOSED(Xor, 2)
}  // namespace trefoil

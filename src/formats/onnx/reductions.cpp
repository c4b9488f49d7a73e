// Operators that fold axes.
#include <cfloat>
#include <cmath>

#include "core/types.h"
#include "formats/onnx/doubles.h"
#include "formats/onnx/operators.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::onnx {
namespace {

// Folds stored axes, and keeps them with extent 1.
using Reduction = ValueId (*)(NodeImport& n, ValueId x, const Dims& axes);

ValueId folded(NodeImport& n, Formula formula, ValueId x, const Dims& axes) {
  return axes.rank() == 0 ? x : n.reduce(formula, x, axes, true);
}

ValueId sum(NodeImport& n, ValueId x, const Dims& axes) { return folded(n, Formula::Add, x, axes); }
ValueId product_of(NodeImport& n, ValueId x, const Dims& axes) { return folded(n, Formula::Multiply, x, axes); }
ValueId maximum(NodeImport& n, ValueId x, const Dims& axes) { return folded(n, Formula::Maximum, x, axes); }
ValueId minimum(NodeImport& n, ValueId x, const Dims& axes) { return folded(n, Formula::Minimum, x, axes); }
ValueId sum_of_squares(NodeImport& n, ValueId x, const Dims& axes) { return sum(n, n.times(x, x), axes); }
ValueId l1_norm(NodeImport& n, ValueId x, const Dims& axes) { return sum(n, n.apply(Formula::Abs, {x}), axes); }

// Integers are summed in 64 bits, as the result may fit their type where the sum does not.
ValueId function_of_sum(NodeImport& n, Formula function, Reduction summation, ValueId x, const Dims& axes) {
  if (is_float(n.type(x))) return n.apply(function, {summation(n, x, axes)});
  const ValueId total = to_double(n, summation(n, n.convert(x, DataType::S64), axes));
  return from_double(n, n.combine(function, {n.plain(total)}).id, n.type(x));
}
ValueId l2_norm(NodeImport& n, ValueId x, const Dims& axes) {
  return function_of_sum(n, Formula::Sqrt, sum_of_squares, x, axes);
}
ValueId log_of_sum(NodeImport& n, ValueId x, const Dims& axes) {
  return function_of_sum(n, Formula::Log, sum, x, axes);
}

ValueId mean(NodeImport& n, ValueId x, const Dims& axes) {
  if (axes.rank() == 0) return x;
  if (is_float(n.type(x))) return n.add(op::ReduceMean{axes, true}, {x});
  return n.convert(decompositions::integer_mean(n, x, axes, /*keep_dims=*/true), n.type(x));
}

// The shift keeps the exponentials from overflowing. It must be finite itself.
ValueId log_of_sum_of_exponentials(NodeImport& n, ValueId x, const Dims& axes) {
  const ValueId shift = n.add(Activation::clamp(-FLT_MAX, FLT_MAX), {maximum(n, x, axes)});
  return n.plus(log_of_sum(n, n.apply(Formula::Exp, {n.minus(x, shift)}), axes), shift);
}

Operand reduced(NodeImport& n, Reduction reduction, const Operand& x, const Dims& axes) {
  Dims stored_axes;
  for (int position = 0; position < x.order.rank(); ++position) {
    if (contains(axes, x.order[position])) stored_axes.push_back(position);
  }
  return {reduction(n, x.id, stored_axes), x.order};
}

void reduce(NodeImport& n, Reduction reduction) {
  const Operand x = n.operand(0);
  Dims axes = n.checked_axes(n.list_or_input("axes", 1), x.order.rank());
  if (axes.rank() == 0 && !n.flag("noop_with_empty_axes")) axes = x.order;
  const Operand result = reduced(n, reduction, x, axes);
  n.set_output(n.flag("keepdims", true) ? result : n.squeezed(result, axes));
}

Operand over_pixels(NodeImport& n, Reduction reduction, const Operand& x) {
  Dims axes;
  for (int axis = 2; axis < x.order.rank(); ++axis) axes.push_back(axis);
  return reduced(n, reduction, x, axes);
}

void global_norm(NodeImport& n) {
  const Operand x = n.operand(0);
  const std::int32_t p = n.integer("p", 2);
  if (p < 1) return n.refuse_attribute("p", p, "1 or more");
  const ValueId powers = n.apply(Formula::Power, {n.apply(Formula::Abs, {x.id}), n.scalar(p, x.id)});
  const ValueId total = over_pixels(n, sum, {powers, x.order}).id;
  n.set_output({n.apply(Formula::Power, {total, n.scalar(1.0 / p, total)}), x.order});
}

void normalize_by_norm(NodeImport& n) {
  const Operand x = n.operand(0);
  const std::int32_t p = n.integer("p", 2);
  if (p != 1 && p != 2) return n.refuse_attribute("p", p, "1, 2");
  const ValueId norm = reduced(n, p == 1 ? l1_norm : l2_norm, x, {n.axis(x.id, n.integer("axis", -1))}).id;
  // Zeros stay zeros. A norm below this one has underflowed.
  const ValueId least = n.scalar(p == 1 ? FLT_MIN : std::sqrt(FLT_MIN), norm);
  n.set_output({n.over(x.id, n.apply(Formula::Maximum, {norm, least})), x.order});
}

void cumulative_sum(NodeImport& n) {
  const Operand x = n.operand(0);
  const int axis = x.position(n.axis(x.id, n.known_integer(1, "the axis")));
  n.set_output({decompositions::cumulative_sum(n, x.id, axis, n.flag("exclusive"), n.flag("reverse")), x.order});
}

// Before operator set 13, the axis and all those after it count as one.
Operand along_softmax_axis(NodeImport& n, const Operand& x, std::int64_t opset, bool takes_log) {
  const SymbolicShape shape = n.file_dims(x);
  const int axis = n.axis(x.id, n.integer("axis", opset < 13 ? 1 : -1));
  if (!n.ok()) return {};
  const bool is_flattened = opset < 13 && shape.product(axis + 1, shape.rank()) != 1;
  SymbolicShape merged(shape.begin(), shape.begin() + axis);
  merged.push_back(shape.product(axis, shape.rank()));
  const Operand rows = is_flattened ? n.reshaped(x, merged) : x;
  if (takes_log) return n.reshaped({decompositions::log_softmax(n, rows.id, rows.position(axis)), rows.order}, shape);
  Operand result;
  for (const int other : rows.order) {
    if (other != axis) result.order.push_back(other);
  }
  result.order.push_back(axis);
  result.id = n.add(op::Softmax{}, {n.arrange(rows, result.order)});
  return n.reshaped(result, shape);
}

constexpr OperatorImport kReductionOperators[] = {
    {"CumSum", cumulative_sum},
    {"Det", [](NodeImport& n) { n.set_output(decompositions::determinant(n, n.input(0))); }},
    {"GlobalAveragePool", [](NodeImport& n) { n.set_output(global_average(n, n.operand(0))); }},
    {"GlobalLpPool", global_norm},
    {"GlobalMaxPool", [](NodeImport& n) { n.set_output(over_pixels(n, maximum, n.operand(0))); }},
    {"LogSoftmax", [](NodeImport& n) { n.set_output(along_softmax_axis(n, n.operand(0), n.opset(), true)); }},
    {"LpNormalization", normalize_by_norm},
    {"ReduceL1", [](NodeImport& n) { reduce(n, l1_norm); }},
    {"ReduceL2", [](NodeImport& n) { reduce(n, l2_norm); }},
    {"ReduceLogSum", [](NodeImport& n) { reduce(n, log_of_sum); }},
    {"ReduceLogSumExp", [](NodeImport& n) { reduce(n, log_of_sum_of_exponentials); }},
    {"ReduceMax", [](NodeImport& n) { reduce(n, maximum); }},
    {"ReduceMean", [](NodeImport& n) { reduce(n, mean); }},
    {"ReduceMin", [](NodeImport& n) { reduce(n, minimum); }},
    {"ReduceProd", [](NodeImport& n) { reduce(n, product_of); }},
    {"ReduceSum", [](NodeImport& n) { reduce(n, sum); }},
    {"ReduceSumSquare", [](NodeImport& n) { reduce(n, sum_of_squares); }},
    {"Softmax", [](NodeImport& n) { n.set_output(softmax(n, n.operand(0), n.opset())); }},
};

}  // namespace

Operand global_average(NodeImport& n, const Operand& x) { return over_pixels(n, mean, x); }
Operand softmax(NodeImport& n, const Operand& x, std::int64_t opset) { return along_softmax_axis(n, x, opset, false); }

OperatorTable reduction_operators() { return kReductionOperators; }

}  // namespace trefoil::onnx

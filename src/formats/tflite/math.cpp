// TFLite's element-wise operators, reductions and normalisations that are said through a builder.
#include <algorithm>
#include <cmath>

#include "formats/tflite/integers.h"

namespace trefoil::tflite {
namespace {

template <Formula kFormula>
Status formula(NodeImport& node) {
  return compose(node, [](Composition& b) {
    std::vector<ValueId> operands = b.node().inputs();
    operands.resize(operand_count(kFormula));
    return b.apply(kFormula, operands, b.result());
  });
}

template <Formula kFormula>
ValueId swapped(Composition& b) {
  return b.apply(kFormula, {b.input(1), b.input(0)});
}

ValueId gelu(Composition& b) {
  return b.apply(b.flag(schema::kGeluIsByTanh) ? Formula::GeluByTanh : Formula::Gelu, {b.input(0)}, b.result());
}

ValueId logical_not(Composition& b) { return b.apply(Formula::Equal, {b.input(0), b.scalar(0, b.input(0))}); }

ValueId add_all(Composition& b) {
  const ValueId first_step = b.next_value();
  ValueId sum = b.input(0);
  if (is_quantized(b.type(sum))) return b.fail(unsupported("a sum of many inputs cannot be quantised"));
  for (std::size_t i = 1; i < b.node().inputs().size(); ++i) {
    sum = b.input(i) != kNoValue ? b.plus(sum, b.input(i)) : b.fail(invalid("an input is missing", "number ", i));
  }
  return decompositions::with_float_steps(b, first_step, sum);
}

// Unlike SELECT_V2's, a condition with one axis runs along the first.
ValueId select_rows(Composition& b) {
  SymbolicShape shape = b.dims(b.input(0));
  if (shape.rank() == 1) {
    while (shape.rank() < b.rank(b.input(1))) shape.push_back(1);
  }
  return b.apply(Formula::Select, {b.reshape(b.input(0), shape), b.input(1), b.input(2)}, b.result());
}

// TFLite casts the stored values, whatever their scale.
ValueId cast(Composition& b) {
  const bool has_scale = is_quantized(b.type(b.input(0))) || is_quantized(b.result().data_type());
  return has_scale ? relabelled(b, b.input(0), b.result()) : b.convert(b.input(0), b.result().data_type());
}

// An axis may be named twice.
template <Formula kFormula>
ValueId reduction(Composition& b) {
  Dims axes;
  for (const int named : b.dims(1, "the axes")) {
    const int axis = b.axis(b.input(0), named);
    if (std::find(axes.begin(), axes.end(), axis) == axes.end()) axes.push_back(axis);
  }
  if (axes.rank() == 0) return b.input(0);
  return b.reduce(kFormula, b.input(0), axes, b.flag(schema::kReducerKeepDims), b.result());
}

template <bool kGreatest>
ValueId position_of_best(Composition& b) {
  const int axis = b.axis(b.input(0), b.integer(1, "the axis"));
  return b.squeezed(b.add(ops::TopK{axis, 1, kGreatest}, {b.input(0)}), axis);
}

Status top_k(NodeImport& node) {
  Composition b(node);
  const ValueId positions = b.add(ops::TopK{-1, b.integer(1, "k")}, {b.input(0)});
  return b.finish_all(
      {decompositions::gather_elements(b, b.input(0), positions, -1, IndexRange::Unchecked), positions});
}

ValueId cumulative_sum(Composition& b) {
  using namespace schema::cumsum;
  return decompositions::cumulative_sum(b, b.input(0), b.integer(1, "the axis"), b.flag(kIsExclusive),
                                        b.flag(kIsBackwards));
}

bool has_8_bit_levels(DataType type) { return type == DataType::QASYMM8 || type == DataType::QASYMM8_SIGNED; }

ValueId unit_length(Composition& b) {
  constexpr double kLeastLength = 1e-6;
  const ValueId input = b.input(0);
  if (b.flag(schema::kArithmeticActivation)) return b.fail(unsupported("it takes no fused activation"));
  if (has_8_bit_levels(b.type(input))) return decompositions::quantized_unit_length(b, input);
  if (!b.check_float(input)) return kNoValue;
  const ValueId energy = b.reduce(Formula::Add, b.times(input, input), {-1}, /*keep_dims=*/true);
  return b.over(input, b.apply(Formula::Maximum, {b.apply(Formula::Sqrt, {energy}), b.scalar(kLeastLength, input)}));
}

ValueId log_softmax(Composition& b) {
  const ValueId input = b.input(0);
  return has_8_bit_levels(b.type(input)) ? decompositions::quantized_log_softmax(b, input)
                                         : decompositions::log_softmax(b, input, -1);
}

ValueId local_response(Composition& b) {
  using namespace schema::local_response;
  const std::int32_t radius = b.option(kRadius);
  return decompositions::local_response(b, b.input(0),
                                        {radius, radius, b.option(kBias), b.option(kAlpha), b.option(kBeta)});
}

constexpr Builtin kMathBuiltins[] = {
    {"ABS", formula<Formula::Abs>, 1},
    {"ADD_N", composed<add_all>, 1},
    {"ARG_MAX", composed<position_of_best<true>>, 2},
    {"ARG_MIN", composed<position_of_best<false>>, 2},
    {"BITWISE_XOR", formula<Formula::Xor>, 2},
    {"CAST", composed<cast>, 1},
    {"CEIL", formula<Formula::Ceil>, 1},
    {"COS", formula<Formula::Cos>, 1},
    {"CUMSUM", composed<cumulative_sum>, 2, 102},
    {"DIV", [](NodeImport& node) { return arithmetic_by_formula(node, Formula::Divide); }, 2, 29},
    {"ELU", formula<Formula::Elu>, 1},
    {"EQUAL", formula<Formula::Equal>, 2},
    {"EXP", formula<Formula::Exp>, 1},
    {"FLOOR", formula<Formula::Floor>, 1},
    {"FLOOR_DIV", formula<Formula::FloorDivide>, 2},
    {"FLOOR_MOD", formula<Formula::Modulo>, 2},
    {"GELU", composed<gelu>, 1, 116},
    {"GREATER", composed<swapped<Formula::Less>>, 2},
    {"GREATER_EQUAL", composed<swapped<Formula::LessOrEqual>>, 2},
    {"L2_NORMALIZATION", composed<unit_length>, 1, 12},
    {"LESS", formula<Formula::Less>, 2},
    {"LESS_EQUAL", formula<Formula::LessOrEqual>, 2},
    {"LOCAL_RESPONSE_NORMALIZATION", composed<local_response>, 1, 13},
    {"LOG", formula<Formula::Log>, 1},
    {"LOGICAL_AND", formula<Formula::And>, 2},
    {"LOGICAL_NOT", composed<logical_not>, 1},
    {"LOGICAL_OR", formula<Formula::Or>, 2},
    {"LOG_SOFTMAX", composed<log_softmax>, 1},
    {"MAXIMUM", formula<Formula::Maximum>, 2},
    {"MINIMUM", formula<Formula::Minimum>, 2},
    {"NOT_EQUAL", formula<Formula::NotEqual>, 2},
    {"POW", formula<Formula::Power>, 2},
    {"REDUCE_ALL", composed<reduction<Formula::Minimum>>, 2, 27},
    {"REDUCE_ANY", composed<reduction<Formula::Maximum>>, 2, 27},
    {"REDUCE_MAX", composed<reduction<Formula::Maximum>>, 2, 27},
    {"REDUCE_MIN", composed<reduction<Formula::Minimum>>, 2, 27},
    {"REDUCE_PROD", composed<reduction<Formula::Multiply>>, 2, 27},
    {"ROUND", formula<Formula::Round>, 1},
    {"RSQRT", formula<Formula::Rsqrt>, 1},
    {"SELECT", composed<select_rows>, 3},
    {"SELECT_V2", formula<Formula::Select>, 3},
    {"SIGN", formula<Formula::Sign>, 1},
    {"SIN", formula<Formula::Sin>, 1},
    {"SQRT", formula<Formula::Sqrt>, 1},
    {"SQUARE", formula<Formula::Square>, 1},
    {"SQUARED_DIFFERENCE", formula<Formula::SquaredDifference>, 2},
    {"SUM", composed<reduction<Formula::Add>>, 2, 27},
    {"TOPK_V2", top_k, 2, 0, 2},
};

}  // namespace

Span<const Builtin> math_builtins() { return {kMathBuiltins, std::size(kMathBuiltins)}; }

Status arithmetic_by_formula(NodeImport& node, Formula formula) {
  Composition b(node);
  const ValueId result = b.apply(formula, {b.input(0), b.input(1)}, b.result());
  return b.finish_all({b.activated(result, schema::kArithmeticActivation)});
}

Status negate_integers(NodeImport& node) {
  return compose(node, [](Composition& b) { return b.minus(b.scalar(0, b.input(0)), b.input(0)); });
}

}  // namespace trefoil::tflite

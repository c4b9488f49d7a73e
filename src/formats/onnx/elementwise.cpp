// Operators that treat each element alike, and so work in whatever order the axes are stored.
#include <algorithm>
#include <cmath>

#include "core/types.h"
#include "formats/onnx/doubles.h"
#include "formats/onnx/operators.h"
#include "graph/passes/patterns.h"

namespace trefoil::onnx {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

template <ValueId (*kFunction)(NodeImport&, ValueId)>
void mapped(NodeImport& n) {
  const Operand x = n.operand(0);
  n.set_output({kFunction(n, x.id), x.order});
}

void activate(NodeImport& n, const Activation& activation) {
  const Operand x = n.operand(0);
  n.set_output({n.add(activation, {x.id}), x.order});
}

void unary(NodeImport& n, Formula formula) { n.set_output(n.combine(formula, {n.operand(0)})); }
void binary(NodeImport& n, Formula formula) { n.set_output(n.combine(formula, {n.operand(0), n.operand(1)})); }
void swapped(NodeImport& n, Formula formula) { n.set_output(n.combine(formula, {n.operand(1), n.operand(0)})); }

// Exporters write atan2(y, x) with Atan(y / x), which is NaN where both are 0, and not 0. The spectrum of a quiet sound
// has bins of nothing but rounding error, and whether both their parts come to exactly 0 is chance.
void arc_tangent(NodeImport& n) {
  Operand quotient = n.operand(0);
  const int producer = n.ok() ? n.graph().values[quotient.id].producer : -1;
  if (producer >= 0 && graph::formula_of(n.graph().nodes[producer]) == Formula::Divide) {
    const std::vector<ValueId> parts = n.graph().nodes[producer].inputs;
    const ValueId zero = n.scalar(0, quotient.id);
    const auto is_zero = [&](ValueId part) { return n.apply(Formula::Equal, {part, zero}); };
    const ValueId is_origin = n.apply(Formula::And, {is_zero(parts[0]), is_zero(parts[1])});
    quotient.id = n.apply(Formula::Select, {is_origin, zero, quotient.id});
  }
  n.set_output(n.combine(Formula::Atan, {quotient}));
}

Operand fold_inputs(NodeImport& n, Formula formula) {
  Operand result = n.operand(0);
  for (std::size_t i = 1; i < n.input_count(); ++i) result = n.combine(formula, {result, n.operand(i)});
  return result;
}

// Unlike Builder::apply, it keeps doubles exact. One of the operands is a scalar.
ValueId combined(NodeImport& n, Formula formula, ValueId a, ValueId b) {
  return n.combine(formula, {n.plain(a), n.plain(b)}).id;
}
ValueId with(NodeImport& n, Formula formula, ValueId x, double number) {
  return combined(n, formula, x, n.scalar(number, x));
}
ValueId scaled(NodeImport& n, ValueId x, double factor) {
  return factor == 1 ? x : with(n, Formula::Multiply, x, factor);
}
ValueId exceeds(NodeImport& n, ValueId x, double number) { return combined(n, Formula::Less, n.scalar(number, x), x); }

ValueId negative(NodeImport& n, ValueId x) { return scaled(n, x, -1); }
ValueId reciprocal(NodeImport& n, ValueId x) { return combined(n, Formula::Divide, n.scalar(1, x), x); }
ValueId logical_not(NodeImport& n, ValueId x) { return with(n, Formula::Xor, x, 1); }
ValueId bitwise_not(NodeImport& n, ValueId x) { return with(n, Formula::Xor, x, n.type(x) == DataType::U8 ? 255 : -1); }
ValueId is_nan(NodeImport& n, ValueId x) { return n.apply(Formula::NotEqual, {x, x}); }
ValueId tangent(NodeImport& n, ValueId x) { return n.over(n.apply(Formula::Sin, {x}), n.apply(Formula::Cos, {x})); }
ValueId softsign(NodeImport& n, ValueId x) { return n.over(x, with(n, Formula::Add, n.apply(Formula::Abs, {x}), 1)); }

ValueId mish(NodeImport& n, ValueId x) {
  return n.times(x, n.add(Activation::tanh(), {n.apply(Formula::Softplus, {x})}));
}

ValueId swish(NodeImport& n, ValueId x) {
  return n.times(x, n.add(Activation::logistic(), {scaled(n, x, n.real("alpha", 1))}));
}

void swiglu(NodeImport& n) {
  const Operand gate = n.operand(0);
  n.set_output(n.combine(Formula::Multiply, {{swish(n, gate.id), gate.order}, n.operand(1)}));
}

ValueId relu(NodeImport& n, ValueId x) {
  return is_float(n.type(x)) && !is_double(n, x) ? n.add(Activation::relu(), {x}) : with(n, Formula::Maximum, x, 0);
}

ValueId is_infinite(NodeImport& n, ValueId x) {
  const auto is = [&](const char* wanted, double infinity) {
    return with(n, Formula::Equal, x, n.flag(wanted, true) ? infinity : std::nan(""));
  };
  return n.apply(Formula::Or, {is("detect_positive", kInfinity), is("detect_negative", -kInfinity)});
}

ValueId hard_sigmoid(NodeImport& n, ValueId x) {
  const ValueId line = with(n, Formula::Add, scaled(n, x, n.real("alpha", 0.2F)), n.real("beta", 0.5F));
  return n.add(Activation::clamp(0, 1), {line});
}

// Elu is negative just where its input is, so a leaky ReLU after it scales that side.
ValueId elu_with(NodeImport& n, ValueId x, float alpha) {
  const ValueId unit = n.apply(Formula::Elu, {x});
  return alpha == 1 ? unit : n.add(Activation::leaky_relu(alpha), {unit});
}
ValueId elu(NodeImport& n, ValueId x) { return elu_with(n, x, n.real("alpha", 1)); }

ValueId selu(NodeImport& n, ValueId x) {
  return scaled(n, elu_with(n, x, n.real("alpha", 1.67326319F)), n.real("gamma", 1.05070102F));
}

ValueId celu(NodeImport& n, ValueId x) {
  const float alpha = n.real("alpha", 1);
  if (!(alpha > 0)) n.refuse_attribute("alpha", double{alpha}, "above 0");
  return scaled(n, n.apply(Formula::Elu, {with(n, Formula::Divide, x, alpha)}), alpha);
}

ValueId thresholded_relu(NodeImport& n, ValueId x) {
  return n.apply(Formula::Select, {exceeds(n, x, n.real("alpha", 1)), x, n.scalar(0, x)});
}

ValueId shrink(NodeImport& n, ValueId x) {
  const float threshold = n.real("lambd", 0.5F);
  const ValueId bias = n.constant({Shape{}, DataType::F32}, {n.real("bias", 0)});
  // The attributes need not be whole, so integers are shrunk as doubles.
  const DataType type = n.type(x);
  const ValueId real = is_float(type) ? x : to_double(n, x);
  const auto moved_where = [&](ValueId condition, Formula formula, ValueId otherwise) {
    const ValueId moved = combined(n, formula, real, n.convert(bias, n.type(real)));
    return n.combine(Formula::Select, {n.plain(condition), n.plain(moved), n.plain(otherwise)}).id;
  };
  const ValueId upper = moved_where(exceeds(n, real, threshold), Formula::Subtract, n.scalar(0, real));
  const ValueId result = moved_where(with(n, Formula::Less, real, -threshold), Formula::Add, upper);
  return is_float(type) ? result : from_double(n, result, type);
}

ValueId clip(NodeImport& n, ValueId x) {
  const auto is_known = [&](std::size_t i) { return !n.has_input(i) || n.is_constant(n.operand(i).id); };
  const bool has_exact_limits = is_double(n, x) && n.input_count() > 1;
  if (is_float(n.type(x)) && !has_exact_limits && is_known(1) && is_known(2)) {
    const float lower = n.has_input(1) ? static_cast<float>(n.known_value(1, "min")) : n.real("min", -kInfinity);
    const float upper = n.has_input(2) ? static_cast<float>(n.known_value(2, "max")) : n.real("max", kInfinity);
    return n.add(Activation::clamp(std::min(lower, upper), upper), {x});
  }
  if (n.has_input(1)) x = combined(n, Formula::Maximum, x, n.reshape(n.input(1), {}));
  return n.has_input(2) ? combined(n, Formula::Minimum, x, n.reshape(n.input(2), {})) : x;
}

ValueId cast_to(NodeImport& n, ValueId x, DataType type, bool wants_doubles) {
  if (wants_doubles) return to_double(n, x);
  return is_double(n, x) ? from_double(n, x, type) : n.convert(x, type);
}

ValueId cast(NodeImport& n, ValueId x) {
  const Result<DataType> type = data_type(n.integer("to", 0));
  return n.check(type.status()) ? cast_to(n, x, *type, n.integer("to", 0) == kDoubleCode) : kNoValue;
}
ValueId cast_like(NodeImport& n, ValueId x) {
  const ValueId like = n.operand(1).id;
  return cast_to(n, x, n.type(like), is_double(n, like));
}

bool is_known_to_be_whole(NodeImport& n, ValueId x) {
  if (!is_float(n.type(x))) return true;
  if (!n.is_constant(x)) return false;
  const std::vector<double> numbers = n.values(x, "the exponent");
  return std::all_of(numbers.begin(), numbers.end(),
                     [](double e) { return e == std::trunc(e) && std::abs(e) < 0x1p31; });
}

void power(NodeImport& n) {
  const Operand base = n.operand(0);
  const Operand exponent = n.operand(1);
  const DataType type = n.type(base.id);
  const auto raised = [&](ValueId a, ValueId b) {
    return n.combine(Formula::Power, {{a, base.order}, {b, exponent.order}});
  };
  if (is_double(n, base.id)) return n.set_output(raised(base.id, exponent.id));
  const bool is_one_number = n.is_constant(exponent.id) && n.rank(exponent.id) == 0;
  if (is_one_number && n.known_value(1, "the exponent") == 2) {
    return n.set_output({n.times(base.id, base.id), base.order});
  }
  // A float's 24 bits are too few for an integer's power.
  if (is_double(n, exponent.id) || (!is_float(type) && !is_known_to_be_whole(n, exponent.id))) {
    const Operand result = raised(to_double(n, base.id), exponent.id);
    return n.set_output({from_double(n, result.id, type), result.order});
  }
  const DataType common = n.type(exponent.id) == type ? type : is_float(type) ? DataType::F32 : DataType::S64;
  const Operand result = raised(n.convert(base.id, common), n.convert(exponent.id, common));
  n.set_output({n.convert(result.id, type), result.order});
}

// A shift of 8 or more makes the power wrap to 0, and both a product with 0 and a division by it give 0.
void shift_bits(NodeImport& n) {
  const Operand x = n.operand(0);
  const Operand count = n.operand(1);
  const bool is_left = n.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  if (!n.require(n.type(x.id) == DataType::U8, "only uint8 can be shifted")) return;
  const Operand factor{n.apply(Formula::Power, {n.scalar(2, count.id), count.id}), count.order};
  n.set_output(n.combine(is_left ? Formula::Multiply : Formula::Divide, {x, factor}));
}

void mean(NodeImport& n) {
  const Operand sum = fold_inputs(n, Formula::Add);
  n.set_output({with(n, Formula::Divide, sum.id, static_cast<double>(n.input_count())), sum.order});
}

void parametric_relu(NodeImport& n) {
  const std::vector<Operand> both = n.aligned({n.operand(0), n.operand(1)});
  const ValueId x = both[0].id;
  n.set_output({is_float(n.type(x)) ? n.add(op::PRelu{}, {x, both[1].id})
                                    : n.plus(relu(n, x), n.times(with(n, Formula::Minimum, x, 0), both[1].id)),
                both[0].order});
}

void gelu(NodeImport& n) {
  unary(n, n.choice("approximate", {"none", "tanh"}) == "tanh" ? Formula::GeluByTanh : Formula::Gelu);
}

void dropout(NodeImport& n) {
  const Operand x = n.operand(0);
  const bool trains = n.has_input(2) && n.known_value(2, "the training mode") != 0;
  if (trains && (!n.has_input(1) || n.known_value(1, "the ratio") != 0)) {
    n.refuse_parameters(unsupported("training is not supported"));
  }
  n.set_output(x);
  if (!n.wants_output(1)) return;
  const DataType mask = n.opset() < 10 ? n.type(x.id) : DataType::Bool;
  n.set_output(n.broadcast(n.constant({Shape{}, mask}, {1}), n.file_dims(x)), 1);
}

constexpr OperatorImport kElementwiseOperators[] = {
    {"Abs", [](NodeImport& n) { unary(n, Formula::Abs); }},
    {"Acos", [](NodeImport& n) { unary(n, Formula::Acos); }},
    {"Acosh", [](NodeImport& n) { unary(n, Formula::Acosh); }},
    {"Add", [](NodeImport& n) { binary(n, Formula::Add); }},
    {"And", [](NodeImport& n) { binary(n, Formula::And); }},
    {"Asin", [](NodeImport& n) { unary(n, Formula::Asin); }},
    {"Asinh", [](NodeImport& n) { unary(n, Formula::Asinh); }},
    {"Atan", arc_tangent},
    {"Atanh", [](NodeImport& n) { unary(n, Formula::Atanh); }},
    {"BitShift", shift_bits},
    {"BitwiseAnd", [](NodeImport& n) { binary(n, Formula::And); }},
    {"BitwiseNot", mapped<bitwise_not>},
    {"BitwiseOr", [](NodeImport& n) { binary(n, Formula::Or); }},
    {"BitwiseXor", [](NodeImport& n) { binary(n, Formula::Xor); }},
    {"Cast", mapped<cast>},
    {"CastLike", mapped<cast_like>},
    {"Ceil", [](NodeImport& n) { unary(n, Formula::Ceil); }},
    {"Celu", mapped<celu>},
    {"Clip", mapped<clip>},
    {"Cos", [](NodeImport& n) { unary(n, Formula::Cos); }},
    {"Cosh", [](NodeImport& n) { unary(n, Formula::Cosh); }},
    {"Div", [](NodeImport& n) { binary(n, Formula::Divide); }},
    {"Dropout", dropout},
    {"Elu", mapped<elu>},
    {"Equal", [](NodeImport& n) { binary(n, Formula::Equal); }},
    {"Erf", [](NodeImport& n) { unary(n, Formula::Erf); }},
    {"Exp", [](NodeImport& n) { unary(n, Formula::Exp); }},
    {"Floor", [](NodeImport& n) { unary(n, Formula::Floor); }},
    {"Gelu", gelu},
    {"Greater", [](NodeImport& n) { swapped(n, Formula::Less); }},
    {"GreaterOrEqual", [](NodeImport& n) { swapped(n, Formula::LessOrEqual); }},
    {"HardSigmoid", mapped<hard_sigmoid>},
    {"HardSwish", [](NodeImport& n) { activate(n, Activation::hard_swish()); }},
    {"Identity", [](NodeImport& n) { n.set_output(n.operand(0)); }},
    {"IsInf", mapped<is_infinite>},
    {"IsNaN", mapped<is_nan>},
    {"LeakyRelu", [](NodeImport& n) { activate(n, Activation::leaky_relu(n.real("alpha", 0.01F))); }},
    {"Less", [](NodeImport& n) { binary(n, Formula::Less); }},
    {"LessOrEqual", [](NodeImport& n) { binary(n, Formula::LessOrEqual); }},
    {"Log", [](NodeImport& n) { unary(n, Formula::Log); }},
    {"Max", [](NodeImport& n) { n.set_output(fold_inputs(n, Formula::Maximum)); }},
    {"Mean", mean},
    {"Min", [](NodeImport& n) { n.set_output(fold_inputs(n, Formula::Minimum)); }},
    {"Mish", mapped<mish>},
    {"Mod", [](NodeImport& n) { binary(n, n.flag("fmod") ? Formula::Remainder : Formula::Modulo); }},
    {"Mul", [](NodeImport& n) { binary(n, Formula::Multiply); }},
    {"Neg", mapped<negative>},
    {"Not", mapped<logical_not>},
    {"Or", [](NodeImport& n) { binary(n, Formula::Or); }},
    {"Pow", power},
    {"PRelu", parametric_relu},
    {"Reciprocal", mapped<reciprocal>},
    {"Relu", mapped<relu>},
    {"Round", [](NodeImport& n) { unary(n, Formula::Round); }},
    {"Selu", mapped<selu>},
    {"Shrink", mapped<shrink>},
    {"Sigmoid", [](NodeImport& n) { activate(n, Activation::logistic()); }},
    {"Sign", [](NodeImport& n) { unary(n, Formula::Sign); }},
    {"Sin", [](NodeImport& n) { unary(n, Formula::Sin); }},
    {"Sinh", [](NodeImport& n) { unary(n, Formula::Sinh); }},
    {"Softplus", [](NodeImport& n) { unary(n, Formula::Softplus); }},
    {"Softsign", mapped<softsign>},
    {"Sqrt", [](NodeImport& n) { unary(n, Formula::Sqrt); }},
    {"Sub", [](NodeImport& n) { binary(n, Formula::Subtract); }},
    {"Sum", [](NodeImport& n) { n.set_output(fold_inputs(n, Formula::Add)); }},
    {"SwiGLU", swiglu},
    {"Swish", mapped<swish>},
    {"Tan", mapped<tangent>},
    {"Tanh", [](NodeImport& n) { activate(n, Activation::tanh()); }},
    {"ThresholdedRelu", mapped<thresholded_relu>},
    {"Where",
     [](NodeImport& n) {
       n.set_output(n.combine(Formula::Select, {n.operand(0), n.operand(1), n.operand(2)}));
     }},
    {"Xor", [](NodeImport& n) { binary(n, Formula::Xor); }},
};

}  // namespace

OperatorTable elementwise_operators() { return kElementwiseOperators; }

}  // namespace trefoil::onnx

// Conversions to and from integers, and the operators that are a float layer between such conversions.
#include <algorithm>
#include <cmath>

#include "core/types.h"
#include "formats/onnx/low_bit.h"
#include "formats/onnx/operators.h"
#include "formats/onnx/widened.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::onnx {
namespace {

bool is_byte(DataType type) { return type == DataType::S8 || type == DataType::U8; }

// The inputs that hold a scale and a zero point, which may be missing, and the axis for those that are lists.
struct Scaling {
  std::size_t scale;
  std::size_t zero_point;
  int axis = 1;
};

bool is_known(NodeImport& n, const Scaling& by) {
  return n.is_constant(n.operand(by.scale).id) &&
         (!n.has_input(by.zero_point) || n.is_constant(n.operand(by.zero_point).id));
}

// The zero point of a twin, if there is just one.
std::optional<std::int32_t> twin_zero_point(NodeImport& n, const Scaling& by, DataType type) {
  const Integers points = n.has_input(by.zero_point) ? n.known_integers(by.zero_point, "a zero point") : Integers{0};
  if (points.empty() || !std::equal(points.begin() + 1, points.end(), points.begin())) return std::nullopt;
  return points[0] - (type == DataType::U8 ? 128 : 0);
}

// Nothing if the integer kernels cannot take it.
std::optional<QuantizationInfo> twin_quantization(NodeImport& n, const Scaling& by, DataType type) {
  if (!is_byte(type) || !is_known(n, by) || n.dims(n.operand(by.scale).id).product() != 1) return std::nullopt;
  const auto scale = static_cast<float>(n.known_value(by.scale, "a scale"));
  const std::optional<std::int32_t> zero_point = twin_zero_point(n, by, type);
  if (!zero_point) return std::nullopt;
  const TensorInfo twin(Shape{}, DataType::QASYMM8_SIGNED, {scale, *zero_point});
  return check_descriptor("", twin).ok() ? std::optional(twin.quantization()) : std::nullopt;
}

// The block of each index along an axis of `x`.
ValueId block_numbers(NodeImport& n, ValueId x, std::int32_t extent, std::int32_t block) {
  if (!n.check_table("the blocks", extent)) return kNoValue;
  Integers blocks(extent);
  for (std::int32_t i = 0; i < extent; ++i) blocks[i] = i / block;
  const ValueId result = n.indices(blocks);
  if (!n.ok() || !n.is_constant(x)) return result;
  // Repeating the scales is part of converting the weights, so it is paid from their allowance for folding.
  const graph::Value& weights = n.graph().values[x];
  const bool is_stored = !weights.is_folded && !weights.is_generated;
  n.graph().values[result].stored_elements = is_stored ? weights.info.element_count() : weights.stored_elements;
  return result;
}

// A scale or zero point as floats that broadcast against `x`.
Operand spread(NodeImport& n, std::size_t index, const Operand& x, int wanted_axis) {
  const ValueId given = n.real_input(index);
  const std::int32_t count = product(n.shape(given));
  if (count == 1) return n.plain(n.reshape(given, {}));
  const int axis = n.axis(x.id, wanted_axis);
  if (!n.ok()) return {};
  const auto extent = static_cast<std::int32_t>(n.graph().fix(n.file_dims(x)[axis]));
  if (const std::int32_t block = n.integer("block_size", 0); block > 0) {
    if (!n.require(n.shape(given)[axis] == divide_up(extent, block), "one scale is needed for each block")) return {};
    return n.plain(n.add(ops::Gather{axis}, {given, block_numbers(n, x.id, extent, block)}));
  }
  // The matrix products may have one for each row or column of each matrix.
  if (n.rank(given) > 1) return n.plain(given);
  n.require(count == extent, "one scale and zero point are needed, or one for each index along the axis");
  Shape shape = filled(x.order.rank(), 1);
  shape[axis] = count;
  return n.plain(n.reshape(given, shape));
}

// The bytes of an 8-bit constant as a twin stores them.
ValueId signed_constant(NodeImport& n, ValueId id) {
  if (n.type(id) == DataType::S8) return id;
  const ValueId wide = n.convert(id, DataType::S32);
  return n.convert(n.minus(wide, n.scalar(128, wide)), DataType::S8);
}

void record_constant_twin(NodeImport& n, const Operand& x, const Scaling& by, ValueId real) {
  const DataType type = n.type(x.id);
  if (const std::optional<QuantizationInfo> quantization = twin_quantization(n, by, type)) {
    const ValueId stored = signed_constant(n, x.id);
    if (!n.ok()) return;
    graph::Value twin = n.graph().values[stored];
    twin.info = {n.shape(stored), DataType::QASYMM8_SIGNED, *quantization};
    n.twins().record(real, n.graph().add_value(std::move(twin)));
  } else if (is_byte(type) && is_known(n, by) && twin_zero_point(n, by, type) == 0 && !n.flag("block_size")) {
    const std::vector<double> scales = n.known_values(by.scale, "scales");
    if (scales.size() < 2) return;
    n.twins().record_channels(real, signed_constant(n, x.id), {scales.begin(), scales.end()},
                              x.position(n.axis(x.id, by.axis)));
  }
}

Operand without_zero_point(NodeImport& n, const Operand& x, std::size_t zero_point, int axis) {
  const Operand real{n.convert(x.id, DataType::F32), x.order};
  if (!n.has_input(zero_point)) return real;
  return {n.arrange(n.combine(Formula::Subtract, {real, spread(n, zero_point, x, axis)}), x.order), x.order};
}

Operand dequantized(NodeImport& n, const Operand& x, const Scaling& by, DataType type = DataType::F32) {
  if (!n.require(!is_float(n.type(x.id)), "the input must be integers")) return {};
  const std::optional<QuantizationInfo> quantization = twin_quantization(n, by, n.type(x.id));
  const bool is_activation = quantization && !n.is_constant(x.id);
  ValueId twin = is_activation ? n.twins().twin_of(x.id) : kNoValue;
  if (twin == kNoValue || n.quantization(twin) != quantization) {
    const ValueId first = n.next_value();
    const Operand centred = without_zero_point(n, x, by.zero_point, by.axis);
    const Operand scaled = n.combine(Formula::Multiply, {centred, spread(n, by.scale, x, by.axis)});
    const ValueId real = n.exact_since(first, n.arrange(scaled, x.order));
    if (!is_activation) {
      const ValueId result = n.convert(real, type);
      if (n.is_constant(result)) record_constant_twin(n, x, by, result);
      return {result, x.order};
    }
    twin = n.add(op::Quantize{}, {real}, TensorInfo(DataType::QASYMM8_SIGNED, *quantization));
  }
  const ValueId result = n.convert(twin, type);
  if (n.ok()) n.twins().record(result, twin);
  return {result, x.order};
}

// Unless it is told otherwise, ONNX Runtime divides in float, even by a scale of 16 bits.
DataType type_of_division(NodeImport& n) {
  const std::int32_t code = n.integer("precision", 0);
  const Result<DataType> type = code != 0 ? data_type(code) : DataType::F32;
  if (type.ok() && is_float(*type) && code != kDoubleCode) return *type;
  n.refuse_attribute("precision", code, "float, float16, bfloat16");
  return DataType::F32;
}

// As floats that no type's range has limited yet.
Operand rounded_steps(NodeImport& n, const Operand& x, const Scaling& by) {
  const DataType precision = type_of_division(n);
  const auto narrowed = [&](const Operand& y) {
    return Operand{n.convert(n.convert(y.id, precision), DataType::F32), y.order};
  };
  Operand steps = narrowed(n.combine(Formula::Divide, {narrowed(x), narrowed(spread(n, by.scale, x, by.axis))}));
  steps.id = n.apply(Formula::Round, {steps.id});
  return n.has_input(by.zero_point) ? n.combine(Formula::Add, {steps, spread(n, by.zero_point, x, by.axis)}) : steps;
}

Operand quantized(NodeImport& n, const Operand& x, const Scaling& by, DataType otherwise) {
  const DataType type = n.has_input(by.zero_point) ? n.type(n.operand(by.zero_point).id) : otherwise;
  if (!n.require(is_byte(type) || type == DataType::S16, "the result must be an integer of 4, 8 or 16 bits")) return {};
  const std::optional<QuantizationInfo> quantization = twin_quantization(n, by, type);
  if (quantization && is_float(n.type(x.id)) && !n.is_constant(x.id) && type_of_division(n) == DataType::F32) {
    return {n.twins().plain_integers(n, n.twins().quantize(n, x.id, *quantization), type), x.order};
  }
  const ValueId first = n.next_value();
  const Operand steps = rounded_steps(n, x, by);
  return {n.exact_since(first, n.convert(steps.id, type)), steps.order};
}

DataType output_type(NodeImport& n, DataType otherwise) {
  if (!n.flag("output_dtype")) return otherwise;
  const Result<DataType> type = data_type(n.integer("output_dtype", 0));
  return n.check(type.status()) ? *type : otherwise;
}

void quantize_linear(NodeImport& n) {
  const Scaling by{1, 2, n.integer("axis", 1)};
  const WidenedType* named = widened_type(n.integer("output_dtype", 0));
  const WidenedType* type = n.has_input(by.zero_point) ? n.operand(by.zero_point).widened : named;
  if (type == nullptr) return n.set_output(quantized(n, n.operand(0), by, output_type(n, DataType::U8)));
  const ValueId first = n.next_value();
  const Operand steps = rounded_steps(n, n.operand(0), by);
  const ValueId limited =
      n.add(Activation::clamp(static_cast<float>(type->least), static_cast<float>(type->most)), {steps.id});
  n.set_output({n.exact_since(first, n.convert(limited, type->held_as)), steps.order, type});
}

void dequantize_linear(NodeImport& n) {
  n.set_output(dequantized(n, n.operand(0), {1, 2, n.integer("axis", 1)}, output_type(n, n.type(n.operand(1).id))));
}

void dynamic_quantize_linear(NodeImport& n) {
  const Operand x = n.operand(0);
  const auto bound = [&](Formula extremum) {
    return n.apply(extremum, {n.reduce(extremum, x.id, natural_order(n.rank(x.id)), false), n.scalar(0, x.id)});
  };
  const ValueId first = n.next_value();
  const ValueId least = bound(Formula::Minimum);
  const ValueId range = n.minus(bound(Formula::Maximum), least);
  // The standard divides zeros by a scale of 0. ONNX Runtime gives them a scale of 1.
  const ValueId scale = n.apply(Formula::Select, {n.apply(Formula::Equal, {range, n.scalar(0, x.id)}),
                                                  n.scalar(1, x.id), n.over(range, n.scalar(255, x.id))});
  const ValueId zero_point = n.apply(Formula::Round, {n.over(n.apply(Formula::Abs, {least}), scale)});
  const ValueId steps = n.apply(Formula::Round, {n.over(x.id, scale)});
  n.set_output({n.convert(n.plus(steps, zero_point), DataType::U8), x.order});
  n.set_output(scale, 1);
  n.set_output(n.exact_since(first, n.convert(zero_point, DataType::U8)), 2);
}

// These two take their factors and then the zero points of those, and give the plain sums.

Operand integer_factor(NodeImport& n, std::size_t index, int axis) {
  const Operand x = n.operand(index);
  const bool has_same_type = !n.has_input(index + 2) || n.type(n.operand(index + 2).id) == n.type(x.id);
  n.require(is_byte(n.type(x.id)) && has_same_type, "a factor and its zero point must both be int8, or both uint8");
  return without_zero_point(n, x, index + 2, axis);
}

void integer_product(NodeImport& n, bool is_convolution) {
  const ValueId first = n.next_value();
  const Operand a = integer_factor(n, 0, is_convolution ? 1 : -2);
  const Operand b = integer_factor(n, 1, is_convolution ? 0 : -1);
  if (!n.require(a.order.rank() > 0 && b.order.rank() > 0, "a factor cannot be a scalar")) return;
  const std::int32_t depth =
      is_convolution ? product(n.file_shape(b), 1, b.order.rank()) : n.extent(a.id, a.position(a.order.rank() - 1));
  Operand result;
  const ValueId sums = decompositions::exact_sums(n, {a.id}, {b.id}, depth, [&](ValueId left, ValueId right) {
    result = is_convolution ? convolution(n, {left, a.order}, n.in_file_order({right, b.order}), kNoValue)
                            : matrix_product(n, {left, a.order}, {right, b.order});
    return result.id;
  });
  n.set_output({n.exact_since(first, n.convert(sums, DataType::S32)), result.order});
}

// In these operators each tensor is followed by its scale and zero point.

Operand real_input(NodeImport& n, std::size_t index, int axis = 1) {
  return dequantized(n, n.operand(index), {index + 1, index + 2, axis});
}

void set_quantized_output(NodeImport& n, const Operand& real, std::size_t scale) {
  n.set_output(quantized(n, real, {scale, scale + 1}, n.type(n.operand(0).id)));
}

// Its step is the product of those of the input and the weights.
ValueId real_bias(NodeImport& n, std::size_t index, float factor = 1) {
  if (!n.has_input(index)) return kNoValue;
  const auto real = [&](std::size_t i) { return n.real_input(i); };
  const ValueId bias = n.times(real(index), n.times(real(1), real(4)));
  return factor == 1 ? bias : n.times(bias, n.scalar(factor, bias));
}

void linear_convolution(NodeImport& n) {
  const Operand x = real_input(n, 0);
  const ValueId weights = n.in_file_order(real_input(n, 3, 0));
  set_quantized_output(n, convolution(n, x, weights, real_bias(n, 8)), 6);
}

void linear_matrix_product(NodeImport& n) {
  const Operand a = real_input(n, 0, -2);
  set_quantized_output(n, matrix_product(n, a, real_input(n, 3, -1)), 6);
}

void linear_general_product(NodeImport& n) {
  const Operand a = real_input(n, 0);
  const Operand b = real_input(n, 3, n.flag("transB") ? 0 : 1);
  const Operand result = general_product(n, a, b, real_bias(n, 6, n.real("alpha", 1)));
  n.has_input(7) ? set_quantized_output(n, result, 7) : n.set_output(result);
}

void linear_binary(NodeImport& n, Formula formula) {
  set_quantized_output(n, n.combine(formula, {real_input(n, 0), real_input(n, 3)}), 6);
}

void linear_activation(NodeImport& n, const Activation& activation) {
  const Operand x = real_input(n, 0);
  set_quantized_output(n, {n.add(activation, {x.id}), x.order}, 3);
}

void linear_average(NodeImport& n, bool is_global) {
  if (n.flag("channels_last")) return n.refuse_attribute("channels_last", 1, "0");
  const Operand x = real_input(n, 0);
  set_quantized_output(n, is_global ? global_average(n, x) : pooling(n, x, op::Pooling::Kind::Average), 3);
}

void linear_concatenation(NodeImport& n) {
  std::vector<Operand> parts;
  for (std::size_t i = 2; i < n.input_count(); i += 3) parts.push_back(real_input(n, i));
  n.set_output(quantized(n, concatenation(n, parts), {0, 1}, n.type(n.operand(2).id)));
}

void linear_selection(NodeImport& n) {
  const Operand chosen = n.combine(Formula::Select, {n.operand(0), real_input(n, 1), real_input(n, 4)});
  n.set_output(quantized(n, chosen, {7, 8}, n.type(n.operand(1).id)));
}

// An LSTM's eight inputs, with both weights transposed, and then a scale and a zero point for each of those.
void dynamic_lstm(NodeImport& n) {
  std::vector<Operand> inputs = n.inputs();
  inputs.resize(8);
  for (const std::size_t index : {1, 2}) {
    // They have one number for each direction, or for each of its outputs.
    const auto by_output = [&](std::size_t list) {
      const ValueId real = n.real_input(list);
      return n.rank(real) > 0 ? n.reshape(real, {n.dims(real)[0], n.dims(real).product(1, n.rank(real)), 1}) : real;
    };
    const ValueId levels = n.convert(n.arrange(n.operand(index), {0, 2, 1}), DataType::F32);
    inputs[index] = n.plain(n.times(n.minus(levels, by_output(7 + 2 * index)), by_output(6 + 2 * index)));
  }
  for (const Attribute& given : n.node().attributes) n.attribute(given.name.c_str());  // The inner node checks them.
  const std::vector<Operand> results = n.import_inner({"LSTM", {}, {}, n.node().attributes}, std::move(inputs));
  for (std::size_t i = 0; i < results.size(); ++i) n.set_output(results[i], i);
}

constexpr OperatorImport kQuantizedOperators[] = {
    {"QuantizeLinear", quantize_linear},
    {"DequantizeLinear", dequantize_linear},
    {"DynamicQuantizeLinear", dynamic_quantize_linear},
    {"ConvInteger", [](NodeImport& n) { integer_product(n, true); }},
    {"MatMulInteger", [](NodeImport& n) { integer_product(n, false); }},
    {"QLinearConv", linear_convolution},
    {"QLinearMatMul", linear_matrix_product},
    // What ONNX Runtime's quantiser writes for the layers that the standard has no such form of.
    {"com.microsoft.QuantizeLinear", quantize_linear},
    {"com.microsoft.DequantizeLinear", dequantize_linear},
    {"com.microsoft.DynamicQuantizeLSTM", dynamic_lstm},
    {"com.microsoft.QLinearWhere", linear_selection},
    {"com.microsoft.QGemm", linear_general_product},
    {"com.microsoft.QLinearAdd", [](NodeImport& n) { linear_binary(n, Formula::Add); }},
    {"com.microsoft.QLinearMul", [](NodeImport& n) { linear_binary(n, Formula::Multiply); }},
    {"com.microsoft.QLinearSigmoid", [](NodeImport& n) { linear_activation(n, Activation::logistic()); }},
    {"com.microsoft.QLinearLeakyRelu",
     [](NodeImport& n) { linear_activation(n, Activation::leaky_relu(n.real("alpha", 0.01F))); }},
    {"com.microsoft.QLinearAveragePool", [](NodeImport& n) { linear_average(n, false); }},
    {"com.microsoft.QLinearGlobalAveragePool", [](NodeImport& n) { linear_average(n, true); }},
    {"com.microsoft.QLinearConcat", linear_concatenation},
    {"com.microsoft.QLinearSoftmax",
     [](NodeImport& n) { set_quantized_output(n, softmax(n, real_input(n, 0), n.integer("opset", 13)), 3); }},
};

}  // namespace

Operand dynamic_convolution(NodeImport& n, const Operand& x, const IntegerMatrix& weights, ValueId bias) {
  const auto number = [&](const Operand& given) { return n.reshape(n.convert(given.id, DataType::F32), {}); };
  const ValueId levels = n.in_file_order(weights.levels);
  if (!n.require(is_byte(n.type(levels)), "the weights must be int8 or uint8")) return {};
  const ValueId scale = number(weights.scales);
  const ValueId zero_point = weights.zero_points.id != kNoValue ? number(weights.zero_points) : n.scalar(0, scale);
  const ValueId reals = n.times(n.minus(n.convert(levels, DataType::F32), zero_point), scale);
  const ValueId stored = signed_constant(n, levels);
  const std::vector<double> step = n.values(scale, "a scale"), zero = n.values(zero_point, "a zero point");
  if (!n.ok()) return {};
  const double centred = zero[0] - (n.type(levels) == DataType::U8 ? 128 : 0);
  if (n.is_constant(stored) && n.rank(levels) > 0 && centred >= INT8_MIN && centred <= INT8_MAX) {
    n.graph().values[reals].integers = std::make_shared<graph::IntegerWeights>(
        graph::IntegerWeights{n.graph().values[stored].contents, static_cast<std::int32_t>(centred),
                              std::vector(n.shape(levels)[0], step[0])});
  }
  return convolution(n, x, reals, bias);
}

OperatorTable quantized_operators() { return kQuantizedOperators; }

}  // namespace trefoil::onnx

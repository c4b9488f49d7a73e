// How each TFLite operator is said in Trefoil's.
#include <algorithm>
#include <numeric>

#include "formats/tflite/attention.h"
#include "formats/tflite/dynamic_range.h"
#include "formats/tflite/integers.h"
#include "formats/tflite/schema.h"
#include "formats/tflite/tensor_lists.h"
#include "formats/tflite/tflite.h"
#include "ops/checks.h"
#include "ops/scaled_integers.h"

namespace trefoil::tflite {
namespace {

bool flag(const NodeImport& node, schema::Byte field) { return node.options().get(field) != 0; }

Size2D size(const NodeImport& node, schema::Int height, schema::Int width) {
  return {node.options().get(height), node.options().get(width)};
}

Size2D stride(const NodeImport& node) { return size(node, schema::window::kStrideY, schema::window::kStrideX); }

template <class Op>
Status finish_weighted(NodeImport& node, const Op& op, int channel_axis, ValueId input, ValueId bias) {
  TREFOIL_LET(weights, node.weights(1, input, channel_axis));
  if (std::is_same_v<Op, op::Convolution> || std::is_same_v<Op, op::Deconvolution> ||
      (std::is_same_v<Op, op::FullyConnected> && has_many_rows(node))) {
    allow_rounding(node, weights);
  }
  return node.finish(op, {input, weights, bias});
}

// Sums of int16 are rounded as their bias's type says. An option can name that type where there is no bias.
Result<ValueId> bias_of(NodeImport& node, std::size_t index, ValueId input, schema::Byte declared_type) {
  const bool has_32_bit_sums =
      node.type(input) == DataType::QSYMM16 && node.options().get(declared_type) == type_code(DataType::S32);
  if (node.input(index) != kNoValue || !has_32_bit_sums) return node.weights(index, input, 0);
  Composition b(node);
  const ValueId zeros = b.broadcast(b.indices({0}), {b.shape(b.input(1))[0]});
  TREFOIL_TRY(b.status());
  return zeros;
}

// Kernels for images take no plain integers, so those pass through with a scale of 1.
template <class Op>
Status finish_image(NodeImport& node, const Op& op) {
  const TensorInfo scaled = with_unit_scale(node.type(node.input(0)));
  if (scaled.data_type() == DataType::Unknown) return node.finish(op, {node.input(0)});
  Composition b(node);
  return b.finish_all({b.stored_values(b.add(op, {relabelled(b, b.input(0), scaled)}), b.type(b.input(0)))});
}

Status convolution(NodeImport& node) {
  using namespace schema::conv;
  TREFOIL_LET(padding, node.padding());
  TREFOIL_LET(activation, node.activation(kActivation));
  TREFOIL_LET(bias, bias_of(node, 2, node.input(0), kBiasType));
  const op::Convolution op{stride(node), padding, size(node, kDilationY, kDilationX), activation};
  return finish_weighted(node, op, 0, node.input(0), bias);
}

Status depthwise(NodeImport& node) {
  using namespace schema::depthwise;
  TREFOIL_LET(padding, node.padding());
  TREFOIL_LET(activation, node.activation(kActivation));
  TREFOIL_LET(bias, node.weights(2, node.input(0), 0));
  const op::DepthwiseConvolution op{stride(node), padding, size(node, kDilationY, kDilationX), activation};
  return finish_weighted(node, op, 3, node.input(0), bias);
}

Status deconvolution(NodeImport& node) {
  TREFOIL_LET(padding, node.padding());
  TREFOIL_LET(activation, node.activation(schema::conv::kActivation));
  TREFOIL_LET(shape, node.dims(0, "the output shape"));
  if (shape.rank() != 4) return invalid("the output shape needs 4 extents", "got ", shape);
  const op::Deconvolution op{stride(node), padding, Size2D{shape[1], shape[2]}, activation};
  TREFOIL_LET(bias, bias_of(node, 3, node.input(2), schema::conv::kTransposedBiasType));
  return finish_weighted(node, op, 0, node.input(2), bias);
}

Status fully_connected(NodeImport& node) {
  using namespace schema::dense;
  if (flag(node, kIsShuffled)) return unsupported("shuffled weights are not supported");
  TREFOIL_LET(activation, node.activation(kActivation));
  const op::FullyConnected op{activation, flag(node, kKeepDims)};
  TREFOIL_LET(bias, bias_of(node, 2, node.input(0), kBiasType));
  if (node.tensor(node.input(1)).blocks != nullptr) return finish_with_block_weights(node, bias);
  Composition b(node);
  ValueId input = b.input(0);
  if (keeps_integer_weights(node)) {
    const SymbolicShape shape = b.dims(input);
    if (!op.keep_dims) input = b.reshape(input, {shape.product(0, shape.rank() - 1), shape.back()});
    TREFOIL_TRY(b.status());
    return finish_with_integer_weights(node, input, bias);
  }
  if (b.result().data_type() != DataType::QSYMM16) return finish_weighted(node, op, 0, input, bias);

  const TensorInfo weights = b.info(b.input(1));
  if (stored_as(weights.data_type()) == DataType::S8 && weights.quantization().zero_point() == 0) {
    // With its scale kept, widening an 8-bit input is exact.
    if (is_quantized(b.type(input))) {
      input = b.convert(input, TensorInfo(DataType::QSYMM16, b.quantization(input).scale()));
    }
    TREFOIL_TRY(b.status());
    return finish_weighted(node, op, 0, input, bias);
  }
  // The same layer in floats checks the shapes, and gives the result's.
  const TensorInfo real_input(b.shape(input), DataType::F32);
  const TensorInfo real_weights(weights.shape(), DataType::F32);
  const TensorInfo real_bias(b.shape(bias), DataType::F32);
  TensorInfo result;
  TREFOIL_TRY(ops::infer(op, {&real_input, &real_weights, bias != kNoValue ? &real_bias : nullptr}, result));
  const ValueId rows = int16_product(b, {false, true}, b.reshape(input, {-1, weights.shape()[1]}), b.input(1), bias);
  return b.finish_all({b.activated(b.reshape(rows, result.shape()), kActivation)});
}

Status matmul(NodeImport& node) {
  const op::MatMul op{flag(node, schema::matmul::kTransposeA), flag(node, schema::matmul::kTransposeB)};
  if (Composition b(node); b.type(b.input(0)) == DataType::QSYMM16 && b.type(b.input(1)) == DataType::QSYMM16) {
    return b.finish_all({int16_product(b, op, b.input(0), b.input(1), kNoValue)});
  }
  const auto is_int8 = [&](std::size_t index) { return stored_as(node.type(node.input(index))) == DataType::S8; };
  if (Composition b(node); is_int8(0) && is_int8(1) && b.result().data_type() == DataType::S32) {
    return b.finish_all({int32_product(b, op)});
  }
  const int columns = node.dims(node.input(1)).rank() - (op.transpose_b ? 2 : 1);
  TREFOIL_LET(b, node.weights(1, node.input(0), columns));
  return node.finish(op, {node.input(0), b});
}

template <op::Pooling::Kind kKind>
Status pool(NodeImport& node) {
  using namespace schema::pool;
  TREFOIL_LET(padding, node.padding());
  TREFOIL_LET(activation, node.activation(kActivation));
  return finish_image(node, op::Pooling{kKind, size(node, kHeight, kWidth), stride(node), padding, activation});
}

template <class Op, Formula kFormula>
Status arithmetic(NodeImport& node) {
  if (is_plain(node.type(node.input(0)))) return arithmetic_by_formula(node, kFormula);
  TREFOIL_LET(activation, node.activation(schema::kArithmeticActivation));
  if (kFormula == Formula::Multiply || !node.options().exists() || !flag(node, schema::kSumOnlyShifts)) {
    return node.finish(Op{activation}, {node.input(0), node.input(1)});
  }
  Composition b(node);
  const std::vector<ValueId> summands{summand_at_output_scale(b, 0), summand_at_output_scale(b, 1)};
  TREFOIL_TRY(b.status());
  return node.finish(Op{activation}, summands);
}

Status prelu(NodeImport& node) { return node.finish(op::PRelu{}, {node.input(0), node.input(1)}); }

// A product with -1, which unlike a difference from 0 gives a zero the right sign.
Status negate(NodeImport& node) {
  const DataType type = node.type(node.input(0));
  const TensorInfo input(node.dims(node.input(0)).example(), type, node.elements(node.input(0)).quantization());
  if (is_plain(type) && type != DataType::Bool) return negate_integers(node);
  TREFOIL_TRY(ops::check_numeric("input", &input));
  const QuantizationInfo result = node.elements(node.output()).quantization();
  if (is_quantized(type) && !have_one_scale(input, node.elements(node.output()))) {
    return unsupported("a quantised negation must keep the scale", "input has ", input.quantization(), " and output ",
                       result);
  }
  TREFOIL_LET(real, node.scalar(-1));
  const TensorInfo whole_numbers(type, {1, type == DataType::QASYMM8 ? 1 : 0});
  TREFOIL_LET(factor, is_float(type) ? node.step(op::Cast{type}, {real}, TensorInfo(type))
                                     : node.step(op::Quantize{}, {real}, whole_numbers));
  return node.finish(op::Multiply{}, {node.input(0), factor});
}

template <class Op>
Status unary(NodeImport& node, const Op& op) {
  return node.finish(op, {node.input(0)});
}

Status dequantize(NodeImport& node) {
  const DataType type = node.type(node.input(0));
  if (is_narrow_float(type)) return unary(node, op::Cast{DataType::F32});
  if (type != DataType::QSYMM8_PER_CHANNEL) return unary(node, op::Dequantize{});
  TREFOIL_LET(values, node.dequantized(node.input(0)));
  return node.finish_with_reshape(values, node.dims(values));
}

Status quantize(NodeImport& node) {
  const DataType to = node.type(node.output());
  const bool is_plain = node.type(node.input(0)) == DataType::S16 || to == DataType::S16 || to == DataType::S32;
  return is_plain ? unary(node, ops::Requantize{}) : unary(node, op::Quantize{});
}

Status softmax(NodeImport& node) {
  const op::Softmax op{node.options().get(schema::kSoftmaxBeta)};
  if (node.type(node.output()) != DataType::S16) return unary(node, op);
  const TensorInfo input = node.elements(node.input(0));
  if (!is_quantized(input.data_type()))
    return invalid("wrong data type", "input is ", node.info(node.input(0)), ", but output is int16");
  // With its scale kept, widening the input is exact.
  TREFOIL_LET(wide,
              node.step(op::Quantize{}, {node.input(0)}, TensorInfo(DataType::QSYMM16, input.quantization().scale())));
  return node.finish(ops::WideSoftmax{op}, {wide});
}

Status mean(NodeImport& node) {
  if (is_plain(node.type(node.input(0)))) return compose(node, integer_mean);
  TREFOIL_LET(axes, node.dims(1, "the axes"));
  return unary(node, op::ReduceMean{axes, flag(node, schema::kReducerKeepDims)});
}

Status resize(NodeImport& node, op::Scale::Interpolation interpolation, schema::Byte corners, schema::Byte half) {
  using Sampling = op::Scale::Sampling;
  TREFOIL_LET(target, node.dims(1, "the size"));
  if (target.rank() != 2) return invalid("the size needs a height and a width", "got ", target);
  if (flag(node, corners) && flag(node, half)) return unsupported("align_corners and half_pixel_centers are both set");
  const Sampling sampling = flag(node, corners) ? Sampling::AlignCorners
                            : flag(node, half)  ? Sampling::HalfPixel
                                                : Sampling::TopLeft;
  return finish_image(node, op::Scale{{target[0], target[1]}, interpolation, sampling});
}

Status bilinear(NodeImport& node) {
  return resize(node, op::Scale::Interpolation::Bilinear, schema::bilinear::kAlignCorners,
                schema::bilinear::kHalfPixel);
}

Status nearest(NodeImport& node) {
  return resize(node, op::Scale::Interpolation::Nearest, schema::nearest::kAlignCorners, schema::nearest::kHalfPixel);
}

Status concatenation(NodeImport& node) {
  if (node.stored().sets_list_item) return set_list_item(node);
  const op::Concatenate op{node.options().get(schema::concatenation::kAxis)};
  TREFOIL_LET(parts, rescale_uint8_parts(node));
  if (!flag(node, schema::concatenation::kActivation)) return node.finish(op, parts);
  Composition b(node);
  return b.finish_all({b.activated(b.add(op, parts, b.result()), schema::concatenation::kActivation)});
}

Status pack(NodeImport& node) {
  const int axis = node.options().get(schema::kPackAxis);
  std::vector<ValueId> layers;
  for (const ValueId input : node.inputs()) {
    if (input == graph::kNoValue) return invalid("an input is missing");
    TREFOIL_LET(layer, node.step(op::ExpandDims{axis}, {input}, node.elements(input)));
    layers.push_back(layer);
  }
  return node.finish(op::Concatenate{axis}, layers);
}

Status reshape(NodeImport& node) {
  TREFOIL_LET(shape, new_shape(node));
  return node.finish_with_reshape(node.input(0), shape);
}

Status squeeze(NodeImport& node) {
  TREFOIL_LET(shape, squeezed_shape(node, node.dims(node.input(0))));
  return node.finish_with_reshape(node.input(0), shape);
}

Status expand_dims(NodeImport& node) {
  TREFOIL_LET(axis, node.dims(1, "the axis"));
  if (axis.rank() != 1) return invalid("one axis is needed", "got ", axis);
  return unary(node, op::ExpandDims{axis[0]});
}

Status transpose(NodeImport& node) {
  TREFOIL_LET(order, node.dims(1, "the order"));
  return unary(node, op::Permute{order});
}

// op::Pad holds its value as a double, so one of 64 bits or one that is computed is joined on instead.
ValueId pad(Composition& b) {
  const ValueId input = b.input(0);
  const ValueId value = b.input(2) != kNoValue ? b.reshape(b.input(2), {}) : kNoValue;
  if (value == kNoValue || (b.is_constant(value) && b.type(value) != DataType::S64)) {
    const auto [before, after] = b.open_margins(1, "the padding");
    op::Pad op{before.example(), after.example()};
    if (value != kNoValue) {
      for (const double only : b.values(value, "the padding value")) op.value = only;
    }
    return before.is_fixed() && after.is_fixed() ? b.add(op, {input}) : b.pad(input, before, after, op.value);
  }
  const op::Pad op = b.margins(1, "the padding");
  const TensorInfo unpadded = b.info(input);
  TensorInfo padded;
  if (!b.check(ops::infer(op, {&unpadded}, padded))) return kNoValue;
  return decompositions::pad_with(b, input, op.before, op.after, value, b.result());
}

graph::Node slice_node(ValueId input, const SymbolicShape& begin, const SymbolicShape& end, const Dims& steps = {}) {
  graph::Node node{graph::Operation(op::StridedSlice{begin.example(), end.example(), steps}), {input}, {}, begin};
  node.sizes.insert(node.sizes.end(), end.begin(), end.end());
  return node;
}

// For a part that is known to lie within the input. Where its place is open, a reshape tells the nodes after it what a
// slice's own rule cannot: that its extents are these, wherever it starts.
Status finish_part(NodeImport& node, ValueId input, const SymbolicShape& begin, const SymbolicShape& extents,
                   ValueId output) {
  const SymbolicShape whole = node.dims(input);
  SymbolicShape end;
  for (int axis = 0; axis < begin.rank(); ++axis) {
    const Dim last = begin[axis] + extents[axis];
    end.push_back(last == whole[axis] && !last.is_fixed() ? INT32_MAX : last);
  }
  graph::Node last = slice_node(input, begin, end);
  if (!begin.is_fixed() || !extents.is_fixed() || !whole.is_fixed()) {
    TREFOIL_LET(part, node.add_step(last, node.elements(input)));
    last = {graph::Operation(op::Reshape{extents.example()}), {part}, {}, extents};
  }
  last.outputs = {output};
  return node.add_last(last);
}

bool is_negative(NodeImport& node, Dim number) { return node.graph().assume(less(number, 0)); }

// Whether a length is the -1 that stands for the rest of an axis.
bool is_rest(NodeImport& node, Dim length) { return is_negative(node, length) && node.graph().expect(length) == -1; }

Status slice(NodeImport& node) {
  TREFOIL_LET(begin, node.sizes(1, "the begin", /*guess=*/0));
  TREFOIL_LET(lengths, node.sizes(2, "the size", /*guess=*/1));
  const SymbolicShape input = node.dims(node.input(0));
  bool fits = begin.rank() == input.rank() && lengths.rank() == input.rank();
  SymbolicShape extents;
  for (int axis = 0; fits && axis < input.rank(); ++axis) {
    const Dim room = input[axis] - begin[axis];
    const Dim extent = extents.emplace_back(is_rest(node, lengths[axis]) ? room : lengths[axis]);
    fits = !is_negative(node, begin[axis]) && !is_negative(node, extent) && !is_negative(node, room - extent);
  }
  if (fits) return finish_part(node, node.input(0), begin, extents, node.output());
  return invalid("the slice leaves the tensor", "begin ", begin.example(), " and size ", lengths.example(), " for ",
                 input.example());
}

// With no lengths the parts are equal. One length may be -1, for what the others leave.
Status split_into(NodeImport& node, ValueId input, std::size_t axis_input, std::vector<Dim> lengths) {
  TREFOIL_LET(axes, node.dims(axis_input, "the axis"));
  if (axes.rank() != 1) return invalid("one axis is needed", "got ", axes);
  SymbolicShape shape = node.dims(input);
  TREFOIL_TRY(ops::check_axis(axes[0], shape.rank()));
  const int axis = ops::wrap_axis(axes[0], shape.rank());
  const std::size_t parts = node.stored().outputs.size();
  if (parts == 0) return invalid("an output is needed");
  if (lengths.empty()) lengths.assign(parts, shape[axis] / static_cast<std::int64_t>(parts));
  const auto total = [&] { return std::accumulate(lengths.begin(), lengths.end(), Dim(0)); };
  const auto rest = std::find_if(lengths.begin(), lengths.end(), [&](Dim length) { return is_rest(node, length); });
  if (rest != lengths.end()) *rest = shape[axis] - (total() - *rest);
  if (lengths.size() != parts || !node.graph().assume(equal(total(), shape[axis])) ||
      std::any_of(lengths.begin(), lengths.end(), [&](Dim length) { return is_negative(node, length); })) {
    return invalid("the parts do not make up the axis", parts, " outputs along axis ", axis, " of ", shape.example());
  }
  SymbolicShape begin(shape.size(), Dim(0));
  for (std::size_t i = 0; i < parts; ++i) {
    shape[axis] = lengths[i];
    TREFOIL_TRY(finish_part(node, input, begin, shape, node.stored().outputs[i]));
    begin[axis] = begin[axis] + lengths[i];
  }
  return {};
}

Status split(NodeImport& node) { return split_into(node, node.input(1), 0, {}); }

Status split_unevenly(NodeImport& node) {
  TREFOIL_LET(lengths, node.numbers(1, "the lengths", /*guess=*/1));
  if (lengths.empty()) return invalid("the lengths are missing");
  return split_into(node, node.input(0), 2, lengths);
}

// Each entry is one index of a NumPy subscript: a range, a single position, a new axis or an ellipsis.
Status strided_slice(NodeImport& node) {
  using namespace schema::strided_slice;
  TREFOIL_LET(begin, node.sizes(1, "the begin", /*guess=*/0));
  TREFOIL_LET(end, node.sizes(2, "the end", kGuessedLength));
  TREFOIL_LET(steps, node.dims(3, "the strides"));
  if (end.rank() != begin.rank() || steps.rank() != begin.rank()) {
    return invalid("begin, end and strides differ in length", begin.example(), ", ", end.example(), " and ", steps);
  }
  const SymbolicShape input = node.dims(node.input(0));
  const auto is = [&](schema::Index mask, int entry) { return (node.options().get(mask) >> entry & 1) != 0; };
  int unnamed_axes = input.rank();
  for (int entry = 0; entry < begin.rank(); ++entry) {
    unnamed_axes -= is(kEllipsis, entry) || is(kNewAxis, entry) ? 0 : 1;
  }

  SymbolicShape firsts;
  SymbolicShape lasts;
  Dims strides;
  const auto add_range = [&](Dim first, Dim last, std::int32_t step) {
    firsts.push_back(first);
    lasts.push_back(last);
    strides.push_back(step);
  };
  // A length counts from where the next range really starts: on the axis, or just off the end that it runs towards.
  const auto end_after = [&](Dim first, Dim length, bool forwards) {
    const Dim extent = firsts.rank() < input.rank() ? input[firsts.rank()] : 0;
    const Dim least = forwards ? 0 : -1;
    const Dim last = minimum(maximum(select(less(first, 0), first + extent, first), least), extent + least) + length;
    return select(less(last, 0), INT32_MIN, last);  // A small negative end would count from the other side.
  };
  std::vector<int> result_axes;  // -1 for a new one
  const auto add_unnamed = [&] {
    for (; unnamed_axes > 0; --unnamed_axes) {
      result_axes.push_back(firsts.rank());
      add_range(0, INT32_MAX, 1);
    }
  };
  for (int entry = 0; entry < begin.rank(); ++entry) {
    const bool forwards = steps[entry] > 0;
    const Dim first = is(kOpenBegin, entry) ? (forwards ? 0 : -1) : begin[entry];
    if (is(kEllipsis, entry)) {
      add_unnamed();
    } else if (is(kNewAxis, entry)) {
      result_axes.push_back(-1);
    } else if (is(kDropAxis, entry)) {
      add_range(first, select(equal(first, -1), INT32_MAX, first + 1), 1);
    } else {
      result_axes.push_back(firsts.rank());
      const Dim last = flag(node, kEndIsLength) ? end_after(first, end[entry], forwards) : end[entry];
      add_range(first, is(kOpenEnd, entry) ? (forwards ? INT32_MAX : INT32_MIN) : last, steps[entry]);
    }
  }
  add_unnamed();

  TREFOIL_LET(sliced, node.add_step(slice_node(node.input(0), firsts, lasts, strides), node.elements(node.input(0))));
  const SymbolicShape extents = node.dims(sliced);
  SymbolicShape shape;
  for (const int axis : result_axes) shape.push_back(axis < 0 ? 1 : extents[axis]);
  return node.finish_with_reshape(sliced, shape);
}

constexpr Builtin kBuiltins[] = {
    {"ADD", arithmetic<op::Add, Formula::Add>, 2, 11},
    {"AVERAGE_POOL_2D", pool<op::Pooling::Kind::Average>, 1, 5},
    {"BATCH_MATMUL", matmul, 2, 101},
    {"CONCATENATION", concatenation, 1, 10},
    {"CONV_2D", convolution, 2, 1},
    {"DEPTHWISE_CONV_2D", depthwise, 2, 2},
    {"DEQUANTIZE", dequantize, 1},
    {"EXPAND_DIMS", expand_dims, 2},
    {"FULLY_CONNECTED", fully_connected, 2, 8},
    {"HARD_SWISH", [](NodeImport& node) { return unary(node, Activation::hard_swish()); }, 1},
    {"LEAKY_RELU",
     [](NodeImport& node) { return unary(node, Activation::leaky_relu(node.options().get(schema::kLeakySlope))); }, 1,
     75},
    {"LOGISTIC", [](NodeImport& node) { return unary(node, Activation::logistic()); }, 1},
    {"MAX_POOL_2D", pool<op::Pooling::Kind::Max>, 1, 5},
    {"MEAN", mean, 2, 27},
    {"MUL", arithmetic<op::Multiply, Formula::Multiply>, 2, 21},
    {"NEG", negate, 1},
    {"PACK", pack, 1, 59},
    {"PAD", composed<pad>, 2},
    {"PADV2", composed<pad>, 2},
    {"PRELU", prelu, 2},
    {"QUANTIZE", quantize, 1},
    {"RELU", [](NodeImport& node) { return unary(node, Activation::relu()); }, 1},
    {"RELU6", [](NodeImport& node) { return unary(node, Activation::relu6()); }, 1},
    {"RELU_0_TO_1", [](NodeImport& node) { return unary(node, Activation::clamp(0, 1)); }, 1},
    {"RELU_N1_TO_1", [](NodeImport& node) { return unary(node, Activation::clamp(-1, 1)); }, 1},
    {"RESHAPE", reshape, 1, 17},
    {"RESIZE_BILINEAR", bilinear, 2, 15},
    {"RESIZE_NEAREST_NEIGHBOR", nearest, 2, 74},
    {"SHAPE", [](NodeImport& node) { return node.finish_with_shape(node.dims(node.input(0))); }, 1},
    {"SLICE", slice, 3},
    {"SOFTMAX", softmax, 1, 9},
    {"SPLIT", split, 2, 0, Builtin::kAnyNumber},
    {"SPLIT_V", split_unevenly, 3, 0, Builtin::kAnyNumber},
    {"SQUEEZE", squeeze, 1, 30},
    {"STRIDED_SLICE", strided_slice, 4, 32},
    {"SUB", arithmetic<op::Subtract, Formula::Subtract>, 2, 28},
    {"TANH", [](NodeImport& node) { return unary(node, Activation::tanh()); }, 1},
    {"TRANSPOSE", transpose, 2},
    {"TRANSPOSE_CONV", deconvolution, 3, 49},
};

constexpr Builtin kWellKnownCustom[] = {
    {"Convolution2DTransposeBias", transposed_convolution_with_bias, 3},
    {"TFLite_Detection_PostProcess", detect_objects, 3, 0, 4},
    {kAttentionName, attend, 3},
    {kTransposedAttentionName, attend, 3},
};

const Builtin* find_in(std::initializer_list<Span<const Builtin>> lists, const std::string& name) {
  for (const Span<const Builtin>& list : lists) {
    for (const Builtin& builtin : list) {
      if (name == builtin.name) return &builtin;
    }
  }
  return nullptr;
}

}  // namespace

Result<SymbolicShape> squeezed_shape(NodeImport& node, const SymbolicShape& input) {
  const auto is_one = [&](int axis) { return node.graph().assume(equal(input[axis], 1)); };
  const std::vector<std::int32_t> axes = node.options().numbers<std::int32_t>(schema::kSqueezeAxes);
  unsigned dropped = 0;
  for (const int axis : axes) {
    TREFOIL_TRY(ops::check_axis(axis, input.rank()));
    const int index = ops::wrap_axis(axis, input.rank());
    if (!is_one(index)) return invalid("only an axis of 1 can be squeezed", "got axis ", axis, " of ", input.example());
    dropped |= 1U << index;
  }
  SymbolicShape shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (axes.empty() ? !is_one(axis) : (dropped >> axis & 1) == 0) shape.push_back(input[axis]);
  }
  return shape;
}

Result<SymbolicShape> new_shape(NodeImport& reshape) {
  if (reshape.input(1) != graph::kNoValue && reshape.dims(reshape.input(1)).rank() == 1) {
    TREFOIL_LET(sizes, reshape.sizes(1, "the new shape", /*guess=*/1));
    for (Dim& size : sizes) size = is_rest(reshape, size) ? -1 : size;
    return sizes;
  }
  const std::vector<std::int32_t> extents = reshape.options().numbers<std::int32_t>(schema::kReshapeShape);
  // Old converters write a scalar's shape as [0].
  const bool is_scalar = extents.size() == 1 && extents[0] == 0 && reshape.info(reshape.input(0)).element_count() == 1;
  return is_scalar ? SymbolicShape() : SymbolicShape(extents.begin(), extents.end());
}

bool has_state(const FileNode& node) {
  return node.code != schema::kCustomOperator && find_in({stateful_builtins()}, operator_name(node)) != nullptr;
}

bool can_be_deferred(const FileNode& node) {
  return find_in({call_builtins(), random_builtins(), selection_builtins(), stateful_builtins()},
                 operator_name(node)) == nullptr;
}

const Builtin* find_builtin(const FileNode& node) {
  const std::string name = operator_name(node);
  if (node.code == schema::kCustomOperator || node.code == schema::kComposite) {
    return find_in({{kWellKnownCustom, std::size(kWellKnownCustom)}}, name);
  }
  return find_in({{kBuiltins, std::size(kBuiltins)},
                  math_builtins(),
                  movement_builtins(),
                  window_builtins(),
                  stateful_builtins(),
                  call_builtins(),
                  random_builtins(),
                  selection_builtins(),
                  complex_builtins()},
                 name);
}

const Builtin* find_complex_builtin(const FileNode& node) { return find_in({complex_builtins()}, operator_name(node)); }

std::vector<std::string> operator_names() {
  constexpr int kPastAllCodes = 256;
  std::vector<std::string> names;
  for (const Builtin& custom : kWellKnownCustom) names.emplace_back(custom.name);
  for (FileNode node; node.code < kPastAllCodes; ++node.code) {
    if (const Builtin* builtin = find_builtin(node)) names.emplace_back(builtin->name);
  }
  return names;
}

}  // namespace trefoil::tflite

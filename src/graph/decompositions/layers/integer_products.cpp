// Products of 8-bit matrices, and the output stage that requantises their sums.
#include "graph/decompositions/decomposed_operator.h"
#include "ops/checks.h"
#include "ops/scaled_integers.h"

namespace trefoil::decompositions {
namespace {

bool is_asymmetric_byte(DataType type) { return type == DataType::QASYMM8 || type == DataType::QASYMM8_SIGNED; }

// The same real values in the other signedness, where each stored value is 128 more or less.
TensorInfo as_byte_type(const TensorInfo& info, DataType type) {
  const std::int32_t offset = info.data_type() == type ? 0 : type == DataType::QASYMM8 ? 128 : -128;
  return TensorInfo(type, {info.quantization().scale(), info.quantization().zero_point() + offset});
}

ValueId output_stage(Builder& b, const op::GEMMLowpOutputStage& op, ValueId sums, const TensorInfo& output) {
  const ValueId scaled = b.add(op::Reshape{b.shape(sums)}, {sums}, TensorInfo(DataType::S32, op.scale));
  return activated(b, op.activation, b.add(ops::Requantize{}, {scaled}, output));
}

ValueId with_bias(Builder& b, ValueId product, ValueId bias) {
  if (bias == kNoValue) return product;
  const Shape expected{ops::last_extent(b.shape(product))};
  b.check(ops::check_type("bias", b.info(bias), b.type(product)));
  if (b.shape(bias) == expected) return b.plus(product, bias);
  return b.fail(invalid("wrong shape", "bias is ", b.shape(bias), "; expected ", expected));
}

// The integer kernels pack a single b, so a stack of them is multiplied exactly in floats.
ValueId batched_sums(Builder& b, ValueId left, ValueId right) {
  if (b.type(right) == DataType::QSYMM8_PER_CHANNEL) b.check(ops::check_rank("a per-channel b", b.info(right), 2));
  if (!b.ok()) return kNoValue;
  const auto multiply = [&](ValueId x, ValueId y) { return b.add(op::MatMul{}, {x, y}); };
  const std::int32_t depth = ops::last_extent(b.shape(left));
  return b.convert(exact_sums(b, levels_of(b, left), levels_of(b, right), depth, multiply), DataType::S32);
}

ValueId dequantized_sums(Builder& b, ValueId sums, float a_scale, const QuantizationInfo& of_b) {
  std::vector<double> scales(of_b.channel_scales().begin(), of_b.channel_scales().end());
  if (scales.empty()) scales = {of_b.scale()};
  for (double& scale : scales) scale *= a_scale;
  const TensorInfo row({static_cast<std::int32_t>(scales.size())}, DataType::F32);
  return b.times(b.convert(sums, DataType::F32), b.constant(row, scales));
}

Status check_lowp_types(const TensorInfo& a, const TensorInfo& b, const TensorInfo& output) {
  if (!is_asymmetric_byte(a.data_type())) {
    return unsupported("unsupported data type", "a is ", a, "; accepted: QASYMM8, QASYMM8_SIGNED");
  }
  if (!is_asymmetric_byte(b.data_type()) && b.data_type() != DataType::QSYMM8_PER_CHANNEL) {
    return unsupported("unsupported data type", "b is ", b, "; accepted: QASYMM8, QASYMM8_SIGNED, QSYMM8_PER_CHANNEL");
  }
  const DataType type = output.data_type();
  if (type == DataType::Unknown || type == DataType::S32 || type == DataType::F32) return {};
  if (!is_asymmetric_byte(type)) {
    return invalid("wrong data type", "output is ", type, "; accepted: S32, F32, QASYMM8, QASYMM8_SIGNED");
  }
  TensorInfo elements(type, output.quantization());
  return ops::settle_output(elements, {}, type);
}

ValueId expand(Builder& b, const op::GEMMLowp& op, const Call& in) {
  const TensorInfo& output = in.outputs[0];
  b.check(check_lowp_types(b.info(in[0]), b.info(in[1]), output));
  if (!b.check(ops::check_clamp(op.activation))) return kNoValue;
  const bool requantizes = is_quantized(output.data_type());
  const bool dequantizes = output.data_type() == DataType::F32;
  const ValueId integer_bias = dequantizes ? kNoValue : in[2];
  const float a_scale = b.quantization(in[0]).scale();

  ValueId sums = kNoValue;
  if (b.rank(in[1]) > 2) {
    sums = with_bias(b, batched_sums(b, in[0], in[1]), integer_bias);
    if (requantizes) return output_stage(b, {a_scale * b.quantization(in[1]).scale(), op.activation}, sums, output);
  } else {
    // The kernels take a and the output in the signedness of b.
    const DataType type = b.type(in[1]) == DataType::QASYMM8 ? DataType::QASYMM8 : DataType::QASYMM8_SIGNED;
    const std::vector<ValueId> operands{b.convert(in[0], as_byte_type(b.elements(in[0]), type)), in[1], integer_bias};
    if (requantizes) {
      return b.convert(b.add(ops::IntegerProduct{op.activation}, operands, as_byte_type(output, type)), output);
    }
    sums = b.add(ops::IntegerProduct{}, operands, TensorInfo(DataType::S32));
  }
  if (!dequantizes) return refuse_activation(b, op.activation, sums);
  return activated(b, op.activation, with_bias(b, dequantized_sums(b, sums, a_scale, b.quantization(in[1])), in[2]));
}

ValueId expand(Builder& b, const op::GEMMLowpCore& /*op*/, const Call& in) {
  return expand(b, op::GEMMLowp{}, {{in[0], in[1], kNoValue}, in.outputs});
}

ValueId expand(Builder& b, const op::GEMMLowpOutputStage& op, const Call& in) {
  b.check(ops::check_type("the sums", b.info(in[0]), DataType::S32));
  b.check(ops::check_clamp(op.activation));
  if (!is_quantized(in.outputs[0].data_type())) {
    return b.fail(invalid("the output needs a quantised type and its scale", "got ", in.outputs[0]));
  }
  const ValueId sums = in[1] != kNoValue ? b.reshape(b.plus(in[0], in[1]), b.shape(in[0])) : in[0];
  return output_stage(b, op, sums, in.outputs[0]);
}

}  // namespace
}  // namespace trefoil::decompositions

namespace trefoil {
TREFOIL_DECOMPOSED(GEMMLowp, 2)
TREFOIL_DECOMPOSED(GEMMLowpCore, 2)
TREFOIL_DECOMPOSED(GEMMLowpOutputStage, 1)
}  // namespace trefoil

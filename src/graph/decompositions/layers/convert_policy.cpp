// Arithmetic and conversion with a ConvertPolicy. Plain integers are widened until the result is exact, and the policy
// says how that is narrowed again.
#include <cmath>

#include "graph/decompositions/decomposed_operator.h"
#include "ops/checks.h"

namespace trefoil::decompositions {
namespace {

bool is_short_integer(DataType type) { return type == DataType::U8 || type == DataType::S8 || type == DataType::S16; }

// The stored values of `id` in the type of `to`.
ValueId converted(Builder& b, ValueId id, const TensorInfo& to, ConvertPolicy policy) {
  if (policy > ConvertPolicy::SATURATE) return b.fail(invalid("unknown ConvertPolicy"));
  const DataType from = stored_as(b.type(id));
  const DataType type = stored_as(to.data_type());
  const bool may_overflow =
      !is_float(from) && !is_float(type) && type != DataType::S64 && to.data_type() != DataType::Bool;
  if (policy == ConvertPolicy::SATURATE && may_overflow) {
    const IntegerRange has = stored_range(from);
    const IntegerRange fits = stored_range(type);
    const auto bound = [&](Formula formula, std::int32_t limit) {
      // S32 has vector kernels for these formulas, which S16 lacks.
      id = b.convert(is_quantized(b.type(id)) ? b.stored_values(id, DataType::S32) : id,
                     from == DataType::S64 ? from : DataType::S32);
      id = b.apply(formula, {id, b.scalar(limit, id)});
    };
    if (from == DataType::S64 || has.min < fits.min) bound(Formula::Maximum, fits.min);
    if (from == DataType::S64 || has.max > fits.max) bound(Formula::Minimum, fits.max);
  }
  if (!is_quantized(b.type(id)) && !is_quantized(to.data_type())) return b.convert(id, to.data_type());
  return b.add(ops::Evaluate{Formula::Convert}, {id}, to);
}

// The formula of two plain integers, in a type that holds it exactly unless it is going to wrap in 32 bits anyway.
ValueId widened_result(Builder& b, Formula formula, const Call& in, bool needs_high_bits) {
  const DataType types[] = {b.type(in[0]), b.type(in[1]), in.outputs[0].data_type()};
  for (const DataType type : types) {
    if (is_short_integer(type) || type == DataType::S32 || type == DataType::Unknown) continue;
    return b.fail(unsupported("unsupported data type", "a is ", types[0], ", b is ", types[1], " and output is ",
                              types[2], "; accepted for plain integers: U8, S8, S16, S32"));
  }
  const bool fits = !needs_high_bits || (is_short_integer(types[0]) && is_short_integer(types[1]));
  const DataType wide = fits ? DataType::S32 : DataType::S64;
  return b.apply(formula, {b.convert(in[0], wide), b.convert(in[1], wide)});
}

ValueId narrowed_result(Builder& b, ValueId wide, const Call& in, ConvertPolicy policy, const Activation& activation) {
  const DataType given = in.outputs[0].data_type();
  const TensorInfo to(given != DataType::Unknown ? given : b.type(in[0]));
  return refuse_activation(b, activation, converted(b, wide, to, policy));
}

template <class Plain, class Op>
ValueId sum_with_policy(Builder& b, Formula formula, const Op& op, const Call& in) {
  if (!is_plain(b.type(in[0]))) return b.add(Plain{op.activation}, in.inputs, computed_like(b, in[0], in));
  const ValueId wide = widened_result(b, formula, in, op.policy == ConvertPolicy::SATURATE);
  return narrowed_result(b, wide, in, op.policy, op.activation);
}

ValueId expand(Builder& b, const op::ArithmeticAddition& op, const Call& in) {
  return sum_with_policy<op::Add>(b, Formula::Add, op, in);
}

ValueId expand(Builder& b, const op::ArithmeticSubtraction& op, const Call& in) {
  return sum_with_policy<op::Subtract>(b, Formula::Subtract, op, in);
}

ValueId scaled_integers(Builder& b, const op::PixelWiseMultiplication& op, ValueId product, bool is_of_bytes) {
  if (op.scale == 1) return product;
  int exponent = 0;
  const bool is_shift = std::frexp(op.scale, &exponent) == 0.5F && op.scale < 1 && op.scale >= 0x1p-15F;
  const bool is_by_255 = std::fabs(op.scale * 255 - 1) < 1e-4F;
  // 255 is odd, so there are no ties for the two ways of rounding to nearest to differ on.
  if (!(op.rounding == RoundingPolicy::TO_ZERO ? is_shift : is_by_255)) {
    return b.fail(
        unsupported("unsupported scale or rounding for plain integers", "scale is ", op.scale,
                    "; accepted: 1/255 rounded to nearest, or a power of two from 1 to 2^-15 rounded TO_ZERO"));
  }
  if (is_of_bytes) {
    // Integer division has no vector kernel. These products are small enough for floats to give the same result.
    ValueId real = b.convert(product, DataType::F32);
    real = b.times(real, b.scalar(is_shift ? op.scale : 1.0 / 255, real));
    return b.convert(is_shift ? real : b.plus(real, b.scalar(0.5, real)), DataType::S32);
  }
  if (is_shift) return b.over(product, b.scalar(1 / op.scale, product));
  return b.apply(Formula::FloorDivide, {b.plus(product, b.scalar(127, product)), b.scalar(255, product)});
}

ValueId expand(Builder& b, const op::PixelWiseMultiplication& op, const Call& in) {
  if (!(op.scale > 0) || !std::isfinite(op.scale)) {
    return b.fail(invalid("the scale must be positive and finite", "got ", op.scale));
  }
  if (is_plain(b.type(in[0]))) {
    const bool needs_high_bits = op.policy == ConvertPolicy::SATURATE || op.scale != 1;
    const ValueId product = widened_result(b, Formula::Multiply, in, needs_high_bits);
    const bool is_of_bytes = b.type(in[0]) == DataType::U8 && b.type(in[1]) == DataType::U8;
    return narrowed_result(b, scaled_integers(b, op, product, is_of_bytes), in, op.policy, op.activation);
  }
  const TensorInfo like = computed_like(b, in[0], in);
  if (op.scale == 1) return b.add(op::Multiply{op.activation}, in.inputs, like);
  b.check(ops::check_clamp(op.activation));
  if (is_float(b.type(in[0]))) {
    const ValueId product = b.times(as_f32(b, in[0], in), as_f32(b, in[1], in));
    return as_input(b, b.add(op::Multiply{op.activation}, {product, b.scalar(op.scale, product)}), in);
  }
  // Dividing the output's scale instead gives the same stored values, and rounds only once.
  const QuantizationInfo& steps = like.quantization();
  const TensorInfo unscaled(like.data_type(), {steps.scale() / op.scale, steps.zero_point()});
  return activated(b, op.activation,
                   converted(b, b.add(op::Multiply{}, in.inputs, unscaled), like, ConvertPolicy::WRAP));
}

ValueId expand(Builder& b, const op::DepthConvert& op, const Call& in) {
  if (op.shift != 0) return b.fail(unsupported("unsupported shift", "got ", op.shift, "; accepted: 0"));
  if (in.outputs[0].data_type() == DataType::Unknown) {
    return b.fail(invalid("the output needs a data type", "describe it as TensorInfo(type)"));
  }
  return converted(b, in[0], in.outputs[0], op.policy);
}

}  // namespace
}  // namespace trefoil::decompositions

namespace trefoil {
TREFOIL_DECOMPOSED(ArithmeticAddition, 2)
TREFOIL_DECOMPOSED(ArithmeticSubtraction, 2)
TREFOIL_DECOMPOSED(DepthConvert, 1)
TREFOIL_DECOMPOSED(PixelWiseMultiplication, 2)
}  // namespace trefoil

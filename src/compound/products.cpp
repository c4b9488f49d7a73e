// Operators that come down to matrix products or sliding windows.
#include "compound/compound.h"
#include "ops/checks.h"
#include "ops/scaled_integers.h"
#include "ops/window.h"

namespace trefoil::compound {
namespace {

ValueId expand(Builder& b, const op::GEMM& op, const Call& in) {
  const auto scaled = [&](ValueId x, float factor) { return factor == 1 ? x : b.times(x, b.scalar(factor, x)); };
  const ValueId a = as_f32(b, in[0], in);
  const ValueId product =
      scaled(b.add(op::MatMul{op.transpose_a, op.transpose_b}, {a, as_f32(b, in[1], in)}), op.alpha);
  if (in[2] == kNoValue) return as_input(b, product, in);
  const ValueId sum = b.plus(product, scaled(as_f32(b, in[2], in), op.beta));
  if (b.ok() && b.shape(sum) != b.shape(product)) {
    return b.fail(invalid("c is larger than the product", b.shape(in[2]), " against ", b.shape(product)));
  }
  return as_input(b, sum, in);
}

// A float holds any sum of 256 such products exactly, whatever their order.
ValueId expand(Builder& b, const op::GEMMLowpCore& /*op*/, const Call& in) {
  constexpr std::int32_t kExactTerms = 256;
  const auto centred = [&](ValueId id) {
    if (!is_quantized(b.type(id)) || b.type(id) == DataType::QSYMM16) {
      return b.fail(unsupported("unsupported data type", "got ", b.info(id), "; accepted: QASYMM8, QASYMM8_SIGNED"));
    }
    const ValueId stored = b.add(ops::Evaluate{Formula::Convert}, {id}, TensorInfo(DataType::F32));
    return b.minus(stored, b.scalar(b.info(id).quantization().zero_point(), stored));
  };
  const ValueId left = centred(in[0]);
  const ValueId right = centred(in[1]);
  // This checks the shapes, and is dropped if the product is made in parts.
  const ValueId whole = b.add(op::MatMul{}, {left, right});
  const std::int32_t depth = ops::last_extent(b.shape(left));
  if (depth <= kExactTerms) return b.convert(whole, DataType::S32);
  ValueId sum = kNoValue;
  for (std::int32_t first = 0, end = 0; first < depth && b.ok(); first = end) {
    end = first + std::min(kExactTerms, depth - first);
    const ValueId part = b.add(op::MatMul{}, {b.slice(left, -1, first, end), b.slice(right, -2, first, end)});
    sum = first == 0 ? b.convert(part, DataType::S32) : b.plus(sum, b.convert(part, DataType::S32));
  }
  return sum;
}

ValueId expand(Builder& b, const op::GEMMLowpOutputStage& op, const Call& in) {
  b.check(ops::check_type("the sums", b.info(in[0]), DataType::S32));
  b.check(ops::check_clamp(op.activation));
  if (!is_quantized(in.outputs[0].data_type())) {
    return b.fail(invalid("the output needs a quantised type and its scale", "got ", in.outputs[0]));
  }
  const ValueId sums = in[1] != kNoValue ? b.plus(in[0], in[1]) : in[0];
  const ValueId scaled = b.add(op::Reshape{b.shape(in[0])}, {sums}, TensorInfo(DataType::S32, op.scale));
  return activated(b, op.activation, b.add(ops::Requantize{}, {scaled}, in.outputs[0]));
}

// The window's planes are laid side by side as channels, which leaves a convolution of images.
ValueId expand(Builder& b, const op::Convolution3D& op, const Call& in) {
  b.check(ops::check_rank("input", b.info(in[0]), 5));
  b.check(ops::check_rank("weights", b.info(in[1]), 5));
  const Shape volume = b.shape(in[0]);
  const Shape weights = b.shape(in[1]);
  const ops::Window along_depth{
      {weights[1], 1}, {op.depth.stride, 1}, {op.depth_dilation, 1}, {op.depth.front, op.depth.back}};
  const Shape column{volume[0], volume[1], 1, 1};
  if (!b.check(along_depth.check(column))) return kNoValue;
  if (weights[4] != volume[4])
    return b.fail(invalid("the weights do not fit the input's channels", volume, " and ", weights));
  const WindowAxis z = along_depth.y(column);

  const bool is_padded = op.depth.front > 0 || op.depth.back > 0;
  const ValueId padded =
      is_padded ? b.add(op::Pad{{0, op.depth.front, 0, 0, 0}, {0, op.depth.back, 0, 0, 0}}, {in[0]}) : in[0];
  std::vector<ValueId> planes(z.size);
  for (std::int32_t tap = 0; tap < z.size; ++tap) {
    planes[tap] = b.slice(padded, 1, tap * z.dilation, z.source(z.output - 1, tap) + z.padding + 1, z.stride);
  }
  const ValueId joined = b.add(op::Concatenate{4}, planes);
  const std::int32_t channels = b.shape(joined)[4];
  const ValueId images = b.reshape(joined, {product(b.shape(joined), 0, 2), volume[2], volume[3], channels});
  const ValueId filters = b.reshape(b.move_axis(in[1], 1, 3), {weights[0], weights[2], weights[3], channels});
  const ValueId result = b.add(op.plane, {images, filters, in[2]}, computed_like(b, in[0], in));
  return b.reshape(result, {volume[0], z.output, b.shape(result)[1], b.shape(result)[2], weights[0]});
}

// Every kind of pooling can be done over the plane, and then over the depth.
ValueId expand(Builder& b, const op::Pooling3D& op, const Call& in) {
  b.check(ops::check_rank("input", b.info(in[0]), 5));
  const Shape volume = b.shape(in[0]);
  op::Pooling plane = op.plane;
  plane.activation = {};
  const ValueId planes = b.add(plane, {b.reshape(in[0], {product(volume, 0, 2), volume[2], volume[3], volume[4]})});
  const Shape pooled = b.shape(planes);
  op::Pooling column{plane.kind,          {op.window_depth, 1}, {op.depth.stride, 1}, {op.depth.front, op.depth.back},
                     op.plane.activation, plane.is_global};
  const ValueId result = b.add(column, {b.reshape(planes, {volume[0], volume[1], 1, product(pooled, 1, 4)})});
  return b.reshape(result, {volume[0], b.shape(result)[1], pooled[1], pooled[2], pooled[3]});
}

// Along each of `axes`.
ValueId transformed(Builder& b, const Call& in, const Dims& axes, bool is_inverse) {
  ValueId x = as_f32(b, in[0], in);
  for (const int axis : axes) x = recipes::fourier(b, x, axis, b.shape(x)[b.axis(x, axis)], is_inverse);
  return as_input(b, x, in);
}

ValueId expand(Builder& b, const op::FFT1D& op, const Call& in) { return transformed(b, in, {-2}, op.is_inverse); }
ValueId expand(Builder& b, const op::FFT2D& op, const Call& in) { return transformed(b, in, {-2, -3}, op.is_inverse); }

ValueId expand(Builder& b, const op::ComplexMagnitude& /*op*/, const Call& in) {
  if (ops::last_extent(b.shape(in[0])) != 2)
    return b.fail(invalid("a complex tensor needs a last axis of 2", "got ", b.shape(in[0])));
  const ValueId x = as_f32(b, in[0], in);
  return as_input(b, b.apply(Formula::Sqrt, {b.reduce(Formula::Add, b.times(x, x), {-1}, false)}), in);
}

}  // namespace
}  // namespace trefoil::compound

namespace trefoil {
TREFOIL_COMPOUND(ComplexMagnitude, 1)
TREFOIL_COMPOUND(Convolution3D, 2)
TREFOIL_COMPOUND(FFT1D, 1)
TREFOIL_COMPOUND(FFT2D, 1)
TREFOIL_COMPOUND(GEMM, 2)
TREFOIL_COMPOUND(GEMMLowpCore, 2)
TREFOIL_COMPOUND(GEMMLowpOutputStage, 1)
TREFOIL_COMPOUND(Pooling3D, 1)
}  // namespace trefoil

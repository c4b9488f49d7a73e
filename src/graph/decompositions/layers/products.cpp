// Operators that come down to matrix products or sliding windows.
#include "graph/decompositions/decomposed_operator.h"
#include "ops/checks.h"
#include "ops/scaled_integers.h"

namespace trefoil::decompositions {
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
    const ValueId stored = b.stored_values(id, DataType::F32);
    return b.minus(stored, b.scalar(b.quantization(id).zero_point(), stored));
  };
  const ValueId left = centred(in[0]);
  const ValueId right = centred(in[1]);
  // This checks the shapes, and is dropped if the product is made in parts.
  const ValueId whole = b.add(op::MatMul{}, {left, right});
  const std::int32_t depth = ops::last_extent(b.shape(left));
  if (depth <= kExactTerms) return b.convert(whole, DataType::S32);
  constexpr std::int32_t kMostTerms = 1 << 20;
  if (depth > kMostTerms) {
    return b.fail(unsupported("the product is too deep", "got ", depth, "; the limit is ", kMostTerms));
  }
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

ValueId expand(Builder& b, const op::Convolution3D& op, const Call& in) {
  return decompositions::convolution_3d(b, op, in[0], in[1], in[2], computed_like(b, in[0], in));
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
  for (const int axis : axes) x = decompositions::fourier(b, x, axis, b.shape(x)[b.axis(x, axis)], is_inverse);
  return as_input(b, x, in);
}

ValueId expand(Builder& b, const op::FFT1D& op, const Call& in) { return transformed(b, in, {-2}, op.is_inverse); }
ValueId expand(Builder& b, const op::FFT2D& op, const Call& in) { return transformed(b, in, {-2, -3}, op.is_inverse); }

ValueId expand(Builder& b, const op::ComplexMagnitude& /*op*/, const Call& in) {
  if (ops::last_extent(b.shape(in[0])) != 2) {
    return b.fail(invalid("a complex tensor needs a last axis of 2", "got ", b.shape(in[0])));
  }
  const ValueId x = as_f32(b, in[0], in);
  return as_input(b, b.apply(Formula::Sqrt, {b.reduce(Formula::Add, b.times(x, x), {-1}, false)}), in);
}

}  // namespace
}  // namespace trefoil::decompositions

namespace trefoil {
TREFOIL_DECOMPOSED(ComplexMagnitude, 1)
TREFOIL_DECOMPOSED(Convolution3D, 2)
TREFOIL_DECOMPOSED(FFT1D, 1)
TREFOIL_DECOMPOSED(FFT2D, 1)
TREFOIL_DECOMPOSED(GEMM, 2)
TREFOIL_DECOMPOSED(GEMMLowpCore, 2)
TREFOIL_DECOMPOSED(GEMMLowpOutputStage, 1)
TREFOIL_DECOMPOSED(Pooling3D, 1)
}  // namespace trefoil

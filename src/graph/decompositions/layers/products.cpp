// Operators that come down to matrix products or sliding windows.
#include "graph/decompositions/decomposed_operator.h"
#include "ops/checks.h"
#include "ops/window.h"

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
  // As in BLAS, a beta of 0 means that c is not read, so a NaN in it does not reach the result.
  return as_input(b, op.beta == 0 ? product : sum, in);
}

ValueId expand(Builder& b, const op::Convolution3D& op, const Call& in) {
  return decompositions::convolution_3d(b, op, in[0], in[1], in[2], computed_like(b, in[0], in));
}

// Padding that counts is written out as pixels. Pooling leaves its own padding out, which suits the overhang.
ValueId expand(Builder& b, const op::PaddedPooling& op, const Call& in) {
  op::Pooling pooling = op.pooling;
  if (pooling.is_global) return b.add(pooling, {in[0]});
  const TensorInfo image = b.info(in[0]);
  const ops::Window window{pooling.window, pooling.stride, {}, pooling.padding};
  if (!b.check(ops::check_image("input", &image)) || !b.check(window.check(image.shape()))) return kNoValue;

  const WindowAxis y = window.y(image.shape());
  const WindowAxis x = window.x(image.shape());
  // How far the last window reaches past the image.
  const auto reach = [](const WindowAxis& axis) { return axis.source(axis.output - 1, axis.size) - axis.input; };
  Padding2D sides = pooling.padding;
  if (sides.is_same) sides = {y.padding, std::max(reach(y), 0), x.padding, std::max(reach(x), 0)};
  const auto overhang = [&](const WindowAxis& axis, std::int32_t after) {
    return op.rounds_up && !window.padding.is_same && reach(axis) < after ? reach(axis) + axis.stride - after : 0;
  };

  const bool divides = pooling.kind == op::Pooling::Kind::Average || pooling.kind == op::Pooling::Kind::L2;
  const bool counts = op.counts_padding && divides;
  pooling.padding = counts ? Padding2D{} : sides;
  pooling.padding.bottom += overhang(y, sides.bottom);
  pooling.padding.right += overhang(x, sides.right);
  if (!counts) return b.add(pooling, {in[0]});
  return b.add(pooling, {b.pad(in[0], {0, sides.top, sides.left, 0}, {0, sides.bottom, sides.right, 0}, 0)});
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
TREFOIL_DECOMPOSED(PaddedPooling, 1)
TREFOIL_DECOMPOSED(Pooling3D, 1)
}  // namespace trefoil

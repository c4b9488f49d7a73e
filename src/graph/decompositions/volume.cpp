// Convolutions of volumes {batch, depth, height, width, channels}. The planes under the window are laid side by side as
// channels, which leaves a convolution of images.
#include "core/fixed_point.h"
#include "graph/decompositions/decompositions.h"
#include "ops/checks.h"
#include "ops/window.h"

namespace trefoil::decompositions {
namespace {

ValueId side_by_side(Builder& b, ValueId weights) {
  const Shape filter = b.shape(weights);
  return b.reshape(b.move_axis(weights, 1, 3), {filter[0], filter[2], filter[3], Dim(filter[1]) * filter[4]});
}

bool check_volume(Builder& b, ValueId volume, ValueId weights) {
  b.check(ops::check_rank("input", b.info(volume), 5));
  if (!b.check(ops::check_rank("weights", b.info(weights), 5))) return false;
  return b.shape(weights)[4] == b.shape(volume)[4] ||
         b.check(invalid("the weights do not fit the input's channels", b.shape(volume), " and ", b.shape(weights)));
}

}  // namespace

ValueId padded_along(Builder& b, ValueId input, int axis, std::int32_t before, std::int32_t after, double value) {
  if (before == 0 && after == 0) return input;
  op::Pad pad{{}, {}, value};
  for (int each = 0; each < b.rank(input); ++each) {
    pad.before.push_back(each == axis ? before : 0);
    pad.after.push_back(each == axis ? after : 0);
  }
  return b.add(pad, {input});
}

ValueId spread_out(Builder& b, ValueId input, int axis, std::int32_t reach, const op::Depth& crop) {
  Shape shape = b.shape(input);
  if (!b.ok()) return kNoValue;
  const ValueId apart = b.reshape(input, {product(shape, 0, axis + 1), 1, product(shape, axis + 1, shape.rank())});
  shape[axis] = saturate(std::int64_t{shape[axis]} * crop.stride);
  const ValueId spaced = b.reshape(padded_along(b, apart, 1, 0, crop.stride - 1, 0), shape);
  const std::int32_t before = reach - 1 - crop.front;
  const std::int32_t after = reach - crop.stride - crop.back;
  const ValueId padded = padded_along(b, spaced, axis, std::max(before, 0), std::max(after, 0), 0);
  return b.slice(padded, axis, std::max(-before, 0), b.shape(padded)[axis] + std::min(after, 0));
}

std::vector<ValueId> planes_under(Builder& b, ValueId volume, std::int32_t size, std::int32_t dilation,
                                  const op::Depth& depth) {
  constexpr std::int32_t kMostPlanes = 1 << 10;
  const Shape input = b.shape(volume);
  const ops::Window along_depth{{size, 1}, {depth.stride, 1}, {dilation, 1}, {depth.front, depth.back}};
  const Shape column{input[0], input[1], 1, 1};
  b.check(along_depth.check(column));
  if (size > kMostPlanes) b.fail(unsupported("the window is too deep", "got ", size, "; the limit is ", kMostPlanes));
  if (!b.ok()) return {kNoValue};
  const WindowAxis z = along_depth.y(column);
  const ValueId padded = padded_along(b, volume, 1, depth.front, depth.back, 0);
  std::vector<ValueId> planes(size);
  for (std::int32_t tap = 0; tap < size; ++tap) {
    const ValueId taken = b.slice(padded, 1, tap * dilation, z.source(z.output - 1, tap) + z.padding + 1, z.stride);
    planes[tap] = b.reshape(taken, {Dim(input[0]) * z.output, input[2], input[3], input[4]});
  }
  return planes;
}

ValueId stack_planes(Builder& b, std::vector<ValueId> planes, std::int32_t groups) {
  if (planes.size() == 1 || !b.ok()) return planes[0];
  const Shape shape = b.shape(planes[0]);
  for (ValueId& plane : planes) plane = b.reshape(plane, {shape[0], shape[1], shape[2], groups, shape[3] / groups});
  const Dim channels = Dim(shape[3]) * static_cast<std::int64_t>(planes.size());
  return b.reshape(b.add(op::Concatenate{4}, std::move(planes)), {shape[0], shape[1], shape[2], channels});
}

ValueId as_volume(Builder& b, ValueId images, Dim batch, Dim depth) {
  if (!b.ok()) return kNoValue;
  const SymbolicShape shape = b.dims(images);
  return b.reshape(images, {batch, depth, shape[1], shape[2], shape[3]});
}

ValueId convolution_3d(Builder& b, const op::Convolution3D& op, ValueId volume, ValueId weights, ValueId bias,
                       const TensorInfo& like) {
  if (!check_volume(b, volume, weights)) return kNoValue;
  const Shape input = b.shape(volume);
  const std::int32_t size = b.shape(weights)[1];
  const ValueId images = stack_planes(b, planes_under(b, volume, size, op.depth_dilation, op.depth), 1);
  if (!b.ok()) return kNoValue;
  const std::int32_t room = input[1] + op.depth.front + op.depth.back - (size - 1) * op.depth_dilation - 1;
  const ValueId result = b.add(op.plane, {images, side_by_side(b, weights), bias}, like);
  return as_volume(b, result, input[0], room / op.depth.stride + 1);
}

// Only the depth gets zeros between its planes. Within a plane, op::Deconvolution multiplies none.
ValueId deconvolution_3d(Builder& b, const op::Deconvolution& plane, const op::Depth& crop, ValueId volume,
                         ValueId weights, ValueId bias) {
  if (!check_volume(b, volume, weights)) return kNoValue;
  const std::int32_t size = b.shape(weights)[1];
  const ValueId spread = spread_out(b, volume, 1, size, crop);
  const ValueId images = stack_planes(b, planes_under(b, spread, size, 1, {}), 1);
  const ValueId result = b.add(plane, {images, side_by_side(b, reverse(b, weights, {1})), bias});
  return as_volume(b, result, b.shape(volume)[0], b.shape(spread)[1] - size + 1);
}

}  // namespace trefoil::decompositions

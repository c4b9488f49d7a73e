#include "graph/decompositions/decompositions.h"
#include "ops/checks.h"
#include "ops/window.h"

namespace trefoil::decompositions {

// The window's planes are laid side by side as channels, which leaves a convolution of images.
ValueId convolution_3d(Builder& b, const op::Convolution3D& op, ValueId volume, ValueId weights, ValueId bias,
                       const TensorInfo& like) {
  b.check(ops::check_rank("input", b.info(volume), 5));
  b.check(ops::check_rank("weights", b.info(weights), 5));
  const Shape input = b.shape(volume);
  const Shape filter = b.shape(weights);
  const ops::Window along_depth{
      {filter[1], 1}, {op.depth.stride, 1}, {op.depth_dilation, 1}, {op.depth.front, op.depth.back}};
  const Shape column{input[0], input[1], 1, 1};
  if (!b.check(along_depth.check(column))) return kNoValue;
  if (filter[4] != input[4]) {
    return b.fail(invalid("the weights do not fit the input's channels", input, " and ", filter));
  }
  constexpr std::int32_t kMostPlanes = 1 << 10;
  if (filter[1] > kMostPlanes) {
    return b.fail(unsupported("the window is too deep", "got ", filter[1], "; the limit is ", kMostPlanes));
  }
  const WindowAxis z = along_depth.y(column);

  const bool is_padded = op.depth.front > 0 || op.depth.back > 0;
  const ValueId padded =
      is_padded ? b.add(op::Pad{{0, op.depth.front, 0, 0, 0}, {0, op.depth.back, 0, 0, 0}}, {volume}) : volume;
  std::vector<ValueId> planes(z.size);
  for (std::int32_t tap = 0; tap < z.size; ++tap) {
    planes[tap] = b.slice(padded, 1, tap * z.dilation, z.source(z.output - 1, tap) + z.padding + 1, z.stride);
  }
  const ValueId joined = b.add(op::Concatenate{4}, planes);
  const std::int32_t channels = b.shape(joined)[4];
  const ValueId images = b.reshape(joined, {product(b.shape(joined), 0, 2), input[2], input[3], channels});
  const ValueId filters = b.reshape(b.move_axis(weights, 1, 3), {filter[0], filter[2], filter[3], channels});
  const ValueId result = b.add(op.plane, {images, filters, bias}, like);
  return b.reshape(result, {input[0], z.output, b.shape(result)[1], b.shape(result)[2], filter[0]});
}

}  // namespace trefoil::decompositions

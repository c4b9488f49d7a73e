#include <algorithm>

#include "core/error.h"
#include "core/fixed_point.h"
#include "core/types.h"
#include "graph/decompositions/decompositions.h"
#include "ops/checks.h"

namespace trefoil::decompositions {
namespace {

bool has_count_per_axis(const Dims& counts, const Shape& shape) {
  return counts.rank() == shape.rank() && !counts.overflowed() &&
         std::all_of(counts.begin(), counts.end(), [](std::int32_t count) { return count >= 0; });
}

// The element that shows at `position`, which may lie any distance outside the axis.
std::int64_t source_of(std::int64_t position, std::int64_t extent, Border border) {
  if (border == Border::Edge || extent == 1) return std::clamp<std::int64_t>(position, 0, extent - 1);
  const std::int64_t period = border == Border::Wrap ? extent : 2 * extent - (border == Border::Reflect ? 2 : 0);
  const std::int64_t phase = (position % period + period) % period;
  return phase < extent ? phase : period - phase - (border == Border::Symmetric ? 1 : 0);
}

// op::Pad writes each element once, but in nine pieces for two axes and in 27 for three. A gather takes a pass for each
// axis, and also repeats a border that is wider than the input.
std::optional<op::Pad> as_one_pad(const Shape& shape, const Dims& before, const Dims& after, Border border) {
  int axes = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::int32_t widest = std::max(before[axis], after[axis]);
    if (widest >= shape[axis]) return std::nullopt;
    axes += widest > 0 ? 1 : 0;
  }
  if (axes != 2 || border == Border::Wrap) return std::nullopt;
  using Kind = op::Pad::Border;
  return op::Pad{before, after, 0,
                 border == Border::Edge      ? Kind::Edge
                 : border == Border::Reflect ? Kind::Reflect
                                             : Kind::Symmetric};
}

bool check_blocks(Builder& b, const Shape& image, std::int32_t block) {
  if (image.rank() != 4) return b.check(invalid("an image needs 4 axes", "got ", image));
  return b.check(block >= 1 ? Status() : invalid("the block size must be positive", "got ", block));
}

bool check_blocks(Builder& b, ValueId image, Size2D block, const Padding2D& margin) {
  if (std::min(block.height, block.width) < 1) b.check(invalid("the block must be positive"));
  if (margin.is_same || std::min({margin.top, margin.bottom, margin.left, margin.right}) < 0) {
    b.check(invalid("the margins must be explicit, and not negative"));
  }
  return b.check(ops::check_rank("input", b.info(image), 4));
}

}  // namespace

ValueId pad(Builder& b, ValueId input, const Dims& before, const Dims& after, Border border) {
  const Shape shape = b.shape(input);
  if (!has_count_per_axis(before, shape) || !has_count_per_axis(after, shape)) {
    return b.fail(invalid("padding needs one entry per axis, none of them negative", "got ", before, " and ", after,
                          " for ", shape));
  }
  if (const std::optional<op::Pad> whole = as_one_pad(shape, before, after, border)) return b.add(*whole, {input});
  return pad_by_gathers(b, input, before, after, border);
}

ValueId pad_by_gathers(Builder& b, ValueId input, const Dims& before, const Dims& after, Border border) {
  const Shape shape = b.shape(input);
  // Inner axes go first, as they copy the shortest rows and the tensor only grows.
  for (int axis = shape.rank() - 1; axis >= 0 && b.ok(); --axis) {
    const std::int64_t padded = std::int64_t{before[axis]} + shape[axis] + after[axis];
    if (padded == shape[axis]) continue;
    if (shape[axis] == 0) return b.fail(invalid("an empty axis has no border to repeat", "axis ", axis, " of ", shape));
    if (!b.check_table("a padded axis", static_cast<double>(padded))) return kNoValue;
    std::vector<std::int32_t> sources;
    for (std::int64_t i = 0; i < padded; ++i) {
      sources.push_back(static_cast<std::int32_t>(source_of(i - before[axis], shape[axis], border)));
    }
    input = b.add(ops::Gather{axis}, {input, b.indices(sources)});
  }
  return input;
}

ValueId pad_with(Builder& b, ValueId input, const Dims& before, const Dims& after, ValueId value,
                 const TensorInfo& like) {
  for (int axis = b.rank(input) - 1; axis >= 0 && b.ok(); --axis) {
    if (before[axis] == 0 && after[axis] == 0) continue;
    const auto margin = [&](std::int32_t thickness) {
      Shape shape = b.shape(input);
      shape[axis] = thickness;
      return b.broadcast(value, shape);
    };
    input = b.add(op::Concatenate{axis}, {margin(before[axis]), input, margin(after[axis])}, like);
  }
  return input;
}

ValueId tile(Builder& b, ValueId input, const SymbolicShape& repeats) {
  SymbolicShape shape = b.dims(input);
  if (!has_count_per_axis(repeats.example(), shape.example())) {
    return b.fail(invalid("repeats need one entry per axis, none of them negative", "got ", repeats.example(), " for ",
                          shape.example()));
  }
  // Each repeated axis becomes two, so one broadcast has room for two of them, such as an image's height and width.
  for (int axis = shape.rank() - 1; axis >= 0 && b.ok(); --axis) {
    if (repeats[axis] == 1) continue;
    const int inner_axis = axis;
    if (axis > 0 && repeats[axis - 1] != 1) --axis;
    SymbolicShape from{shape.product(0, axis)};
    SymbolicShape to = from;
    for (int each = axis; each <= inner_axis; ++each) {
      const Dim extent = each == inner_axis ? shape.product(each, shape.rank()) : shape[each];
      for (const Dim& dim : {Dim(1), extent}) from.push_back(dim);
      for (const Dim& dim : {repeats[each], extent}) to.push_back(dim);
      shape[each] = shape[each] * repeats[each];
      if (shape[each].example() > INT32_MAX)
        return b.fail(invalid("the tiled axis is too long", "got ", shape[each].example()));
    }
    input = b.reshape(b.broadcast(b.reshape(input, from), to), shape);
  }
  return input;
}

ValueId reverse(Builder& b, ValueId input, const Dims& axes) {
  if (axes.overflowed()) return b.fail(invalid("too many axes", axes));
  unsigned reversed = 0;
  for (const int axis : axes) reversed |= 1U << b.axis(input, axis);
  op::StridedSlice slice;
  for (int axis = 0; axis < b.rank(input); ++axis) {
    const bool backwards = (reversed >> axis & 1) != 0;
    slice.begin.push_back(backwards ? -1 : 0);
    slice.end.push_back(backwards ? INT32_MIN : INT32_MAX);
    slice.step.push_back(backwards ? -1 : 1);
  }
  return b.add(slice, {input});
}

ValueId depth_to_space(Builder& b, ValueId image, std::int32_t block, BlockOrder order) {
  const Shape shape = b.shape(image);
  if (!check_blocks(b, shape, block)) return kNoValue;
  const std::int64_t area = std::int64_t{block} * block;
  if (shape[3] < area || shape[3] % area != 0) {
    return b.fail(invalid("the channels do not make whole blocks", "got ", shape, " for blocks of ", block));
  }
  const auto depth = static_cast<std::int32_t>(shape[3] / area);
  const ValueId spread =
      order == BlockOrder::ChannelsInside
          ? b.permute(b.reshape(image, {shape[0], shape[1], shape[2], block, block, depth}), {0, 1, 3, 2, 4, 5})
          : b.permute(b.reshape(image, {shape[0], shape[1], shape[2], depth, block, block}), {0, 1, 4, 2, 5, 3});
  return b.reshape(
      spread, {shape[0], saturate(std::int64_t{shape[1]} * block), saturate(std::int64_t{shape[2]} * block), depth});
}

ValueId space_to_depth(Builder& b, ValueId image, std::int32_t block) {
  const Shape shape = b.shape(image);
  if (!check_blocks(b, shape, block)) return kNoValue;
  if (shape[1] < block || shape[2] < block || shape[1] % block != 0 || shape[2] % block != 0) {
    return b.fail(invalid("the image does not make whole blocks", "got ", shape, " for blocks of ", block));
  }
  const std::int32_t rows = shape[1] / block;
  const std::int32_t columns = shape[2] / block;
  const ValueId blocks = b.reshape(image, {shape[0], rows, block, columns, block, shape[3]});
  return b.reshape(b.permute(blocks, {0, 1, 3, 2, 4, 5}),
                   {shape[0], rows, columns, saturate(std::int64_t{shape[3]} * block * block)});
}

ValueId batch_to_space(Builder& b, ValueId image, const op::BatchToSpace& op) {
  if (!check_blocks(b, image, op.block, op.crop)) return kNoValue;
  const Shape shape = b.shape(image);
  const std::int32_t batch = shape[0] / op.block.height / op.block.width;
  const std::int32_t height = saturate(std::int64_t{shape[1]} * op.block.height);
  const std::int32_t width = saturate(std::int64_t{shape[2]} * op.block.width);
  if (batch * op.block.height * op.block.width != shape[0] || op.crop.top > height - op.crop.bottom ||
      op.crop.left > width - op.crop.right) {
    return b.fail(
        invalid("the batch does not make whole blocks, or the crop is larger than they are", "input is ", shape));
  }
  const ValueId blocks = b.reshape(image, {op.block.height, op.block.width, batch, shape[1], shape[2], shape[3]});
  const ValueId whole = b.reshape(b.permute(blocks, {2, 3, 0, 4, 1, 5}), {batch, height, width, shape[3]});
  return b.slice(b.slice(whole, 1, op.crop.top, height - op.crop.bottom), 2, op.crop.left, width - op.crop.right);
}

ValueId space_to_batch(Builder& b, ValueId image, const op::SpaceToBatch& op) {
  if (!check_blocks(b, image, op.block, op.padding)) return kNoValue;
  const ValueId padded =
      b.add(op::Pad{{0, op.padding.top, op.padding.left, 0}, {0, op.padding.bottom, op.padding.right, 0}}, {image});
  const Shape shape = b.shape(padded);
  if (shape[1] % op.block.height != 0 || shape[2] % op.block.width != 0) {
    return b.fail(invalid("the padded image does not make whole blocks", "got ", shape));
  }
  const Shape blocks{shape[0], shape[1] / op.block.height, op.block.height, shape[2] / op.block.width, op.block.width,
                     shape[3]};
  const ValueId spread = b.permute(b.reshape(padded, blocks), {2, 4, 0, 1, 3, 5});
  return b.reshape(spread, {product(b.shape(spread), 0, 3), blocks[1], blocks[3], shape[3]});
}

}  // namespace trefoil::decompositions

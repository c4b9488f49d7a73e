#include <algorithm>

#include "graph/decompositions/decomposed_operator.h"
#include "ops/checks.h"

namespace trefoil::decompositions {
namespace {

ValueId expand(Builder& b, const op::Copy& /*op*/, const Call& in) {
  return b.add(op::Reshape{b.shape(in[0])}, {in[0]});
}

ValueId expand(Builder& b, const op::Fill& op, const Call& in) {
  // Padding nothing fills the output, where broadcasting a constant would keep a whole copy of it.
  const ValueId nothing = b.slice(b.reshape(in[0], {-1}), 0, 0, 0);
  return b.reshape(b.add(op::Pad{{0}, {product(b.shape(in[0]))}, op.value}, {nothing}), b.shape(in[0]));
}

ValueId expand(Builder& b, const op::Range& op, const Call& in) {
  const TensorInfo like = b.info(in[0]);
  if (!b.check_table("a range", static_cast<double>(like.element_count()))) return kNoValue;
  std::vector<double> values(like.element_count());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = op.start + op.step * static_cast<double>(i);
  return b.constant(like, values);
}

ValueId expand(Builder& b, const op::Squeeze& op, const Call& in) {
  const Shape input = b.shape(in[0]);
  if (op.axes.overflowed()) b.fail(invalid("too many axes", op.axes));
  for (const int axis : op.axes) b.axis(in[0], axis);
  Shape shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const bool is_named =
        std::any_of(op.axes.begin(), op.axes.end(), [&](int each) { return b.axis(in[0], each) == axis; });
    if (is_named && input[axis] != 1) {
      b.check(invalid("only an axis of 1 can be squeezed", "got axis ", axis, " of ", input));
    }
    if (op.axes.rank() > 0 ? !is_named : input[axis] != 1) shape.push_back(input[axis]);
  }
  return b.add(op::Reshape{shape}, {in[0]});
}

ValueId expand(Builder& b, const op::Flatten& op, const Call& in) {
  const Shape input = b.shape(in[0]);
  const int first = b.axis(in[0], op.axis);
  Shape shape;
  for (int axis = 0; axis < first; ++axis) shape.push_back(input[axis]);
  shape.push_back(product(input, first, input.rank()));
  return b.add(op::Reshape{shape}, {in[0]});
}

ValueId expand(Builder& b, const op::Transpose& /*op*/, const Call& in) { return b.move_axis(in[0], -1, -2); }

Results expand(Builder& b, const op::Split& op, const Call& in) {
  const int axis = b.axis(in[0], op.axis);
  std::int64_t rest = b.shape(in[0])[axis];
  std::int64_t sharers = 0;
  for (const TensorInfo& output : in.outputs) {
    rest -= output.has_shape() ? output.shape()[axis] : 0;
    sharers += output.has_shape() ? 0 : 1;
  }
  if (rest < 0 || (sharers > 0 ? rest % sharers : rest) != 0) {
    return b.fail(invalid("the parts do not make up the axis", in.outputs.size(), " outputs along axis ", axis, " of ",
                          b.shape(in[0])));
  }
  Results parts;
  std::int32_t first = 0;
  for (const TensorInfo& output : in.outputs) {
    const std::int32_t end = saturate(first + (output.has_shape() ? output.shape()[axis] : rest / sharers));
    parts.push_back(b.slice(in[0], axis, first, end));
    first = end;
  }
  return parts;
}

ValueId expand(Builder& b, const op::Stack& op, const Call& in) {
  std::vector<ValueId> layers;
  bool are_alike = true;
  for (const ValueId input : in.inputs) {
    layers.push_back(b.add(op::ExpandDims{op.axis}, {input}));
    are_alike = are_alike && b.quantization(input) == b.info(in[0]).quantization();
  }
  const bool keeps_scale = are_alike && in.outputs[0].quantization().empty();
  return b.add(op::Concatenate{op.axis}, layers, keeps_scale ? TensorInfo() : computed_like(b, in[0], in));
}

Results expand(Builder& b, const op::Unstack& op, const Call& in) {
  const std::int32_t count = b.shape(in[0])[b.axis(in[0], op.axis)];
  if (static_cast<std::size_t>(count) != in.outputs.size()) {
    return b.fail(invalid("wrong number of outputs", "got ", in.outputs.size(), "; expected ", count));
  }
  Results layers;
  for (std::int32_t i = 0; i < count; ++i) {
    layers.push_back(expand(b, op::Squeeze{{op.axis}}, {{b.slice(in[0], op.axis, i, i + 1)}, {}}));
  }
  return layers;
}

ValueId expand(Builder& b, const op::Tile& op, const Call& in) { return decompositions::tile(b, in[0], op.repeats); }
ValueId expand(Builder& b, const op::Reverse& op, const Call& in) { return decompositions::reverse(b, in[0], op.axes); }
ValueId expand(Builder& b, const op::Gather& op, const Call& in) {
  return decompositions::gather(b, in[0], in[1], op.axis);
}

ValueId expand(Builder& b, const op::Scatter& op, const Call& in) {
  constexpr ops::Scatter kByKind[] = {{}, {Formula::Add}, {Formula::Multiply}, {Formula::Minimum}, {Formula::Maximum}};
  if (op.kind > op::Scatter::Kind::Maximum) return b.fail(invalid("unknown kind"));
  return decompositions::scatter_nd(b, in[0], in[1], in[2], kByKind[static_cast<int>(op.kind)]);
}

ValueId expand(Builder& b, const op::MaxUnpooling& op, const Call& in) {
  const Shape image = b.shape(in[0]);
  const TensorInfo result({image[0], op.size.height, op.size.width, image[3]}, b.type(in[0]),
                          b.info(in[0]).quantization());
  b.check(ops::check_rank("input", b.info(in[0]), 4));
  if (b.shape(in[1]) != image) b.check(invalid("wrong shape", "the places are ", b.shape(in[1]), "; expected ", image));
  if (!b.check(check_descriptor("output", result))) return kNoValue;
  const Shape rows{image[0], product(image, 1, 4)};
  const ValueId values = b.reshape(in[0], rows);
  const ValueId zeros = b.add(op::Pad{{0, 0}, {0, product(result.shape(), 1, 4)}}, {b.slice(values, 1, 0, 0)});
  return b.reshape(decompositions::scatter_elements(b, zeros, b.reshape(in[1], rows), values, 1, {}), result.shape());
}

ValueId expand(Builder& b, const op::ChannelShuffle& op, const Call& in) {
  const Shape shape = b.shape(in[0]);
  const int last = b.axis(in[0], -1);
  if (op.groups < 1 || shape[last] % op.groups != 0) {
    return b.fail(invalid("the channels do not make whole groups", "got ", shape, " for ", op.groups, " groups"));
  }
  const ValueId grouped = b.reshape(in[0], {product(shape, 0, last), op.groups, shape[last] / op.groups});
  return b.reshape(b.permute(grouped, {0, 2, 1}), shape);
}

ValueId expand(Builder& b, const op::DepthToSpace& op, const Call& in) {
  return decompositions::depth_to_space(b, in[0], op.block, decompositions::BlockOrder::ChannelsInside);
}
ValueId expand(Builder& b, const op::SpaceToDepth& op, const Call& in) {
  return decompositions::space_to_depth(b, in[0], op.block);
}

ValueId expand(Builder& b, const op::BatchToSpace& op, const Call& in) {
  return decompositions::batch_to_space(b, in[0], op);
}
ValueId expand(Builder& b, const op::SpaceToBatch& op, const Call& in) {
  return decompositions::space_to_batch(b, in[0], op);
}

}  // namespace
}  // namespace trefoil::decompositions

namespace trefoil {
TREFOIL_DECOMPOSED(BatchToSpace, 1)
TREFOIL_DECOMPOSED(ChannelShuffle, 1)
TREFOIL_DECOMPOSED(Copy, 1)
TREFOIL_DECOMPOSED(DepthToSpace, 1)
TREFOIL_DECOMPOSED(Fill, 1)
TREFOIL_DECOMPOSED(Flatten, 1, /*stays_on_host=*/false, Sharing::SameBytes)
TREFOIL_DECOMPOSED(Gather, 2)
TREFOIL_DECOMPOSED(MaxUnpooling, 2)
TREFOIL_DECOMPOSED(Range, 1)
TREFOIL_DECOMPOSED(Reverse, 1)
TREFOIL_DECOMPOSED(Scatter, 3)
TREFOIL_DECOMPOSED(SpaceToBatch, 1)
TREFOIL_DECOMPOSED(SpaceToDepth, 1)
TREFOIL_DECOMPOSED(Split, 1)
TREFOIL_DECOMPOSED(Squeeze, 1, /*stays_on_host=*/false, Sharing::SameBytes)
TREFOIL_DECOMPOSED(Stack, 1)
TREFOIL_DECOMPOSED(Tile, 1)
TREFOIL_DECOMPOSED(Transpose, 1)
TREFOIL_DECOMPOSED(Unstack, 1)
}  // namespace trefoil

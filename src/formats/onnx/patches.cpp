// Operators that put what windows have taken from an image back in its place.
#include <algorithm>

#include "formats/onnx/operators.h"
#include "formats/onnx/slides.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::onnx {
namespace {

// Each number of an S32 list, plus each of the first `count` multiples of `step` in turn.
ValueId with_multiples(NodeImport& n, ValueId list, Dim count, Dim step) {
  const ValueId multiples = n.times(n.count_up(DataType::S32, count), n.number(step));
  const Dim length = n.dims(list).product();
  return n.reshape(n.plus(n.reshape(list, {length, 1}), multiples), {length * count});
}

// One scatter adds every tap of every window to the padded image. Its rows are pixels, with all images and channels.
void columns_to_image(NodeImport& n) {
  const ValueId columns = n.input(0);
  const SymbolicShape shape = n.dims(columns);
  const SymbolicShape size = n.sizes(1, "the image's shape", kGuessedLength);
  const int axes = size.rank();
  if (!n.require(shape.rank() == 3 && axes <= kMaxRank - 2, "the input needs 3 axes, and the image up to 6")) return;
  const Slides slides = read_slides(n, filled(axes + 2, 1), n.known_integers(2, "the block's shape"));
  if (!n.ok()) return;
  SymbolicShape padded;
  SymbolicShape taps;
  SymbolicShape positions;
  for (int axis = 0; axis < axes; ++axis) {
    const Slide& slide = slides[axis];
    padded.push_back(size[axis] + slide.before + slide.after);
    taps.push_back(slide.size);
    positions.push_back(slide.positions(size[axis]));
    const Dim least = std::max(slide.reach() - slide.before - slide.after, 1);
    n.require(!n.graph().assume(less(size[axis], least)), "the image is empty, or smaller than a block");
  }
  const Dim channels = shape[1] / taps.product();
  SymbolicShape stored = padded;
  stored.insert(stored.end(), {shape[0], channels});
  const ValueId zeros = n.broadcast(n.scalar(0, columns), stored);
  if (!n.require(n.graph().assume(equal(channels * taps.product(), shape[1])) &&
                     n.graph().assume(equal(positions.product(), shape[2])),
                 "the input must be [batch, channels x elements of a block, blocks]")) {
    return;
  }

  ValueId places = n.indices({0});
  for (int axis = 0; axis < axes; ++axis) {
    places = with_multiples(n, places, taps[axis], slides[axis].dilation * padded.product(axis + 1, axes));
  }
  for (int axis = 0; axis < axes; ++axis) {
    places = with_multiples(n, places, positions[axis], slides[axis].stride * padded.product(axis + 1, axes));
  }
  const Dim planes = shape[0] * channels;
  const ValueId updates = n.permute(n.reshape(columns, {planes, taps.product() * shape[2]}), {1, 0});
  const ValueId sums =
      n.add(ops::Scatter{Formula::Add}, {n.reshape(zeros, {padded.product(), planes}), places, updates});
  Operand image{n.reshape(sums, stored), {}};
  for (int axis = 0; axis < axes; ++axis) {
    image.id = n.slice(image.id, axis, slides[axis].before, slides[axis].before + size[axis]);
  }
  for (int axis = 0; axis < axes + 2; ++axis) image.order.push_back((axis + 2) % (axes + 2));
  n.set_output(image);
}

void max_unpool(NodeImport& n) {
  const ValueId values = n.input(0);
  const ValueId indices = n.input(1);
  SymbolicShape shape = n.dims(values);
  const Slides slides = read_slides(n, shape.example(), n.list("kernel_shape"));
  for (std::size_t i = 0; i < slides.size(); ++i) {
    shape[i + 2] = (shape[i + 2] - 1) * slides[i].stride + slides[i].reach() - slides[i].before - slides[i].after;
  }
  // In any other shape, ONNX's tests and ONNX Runtime disagree on what the indices count.
  if (n.has_input(2) && to_dims(n.known_integers(2, "the output's shape")) != shape.example()) {
    n.refuse_parameters(
        unsupported("the output's shape must be the one that the window gives", "that is ", shape.example()));
  }
  if (n.has_input(2)) n.graph().fix_shape(values);
  const auto flat = [&](ValueId id) { return n.reshape(id, {n.dims(id).product()}); };
  const ValueId lists[] = {flat(n.broadcast(n.scalar(0, values), shape)), flat(indices), flat(values)};
  n.set_output(n.reshape(decompositions::scatter_elements(n, lists[0], lists[1], lists[2], 0, {}), shape));
}

constexpr OperatorImport kPatchOperators[] = {
    {"Col2Im", columns_to_image},
    {"MaxUnpool", max_unpool},
};

}  // namespace

OperatorTable patch_operators() { return kPatchOperators; }

}  // namespace trefoil::onnx

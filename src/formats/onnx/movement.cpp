// Operators that move elements by rules that are known in advance.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fixed_point.h"
#include "core/types.h"
#include "formats/onnx/operators.h"
#include "graph/decompositions/decompositions.h"
#include "ops/checks.h"

namespace trefoil::onnx {
namespace {

void reshape(NodeImport& n) {
  const Operand x = n.operand(0);
  const Shape from = n.file_shape(x);
  op::Reshape wanted{to_dims(n.known_integers(1, "the shape"))};
  for (int axis = 0; axis < std::min(wanted.shape.rank(), from.rank()); ++axis) {
    if (wanted.shape[axis] == 0 && !n.flag("allowzero")) wanted.shape[axis] = from[axis];
  }
  const TensorInfo input(from, n.type(x.id));
  TensorInfo output;
  if (n.ok() && n.check(ops::infer(wanted, {&input}, output))) n.set_output(n.reshaped(x, output.shape()));
}

void flatten(NodeImport& n) {
  const Operand x = n.operand(0);
  const Shape from = n.file_shape(x);
  const int wanted = n.integer("axis", 1);
  const int axis = wanted == from.rank() ? wanted : n.axis(x.id, wanted);
  n.set_output(n.reshaped(x, {product(from, 0, axis), product(from, axis, from.rank())}));
}

void squeeze(NodeImport& n) {
  const Operand x = n.operand(0);
  const Shape from = n.file_shape(x);
  Dims axes = n.checked_axes(n.list_or_input("axes", 1), from.rank());
  if (axes.rank() == 0 && !n.has_input(1)) {
    for (int axis = 0; axis < from.rank(); ++axis) {
      if (from[axis] == 1) axes.push_back(axis);
    }
  }
  for (const int axis : axes) n.require(from[axis] == 1, "only an axis of extent 1 can be squeezed");
  n.set_output(n.squeezed(x, axes));
}

void unsqueeze(NodeImport& n) {
  const Operand x = n.operand(0);
  const Shape from = n.file_shape(x);
  const Integers listed = n.list_or_input("axes", 1);
  const int rank = from.rank() + static_cast<int>(listed.size());
  const Dims axes = n.checked_axes(listed, rank);
  if (!n.ok()) return;
  Shape to;
  for (int axis = 0, next = 0; axis < rank; ++axis) to.push_back(contains(axes, axis) ? 1 : from[next++]);
  n.set_output(n.reshaped(x, to));
}

void transpose(NodeImport& n) {
  const Operand x = n.operand(0);
  Integers reversed(x.order.rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  const Operand renamed{x.id, n.checked_axes(n.list("perm", reversed), x.order.rank())};
  if (!n.require(renamed.order.rank() == x.order.rank(), "the order must name each axis once")) return;
  Dims order;
  for (const int axis : x.order) order.push_back(renamed.position(axis));
  n.set_output({x.id, order});
}

void concatenate(NodeImport& n) {
  std::vector<Operand> parts;
  for (std::size_t i = 0; i < n.input_count(); ++i) parts.push_back(n.operand(i));
  n.set_output(concatenation(n, parts));
}

void split(NodeImport& n) {
  const Operand x = n.operand(0);
  const int axis = x.position(n.axis(x.id, n.integer("axis", 0)));
  const std::int32_t extent = n.shape(x.id)[axis];
  const auto count = static_cast<std::int32_t>(n.output_count());
  Integers sizes = n.list_or_input("split", 1);
  n.require(n.integer("num_outputs", count) == count, "num_outputs must be the number of outputs");
  if (sizes.empty()) {
    for (std::int32_t i = 0, left = extent; i < count; ++i, left -= sizes.back()) {
      sizes.push_back(std::min(left, divide_up(extent, count)));
    }
  }
  const bool fits = sizes.size() == n.output_count() && std::accumulate(sizes.begin(), sizes.end(), 0LL) == extent &&
                    std::all_of(sizes.begin(), sizes.end(), [](std::int32_t size) { return size >= 0; });
  if (!n.require(fits, "one size is needed for each output, and they must add up to the axis")) return;
  for (std::int32_t i = 0, first = 0; i < count; first += sizes[i++]) {
    n.set_output({n.slice(x.id, axis, first, first + sizes[i]), x.order}, i);
  }
}

// The list, or else the first `count` axes.
Dims axes_or_leading(NodeImport& n, Integers listed, std::size_t count, int rank) {
  if (listed.empty()) {
    listed.resize(count);
    std::iota(listed.begin(), listed.end(), 0);
  }
  n.require(listed.size() == count, "the lists must have one entry for each of the axes");
  return n.checked_axes(listed, rank);
}

void slice(NodeImport& n) {
  const Operand x = n.operand(0);
  const int rank = x.order.rank();
  const Integers starts = n.list_or_input("starts", 1);
  const Integers ends = n.list_or_input("ends", 2);
  const Dims axes = axes_or_leading(n, n.list_or_input("axes", 3), starts.size(), rank);
  const Integers steps = n.has_input(4) ? n.known_integers(4, "the steps") : Integers(starts.size(), 1);
  if (!n.require(ends.size() == starts.size() && steps.size() == starts.size(), "each start needs an end and a step")) {
    return;
  }
  const Shape extents = n.shape(x.id);
  op::StridedSlice picked{filled(rank, 0), extents, filled(rank, 1)};
  bool is_whole = true;
  for (int i = 0; i < axes.rank(); ++i) {
    const int axis = x.position(axes[i]);
    // Unlike in NumPy, going backwards from before the start still takes the first element.
    picked.begin[axis] = std::max(starts[i], -extents[axis]);
    picked.end[axis] = ends[i];
    picked.step[axis] = steps[i];
    is_whole = is_whole && starts[i] == 0 && ends[i] >= extents[axis] && steps[i] == 1;
  }
  n.set_output({is_whole ? x.id : n.add(picked, {x.id}), x.order});
}

std::optional<decompositions::Border> border_of(NodeImport& n) {
  const std::string mode = n.choice("mode", {"constant", "edge", "reflect", "wrap"});
  if (mode == "edge") return decompositions::Border::Edge;
  if (mode == "reflect") return decompositions::Border::Reflect;
  if (mode == "wrap") return decompositions::Border::Wrap;
  return std::nullopt;
}

void pad(NodeImport& n) {
  const Operand x = n.operand(0);
  const int rank = x.order.rank();
  const Integers pads = n.list_or_input("pads", 1);
  const Dims axes = axes_or_leading(n, n.list_or_input("axes", 3), pads.size() / 2, rank);
  if (!n.require(pads.size() % 2 == 0, "padding is needed for both ends of each axis")) return;
  op::Pad grown{filled(rank, 0), filled(rank, 0), n.real("value", 0)};
  ValueId kept = x.id;
  for (int i = 0; i < axes.rank(); ++i) {
    const int axis = x.position(axes[i]);
    const std::int64_t before = pads[i];
    const std::int64_t after = pads[i + axes.rank()];
    grown.before[axis] = std::max(pads[i], 0);
    grown.after[axis] = std::max(pads[i + axes.rank()], 0);
    // Negative padding crops.
    const std::int32_t first = saturate(grown.before[axis] - before);
    const std::int32_t last = saturate(n.shape(kept)[axis] + after - grown.after[axis]);
    if (!n.require(first <= last, "more is cropped than there is")) return;
    kept = n.slice(kept, axis, first, last);
  }
  const std::optional<decompositions::Border> border = border_of(n);
  if (grown.before == filled(rank, 0) && grown.after == grown.before) return n.set_output({kept, x.order});
  if (border) return n.set_output({decompositions::pad(n, kept, grown.before, grown.after, *border), x.order});
  if (n.has_input(2)) {
    const ValueId value = n.reshape(n.input(2), {});
    if (n.is_constant(value)) grown.value = n.known_value(2, "the value");
    if (!n.is_constant(value) || (n.type(value) == DataType::S64 && std::abs(grown.value) > INT32_MAX)) {
      return n.set_output({decompositions::pad_with(n, kept, grown.before, grown.after, value), x.order});
    }
  }
  n.set_output({n.add(grown, {kept}), x.order});
}

void expand(NodeImport& n) {
  const Operand x = n.operand(0);
  const Shape wanted = to_dims(n.known_integers(1, "the shape"));
  Shape shape;
  if (wanted.overflowed() || !ops::broadcast(n.file_shape(x), wanted, shape)) {
    n.fail(invalid("the shapes do not broadcast", n.file_shape(x), " and ", wanted));
  }
  if (shape.rank() == x.order.rank()) return n.set_output({n.broadcast(x.id, x.stored(shape)), x.order});
  n.set_output(n.broadcast(n.in_file_order(x), shape));
}

void tile(NodeImport& n) {
  const Operand x = n.operand(0);
  const Integers repeats = n.known_integers(1, "the repeats");
  n.require(static_cast<int>(repeats.size()) == x.order.rank(), "one count is needed for each axis");
  n.set_output({decompositions::tile(n, x.id, x.stored(to_dims(repeats))), x.order});
}

void depth_to_space(NodeImport& n) {
  const auto order = n.choice("mode", {"DCR", "CRD"}) == "CRD" ? decompositions::BlockOrder::ChannelsOutside
                                                               : decompositions::BlockOrder::ChannelsInside;
  const ValueId image = n.arrange(n.operand(0), channels_last(4));
  n.set_output({decompositions::depth_to_space(n, image, n.integer("blocksize", 0), order), channels_last(4)});
}

void space_to_depth(NodeImport& n) {
  n.choice("mode", {"DCR"});
  const ValueId image = n.arrange(n.operand(0), channels_last(4));
  n.set_output({decompositions::space_to_depth(n, image, n.integer("blocksize", 0)), channels_last(4)});
}

constexpr OperatorImport kMovementOperators[] = {
    {"Concat", concatenate},
    {"DepthToSpace", depth_to_space},
    {"Expand", expand},
    {"Flatten", flatten},
    {"Pad", pad},
    {"Reshape", reshape},
    {"Slice", slice},
    {"SpaceToDepth", space_to_depth},
    {"Split", split},
    {"Squeeze", squeeze},
    {"Tile", tile},
    {"Transpose", transpose},
    {"Unsqueeze", unsqueeze},
};

}  // namespace

Operand concatenation(NodeImport& n, const std::vector<Operand>& parts) {
  if (!n.require(!parts.empty(), "at least one input is needed")) return {};
  if (parts.size() == 1) return parts[0];
  const auto has_same_rank = [&](const Operand& part) { return part.order.rank() == parts[0].order.rank(); };
  if (!n.require(std::all_of(parts.begin(), parts.end(), has_same_rank), "inputs must have one rank")) return {};
  const std::vector<Operand> alike = n.aligned(parts);
  std::vector<ValueId> ids;
  ids.reserve(alike.size());
  for (const Operand& part : alike) ids.push_back(part.id);
  const int axis = alike[0].position(n.axis(ids[0], n.integer("axis", 0)));
  return {n.add(op::Concatenate{axis}, ids), alike[0].order};
}

OperatorTable movement_operators() { return kMovementOperators; }

}  // namespace trefoil::onnx

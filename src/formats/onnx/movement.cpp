// Operators that move elements by rules that follow from shapes and parameters.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fixed_point.h"
#include "core/types.h"
#include "formats/onnx/operators.h"
#include "graph/decompositions/decompositions.h"
#include "graph/shapes/inference.h"
#include "ops/checks.h"

namespace trefoil::onnx {
namespace {

// An extent that is 0 stands for the input's, and one that is -1 for whatever is left.
Dim new_extent(NodeImport& n, Dim given, std::optional<Dim> own) {
  graph::Graph& graph = n.graph();
  if (given == own) return given;
  if (graph.assume(less(given, 0))) return graph.expect(given);
  if (!own || n.flag("allowzero")) return given;
  // A count of results is often 0, and an input's length seldom.
  if (given.depends_on_data()) return select(equal(given, 0), *own, given);
  return graph.assume(equal(given, 0)) ? *own : given;
}

void reshape(NodeImport& n) {
  const Operand x = n.operand(0);
  const SymbolicShape from = n.file_dims(x);
  SymbolicShape to = n.sizes(1, "the shape", /*guess=*/1);
  for (int axis = 0; axis < to.rank(); ++axis) {
    to[axis] = new_extent(n, to[axis], axis < from.rank() ? std::optional(from[axis]) : std::nullopt);
  }
  const TensorInfo input(from.example(), n.type(x.id));
  TensorInfo output;
  if (!n.ok() || !n.check(ops::infer(op::Reshape{to.example()}, {&input}, output))) return;
  n.set_output(n.reshaped(x, graph::with_free_axis(n.graph(), to, from)));
}

void flatten(NodeImport& n) {
  const Operand x = n.operand(0);
  const SymbolicShape from = n.file_dims(x);
  const int wanted = n.integer("axis", 1);
  const int axis = wanted == from.rank() ? wanted : n.axis(x.id, wanted);
  n.set_output(n.reshaped(x, {from.product(0, axis), from.product(axis, from.rank())}));
}

void squeeze(NodeImport& n) {
  const Operand x = n.operand(0);
  const SymbolicShape from = n.file_dims(x);
  const auto is_one = [&](int axis) { return n.graph().assume(equal(from[axis], 1)); };
  Dims axes = n.checked_axes(n.list_or_input("axes", 1), from.rank());
  if (axes.rank() == 0 && !n.has_input(1)) {
    for (int axis = 0; axis < from.rank(); ++axis) {
      if (!is_one(axis)) continue;
      // The nodes after this one could not tell that their rank came from a guess. A run will show the true extent.
      n.require(!from[axis].is_guess(), "the rank depends on values");
      axes.push_back(axis);
    }
  }
  for (const int axis : axes) n.require(is_one(axis), "only an axis of extent 1 can be squeezed");
  n.set_output(n.squeezed(x, axes));
}

void unsqueeze(NodeImport& n) {
  const Operand x = n.operand(0);
  const SymbolicShape from = n.file_dims(x);
  const Integers listed = n.list_or_input("axes", 1);
  const int rank = from.rank() + static_cast<int>(listed.size());
  const Dims axes = n.checked_axes(listed, rank);
  if (!n.ok()) return;
  SymbolicShape to;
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
  if (!n.ok()) return;
  const Dim extent = n.dims(x.id)[axis];
  const auto count = static_cast<std::int32_t>(n.output_count());
  SymbolicShape sizes = n.sizes_or_list("split", 1, /*guess=*/1);
  n.require(n.integer("num_outputs", count) == count, "num_outputs must be the number of outputs");
  if (sizes.empty()) {
    for (Dim left = extent; sizes.rank() < count; left = left - sizes.back())
      sizes.push_back(minimum(left, (extent + (count - 1)) / count));
  }
  const auto is_negative = [&](Dim size) { return n.graph().assume(less(size, 0)); };
  const bool fits = sizes.rank() == count &&
                    n.graph().assume(equal(std::accumulate(sizes.begin(), sizes.end(), Dim(0)), extent)) &&
                    std::none_of(sizes.begin(), sizes.end(), is_negative);
  if (!n.require(fits, "one size is needed for each output, and they must add up to the axis")) return;
  Dim first = 0;
  for (std::int32_t i = 0; i < count; first = first + sizes[i++]) {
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
  const SymbolicShape starts = n.sizes_or_list("starts", 1, /*guess=*/0);
  const SymbolicShape ends = n.sizes_or_list("ends", 2, kGuessedLength);
  const Dims axes = axes_or_leading(n, n.list_or_input("axes", 3), starts.size(), rank);
  const Integers steps = n.has_input(4) ? n.known_integers(4, "the steps") : Integers(starts.size(), 1);
  if (!n.require(ends.size() == starts.size() && steps.size() == starts.size(), "each start needs an end and a step")) {
    return;
  }
  const SymbolicShape extents = n.dims(x.id);
  SymbolicShape begin = filled(rank, 0);
  SymbolicShape end = filled(rank, INT32_MAX);
  Dims step = filled(rank, 1);
  for (int i = 0; i < axes.rank(); ++i) {
    const int axis = x.position(axes[i]);
    // Unlike in NumPy, going backwards from before the start still takes the first element.
    begin[axis] = steps[i] < 0 ? maximum(starts[i], 0 - extents[axis]) : starts[i];
    end[axis] = ends[i];
    step[axis] = steps[i];
  }
  n.set_output({n.slice(x.id, begin, end, step), x.order});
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
  const SymbolicShape pads = n.sizes_or_list("pads", 1, /*guess=*/1);
  const Dims axes = axes_or_leading(n, n.list_or_input("axes", 3), pads.size() / 2, rank);
  if (!n.require(pads.size() % 2 == 0, "padding is needed for both ends of each axis")) return;
  SymbolicShape before = filled(rank, 0);
  SymbolicShape after = before;
  ValueId kept = x.id;
  for (int i = 0; i < axes.rank(); ++i) {
    const int axis = x.position(axes[i]);
    const auto without_cropping = [&](Dim amount) { return n.graph().assume(less(amount, 0)) ? 0 : amount; };
    before[axis] = without_cropping(pads[i]);
    after[axis] = without_cropping(pads[i + axes.rank()]);
    // Negative padding crops.
    const Dim first = before[axis] - pads[i];
    const Dim last = n.dims(x.id)[axis] + pads[i + axes.rank()] - after[axis];
    if (!n.require(!n.graph().assume(less(last, first)), "more is cropped than there is")) return;
    kept = n.slice(kept, axis, first, last);
  }
  const std::optional<decompositions::Border> border = border_of(n);
  const auto fixed = [&](const SymbolicShape& amounts) {
    for (const Dim amount : amounts) n.graph().fix(amount);
    return amounts.example();
  };
  if (before == SymbolicShape(filled(rank, 0)) && after == before) return n.set_output({kept, x.order});
  if (border) return n.set_output({decompositions::pad(n, kept, fixed(before), fixed(after), *border), x.order});
  double number = n.real("value", 0);
  if (n.has_input(2)) {
    const ValueId value = n.reshape(n.input(2), {});
    if (n.is_constant(value)) number = n.known_value(2, "the value");
    if (!n.is_constant(value) || (n.type(value) == DataType::S64 && std::abs(number) > INT32_MAX)) {
      return n.set_output({decompositions::pad_with(n, kept, fixed(before), fixed(after), value), x.order});
    }
  }
  n.set_output({n.pad(kept, before, after, number), x.order});
}

// An odd element is cropped from the end, or added there.
void crop_or_pad_around_centre(NodeImport& n) {
  const Operand x = n.operand(0);
  const SymbolicShape wanted = n.sizes(1, "the shape", kGuessedLength);
  const Dims axes = axes_or_leading(n, n.list("axes"), wanted.size(), x.order.rank());
  SymbolicShape before = filled(x.order.rank(), 0);
  SymbolicShape after = before;
  ValueId kept = x.id;
  for (int i = 0; i < axes.rank(); ++i) {
    if (!n.require(!n.graph().assume(less(wanted[i], 0)), "the shape cannot be negative")) return;
    const int axis = x.position(axes[i]);
    const Dim extent = n.dims(x.id)[axis];
    const Dim length = minimum(extent, wanted[i]);
    const Dim first = (extent - length) / 2;
    kept = n.slice(kept, axis, first, first + length);
    before[axis] = (wanted[i] - length) / 2;
    after[axis] = wanted[i] - length - before[axis];
  }
  n.set_output({n.pad(kept, before, after, 0), x.order});
}

void expand(NodeImport& n) {
  const Operand x = n.operand(0);
  const SymbolicShape from = n.file_dims(x);
  const SymbolicShape wanted = n.sizes(1, "the shape", /*guess=*/1);
  Shape example;
  if (wanted.rank() > kMaxRank || !ops::broadcast(from.example(), wanted.example(), example)) {
    n.fail(invalid("the shapes do not broadcast", from.example(), " and ", wanted.example()));
  }
  if (!n.ok()) return;
  const SymbolicShape shape = graph::broadcast_shape(n.graph(), from, wanted);
  // No operator sees the extents that were asked for, so guards must check those that the result does not have.
  for (int from_end = 1; from_end <= wanted.rank(); ++from_end) {
    const Dim asked = wanted[wanted.rank() - from_end];
    n.graph().assume(maximum(equal(asked, 1), equal(asked, shape[shape.rank() - from_end])));
  }
  if (shape.rank() == x.order.rank()) return n.set_output({n.broadcast(x.id, x.stored(shape)), x.order});
  n.set_output(n.broadcast(n.in_file_order(x), shape));
}

void tile(NodeImport& n) {
  const Operand x = n.operand(0);
  const SymbolicShape repeats = n.sizes(1, "the repeats", /*guess=*/1);
  n.require(repeats.rank() == x.order.rank(), "one count is needed for each axis");
  n.set_output({decompositions::tile(n, x.id, x.stored(repeats)), x.order});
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
    {"CenterCropPad", crop_or_pad_around_centre},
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
  // An input that is lengthened may be a cache. That can grow in place only if it stays in its own order.
  const std::vector<ValueId>& inputs = n.graph().inputs;
  const int file_axis = n.axis(parts[0].id, n.integer("axis", 0));
  if (!n.ok()) return {};
  const bool may_be_cache = !n.file_dims(parts[0])[file_axis].is_fixed() &&
                            n.graph().values[parts[0].id].producer < 0 &&
                            std::find(inputs.begin(), inputs.end(), parts[0].id) != inputs.end();
  std::vector<Operand> alike = may_be_cache ? parts : n.aligned(parts);
  for (Operand& part : alike) part = {n.arrange(part, alike[0].order), alike[0].order};
  std::vector<ValueId> ids;
  ids.reserve(alike.size());
  for (const Operand& part : alike) ids.push_back(part.id);
  return {n.add(op::Concatenate{alike[0].position(file_axis)}, ids), alike[0].order};
}

OperatorTable movement_operators() { return kMovementOperators; }

}  // namespace trefoil::onnx

// Each decomposition turns its indices into row numbers, for one Gather or Scatter.
//
// Only Gather checks indices. So a coordinate becomes an offset by a gather from a table of its axis's offsets, which
// checks it against that axis before any arithmetic could move it into range.
#include <algorithm>

#include "backend/host_device.h"
#include "core/error.h"
#include "core/types.h"
#include "graph/decompositions/decompositions.h"
#include "reference/reference.h"

namespace trefoil::decompositions {
namespace {

SymbolicShape axes_of(const SymbolicShape& shape, int first, int end) {
  return {shape.begin() + first, shape.begin() + std::max(first, end)};
}

SymbolicShape axes_from(const SymbolicShape& shape, int first) { return axes_of(shape, first, shape.rank()); }

SymbolicShape joined(SymbolicShape first, const SymbolicShape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// Guards keep them so.
bool are_equal(Builder& b, const SymbolicShape& first, const SymbolicShape& second) {
  return std::equal(first.begin(), first.end(), second.begin(), second.end(),
                    [&](Dim x, Dim y) { return b.graph().assume(equal(x, y)); });
}

// Lays a vector along one of `rank` axes.
ValueId along(Builder& b, ValueId vector, int axis, int rank) {
  SymbolicShape shape = b.dims(vector);
  for (int inner = axis + 1; inner < rank; ++inner) shape.push_back(1);
  return b.reshape(vector, shape);
}

ValueId scaled_by(Builder& b, ValueId numbers, Dim factor) {
  return factor == 1 ? numbers : b.times(numbers, b.number(factor));
}

bool check_indices(Builder& b, ValueId indices) {
  if (b.type(indices) == DataType::S32 || b.type(indices) == DataType::S64) return b.ok();
  return b.check(invalid("wrong data type", "the indices are ", b.info(indices), "; accepted: S32, S64"));
}

bool check_batch(Builder& b, const SymbolicShape& input, const SymbolicShape& indices, int batch_axes) {
  const bool fits = batch_axes >= 0 && batch_axes <= std::min(input.rank(), indices.rank());
  if (fits && are_equal(b, axes_of(input, 0, batch_axes), axes_of(indices, 0, batch_axes))) return b.ok();
  return b.check(invalid("the input and the indices must share their batch axes", "got ", input.example(), " and ",
                         indices.example(), " with ", batch_axes, " of them"));
}

// Constant indices are checked now, so that `validate` refuses them and no run needs to. Those that would take long to
// compute are left to the kernel.
ValueId add_gather(Builder& b, ops::Gather op, ValueId input, ValueId indices) {
  constexpr std::size_t kMostComputed = 1 << 20;
  if (!check_indices(b, indices)) return kNoValue;
  const graph::Value& value = b.graph().values[indices];
  if (op.range != IndexRange::Unchecked && value.contents &&
      (!value.is_folded || value.info.element_count() <= kMostComputed)) {
    const Dim length = b.dims(input)[op.axis];
    const GatherPlan plan{1, saturate(length.example()), 1, product(b.shape(indices)), b.type(indices), op.range};
    const Result<Memory> memory = value.contents();
    if (!b.check(memory.status())) return kNoValue;
    const std::optional<std::int64_t> bad = reference::find_bad_index(plan, memory->base.get());
    if (bad) return b.fail(ops::bad_index(*bad, plan.length, op.range));
    if (length.is_fixed()) op.range = IndexRange::Unchecked;
  }
  return b.add(op, {input, indices});
}

// Unlike a `sequence`, this may be as long as any axis, and takes no memory until it is read.
ValueId offset_table(Builder& b, Dim length, Dim step) {
  if (!length.is_fixed() || !step.is_fixed()) return scaled_by(b, b.count_up(DataType::S32, length), step);
  const std::int32_t extent = saturate(length.example());
  const std::int32_t stride = saturate(step.example());
  const TensorInfo info({extent}, DataType::S32);
  if (!b.check(check_descriptor("the offsets of an axis", info))) return kNoValue;
  const auto contents = [extent, stride]() -> Result<Memory> {
    TREFOIL_LET(memory, HostDevice::allocate_host(extent * sizeof(std::int32_t)));
    for (std::int32_t i = 0; i < extent; ++i) memory.address().as<std::int32_t>()[i] = i * stride;
    return memory;
  };
  return b.graph().add_value({"offsets", info, contents, /*is_generated=*/true});
}

// As S32, how many elements of `shape` lie before each coordinate of its `axis`.
ValueId offsets_of(Builder& b, ValueId coordinates, const SymbolicShape& shape, int axis, const ops::Gather& check) {
  const Dim stride = shape.product(axis + 1, shape.rank());
  if (check.range == IndexRange::Unchecked) return scaled_by(b, b.convert(coordinates, DataType::S32), stride);
  return add_gather(b, check, offset_table(b, shape[axis], stride), coordinates);
}

// Each tuple's place among the elements of `extents`. The tuples' axis stays, with a length of 1.
ValueId flatten_tuples(Builder& b, ValueId tuples, const SymbolicShape& extents, const ops::Gather& check) {
  ValueId places = kNoValue;
  for (int axis = 0; axis < extents.rank(); ++axis) {
    const ValueId offsets = offsets_of(b, b.slice(tuples, -1, axis, axis + 1), extents, axis, check);
    places = axis == 0 ? offsets : b.plus(places, offsets);
  }
  return places;
}

// The axes of the input that the tuples address.
SymbolicShape addressed_axes(Builder& b, const SymbolicShape& input, const SymbolicShape& tuples, int batch_axes) {
  const auto count = static_cast<int>(tuples.rank() > batch_axes ? b.graph().expect(tuples.back()) : 0);
  if (count >= 1 && count <= input.rank() - batch_axes) return axes_of(input, batch_axes, batch_axes + count);
  b.fail(invalid("the indices' last axis must address some of the input's axes", "got ", tuples.example(), " for ",
                 input.example()));
  return {};
}

// For S32 rows {batch, count}, each among its own batch's `length`.
ValueId across_batches(Builder& b, ValueId rows, Dim batches, Dim length) {
  return batches == 1 ? rows : b.plus(rows, along(b, offset_table(b, batches, length), 0, 2));
}

// The place in the input of each element, whose other coordinates are its own.
ValueId flatten_elements(Builder& b, ValueId coordinates, const SymbolicShape& input, int axis,
                         const ops::Gather& check) {
  const SymbolicShape shape = b.dims(coordinates);
  bool fits = shape.rank() == input.rank();
  for (int other = 0; fits && other < input.rank(); ++other) {
    fits = other == axis || !b.graph().assume(less(input[other], shape[other]));
  }
  if (!fits) {
    return b.fail(invalid("the indices must lie within the input on the other axes", "got ", shape.example(),
                          " for axis ", axis, " of ", input.example()));
  }
  ValueId places = offsets_of(b, coordinates, input, axis, check);
  for (int other = 0; other < input.rank(); ++other) {
    if (other == axis || shape[other] == 1) continue;
    const ValueId offsets = offset_table(b, shape[other], input.product(other + 1, input.rank()));
    places = b.plus(places, along(b, offsets, other, input.rank()));
  }
  return places;
}

// As flatten_elements, but for whole rows if the coordinates only repeat along the last axes, as PyTorch's
// `index.expand(...)` does. `axes` becomes the number of axes before the rows.
ValueId flatten_rows(Builder& b, ValueId coordinates, const SymbolicShape& input, int axis, const ops::Gather& check,
                     int& axes) {
  const graph::Graph& graph = b.graph();
  const int producer = graph.values[coordinates].producer;
  const bool is_broadcast = producer >= 0 && graph.nodes[producer].operation.as<ops::Broadcast>() != nullptr;
  const ValueId source = is_broadcast ? graph.nodes[producer].inputs[0] : coordinates;
  const SymbolicShape from = b.dims(source), to = b.dims(coordinates);
  axes = input.rank();
  const bool has_rank = from.rank() == axes && to.rank() == axes;
  while (has_rank && axes > axis + 1 && from[axes - 1] == 1 && to[axes - 1] == input[axes - 1]) --axes;
  if (axes < input.rank()) coordinates = b.broadcast(b.reshape(source, axes_of(from, 0, axes)), axes_of(to, 0, axes));
  return flatten_elements(b, coordinates, axes_of(input, 0, axes), axis, check);
}

// Puts the updates in the rows that the input's first `axes` make.
ValueId scatter_rows(Builder& b, ValueId input, int axes, ValueId rows, ValueId updates, const ops::Scatter& how) {
  if (!b.ok()) return kNoValue;
  const SymbolicShape shape = b.dims(input);
  const Dim inner = shape.product(axes, shape.rank());
  const Dim count = b.dims(rows).product();
  const std::vector<ValueId> operands{b.reshape(input, {shape.product(0, axes), inner}), b.reshape(rows, {count}),
                                      b.reshape(updates, {count, inner})};
  return b.reshape(b.add(how, operands), shape);
}

bool check_updates(Builder& b, ValueId updates, const SymbolicShape& expected) {
  if (are_equal(b, b.dims(updates), expected)) return b.ok();
  return b.check(
      invalid("wrong shape", "the updates are ", b.dims(updates).example(), "; expected ", expected.example()));
}

}  // namespace

ValueId sequence(Builder& b, DataType type, double count, double first, double step) {
  if (!b.check_table("a sequence", count)) return kNoValue;
  std::vector<double> values(static_cast<std::size_t>(count));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = first + static_cast<double>(i) * step;
  return b.constant(TensorInfo({static_cast<std::int32_t>(count)}, type), values);
}

ValueId range(Builder& b, DataType type, Dim start, Dim limit, std::int64_t step) {
  const Dim distance = step > 0 ? limit - start : start - limit;
  ValueId numbers = b.count_up(type, (maximum(distance, 0) + (std::abs(step) - 1)) / std::abs(step));
  if (step != 1) numbers = b.times(numbers, b.literal({Shape{}, type}, {step}));
  return start == 0 ? numbers : b.plus(numbers, b.literal({Shape{}, type}, {start}));
}

ValueId gather(Builder& b, ValueId input, ValueId indices, int axis, int batch_axes, IndexRange range) {
  axis = b.axis(input, axis);
  if (batch_axes < 0) batch_axes += b.rank(indices);
  if (batch_axes == 0) return add_gather(b, {axis, range}, input, indices);
  const SymbolicShape shape = b.dims(input);
  const SymbolicShape picks = b.dims(indices);
  if (!check_indices(b, indices) || !check_batch(b, shape, picks, batch_axes)) return kNoValue;
  if (axis < batch_axes) return b.fail(invalid("the axis is among the batch axes", "got ", axis, " and ", batch_axes));

  const Dim batches = shape.product(0, batch_axes);
  const Dim between = shape.product(batch_axes, axis);
  const Dim inner = shape.product(axis + 1, shape.rank());
  const ValueId lists = b.reshape(indices, {batches, picks.product(batch_axes, picks.rank())});
  const ValueId rows = across_batches(b, offsets_of(b, lists, {shape[axis]}, 0, {0, range}), batches, shape[axis]);
  const ValueId table = b.move_axis(b.reshape(input, {batches, between, shape[axis], inner}), 0, 1);
  const ValueId picked = b.add(ops::Gather{1}, {b.reshape(table, {between, batches * shape[axis], inner}), rows});
  return b.reshape(b.move_axis(picked, 1, 0),
                   joined(joined(axes_of(shape, 0, axis), axes_from(picks, batch_axes)), axes_from(shape, axis + 1)));
}

ValueId gather_nd(Builder& b, ValueId input, ValueId indices, int batch_axes, IndexRange range) {
  const SymbolicShape shape = b.dims(input);
  const SymbolicShape picks = b.dims(indices);
  if (!check_indices(b, indices) || !check_batch(b, shape, picks, batch_axes)) return kNoValue;
  const SymbolicShape extents = addressed_axes(b, shape, picks, batch_axes);
  if (!b.ok()) return kNoValue;

  const int first_inner = batch_axes + extents.rank();
  const SymbolicShape lists{shape.product(0, batch_axes), picks.product(batch_axes, picks.rank() - 1)};
  const ValueId table = b.reshape(input, {shape.product(0, first_inner), shape.product(first_inner, shape.rank())});
  // With one axis in all, the indices are already rows.
  ValueId rows = indices;
  if (first_inner > 1) {
    rows = across_batches(b, b.reshape(flatten_tuples(b, indices, extents, {0, range}), lists), lists[0],
                          extents.product());
    range = IndexRange::Unchecked;
  }
  return b.reshape(add_gather(b, {0, range}, table, b.reshape(rows, lists)),
                   joined(axes_of(picks, 0, picks.rank() - 1), axes_from(shape, first_inner)));
}

ValueId gather_elements(Builder& b, ValueId input, ValueId indices, int axis, IndexRange range) {
  const SymbolicShape shape = b.dims(input);
  axis = b.axis(input, axis);
  if (!check_indices(b, indices)) return kNoValue;
  int axes = 0;
  const ValueId rows = flatten_rows(b, indices, shape, axis, {0, range}, axes);
  return b.add(ops::Gather{0}, {b.reshape(input, joined({shape.product(0, axes)}, axes_from(shape, axes))), rows});
}

ValueId scatter_nd(Builder& b, ValueId input, ValueId indices, ValueId updates, const ops::Scatter& how,
                   IndexRange range) {
  const SymbolicShape shape = b.dims(input);
  const SymbolicShape picks = b.dims(indices);
  if (!check_indices(b, indices)) return kNoValue;
  const SymbolicShape extents = addressed_axes(b, shape, picks, 0);
  if (!b.ok()) return kNoValue;
  if (!check_updates(b, updates, joined(axes_of(picks, 0, picks.rank() - 1), axes_from(shape, extents.rank())))) {
    return kNoValue;
  }
  const ValueId rows = flatten_tuples(b, indices, extents, {0, range, /*serves_scatter=*/true});
  return scatter_rows(b, input, extents.rank(), rows, updates, how);
}

ValueId scatter_elements(Builder& b, ValueId input, ValueId indices, ValueId updates, int axis,
                         const ops::Scatter& how) {
  const SymbolicShape shape = b.dims(input);
  axis = b.axis(input, axis);
  if (!check_indices(b, indices) || !check_updates(b, updates, b.dims(indices))) return kNoValue;
  int axes = 0;
  const ValueId rows = flatten_rows(b, indices, shape, axis, {0, IndexRange::Signed, /*serves_scatter=*/true}, axes);
  return scatter_rows(b, input, axes, rows, updates, how);
}

ValueId from_start(Builder& b, ValueId indices, ValueId extents) {
  const ValueId is_negative = b.apply(Formula::Less, {indices, b.scalar(0, indices)});
  return b.apply(Formula::Select, {is_negative, b.plus(indices, extents), indices});
}

ValueId one_hot(Builder& b, ValueId indices, std::int32_t depth, int axis, ValueId on, ValueId off) {
  if (!check_indices(b, indices)) return kNoValue;
  const ValueId spread = b.add(op::ExpandDims{axis}, {indices});
  const ValueId classes = along(b, sequence(b, b.type(indices), depth), b.axis(spread, axis), b.rank(spread));
  return b.apply(Formula::Select, {b.apply(Formula::Equal, {spread, classes}), b.reshape(on, {}), b.reshape(off, {})});
}

}  // namespace trefoil::decompositions

// TFLite's operators that pick, rearrange or make up elements, said through a builder.
#include <algorithm>
#include <cmath>

#include "formats/tflite/composition.h"
#include "formats/tflite/dynamic_range.h"
#include "ops/checks.h"

namespace trefoil::tflite {
namespace {

ValueId gather_indices(Composition& b) {
  return b.type(b.input(1)) == DataType::S16 ? b.convert(b.input(1), DataType::S32) : b.input(1);
}

ValueId gather(Composition& b) {
  using namespace schema::gather;
  // LiteRT refuses negative indices, but the files that Trefoil 0.1 quantised from ONNX count them from the end.
  const bool is_signed = b.is_constant(b.input(1)) || b.node().is_from_quantizer();
  const IndexRange range = is_signed ? IndexRange::Signed : IndexRange::NonNegative;
  return decompositions::gather(b, b.input(0), gather_indices(b), b.option(kAxis), b.option(kBatchAxes), range);
}

ValueId gather_nd(Composition& b) {
  return decompositions::gather_nd(b, b.input(0), gather_indices(b), 0, IndexRange::NonNegative);
}

// A table with one scale stays quantised, and only the rows that were looked up become floats.
Status embedding_lookup(NodeImport& node) {
  if (node.tensor(node.input(1)).blocks != nullptr) return finish_with_block_rows(node);
  const DataType type = node.type(node.input(1));
  const bool has_row_scales = type == DataType::QSYMM8_PER_CHANNEL && node.tensor(node.input(1)).channel_axis == 0 &&
                              node.graph().values[node.input(1)].contents;
  if (has_row_scales && node.type(node.output()) == DataType::F32 && node.workspace().request.is_for_cpu) {
    return finish_with_integer_rows(node);
  }
  TREFOIL_LET(stored, is_float(node.type(node.output())) ? node.as_signed(node.input(1)) : node.input(1));
  TREFOIL_LET(table, type == DataType::QSYMM8_PER_CHANNEL ? node.dequantized(stored) : stored);
  Composition b(node);
  return b.finish_all({decompositions::gather(b, table, b.input(0), 0, 0, IndexRange::NonNegative)});
}

ValueId scatter_nd(Composition& b) {
  const ValueId updates = b.input(1);
  if (is_quantized(b.type(updates))) return b.fail(unsupported("scattered sums cannot be quantised"));
  const ValueId zeros = b.broadcast(b.scalar(0, updates), b.dims(2, "the shape"));
  const Formula sum = b.type(updates) == DataType::Bool ? Formula::Maximum : Formula::Add;
  return decompositions::scatter_nd(b, zeros, b.input(0), updates, {sum}, IndexRange::NonNegative);
}

ValueId one_hot(Composition& b) {
  return decompositions::one_hot(b, b.input(0), b.integer(1, "the depth"), b.option(schema::kOneHotAxis), b.input(2),
                                 b.input(3));
}

ValueId tile(Composition& b) { return decompositions::tile(b, b.input(0), b.sizes(1, "the multiples", /*guess=*/1)); }
ValueId reverse(Composition& b) { return decompositions::reverse(b, b.input(0), b.dims(1, "the axes")); }
ValueId broadcast_to(Composition& b) { return b.broadcast(b.input(0), b.sizes(1, "the shape", /*guess=*/1)); }

Status unpack(NodeImport& node) {
  if (node.stored().outputs.empty()) return invalid("an output is needed");
  Composition b(node);
  const SymbolicShape input = b.dims(b.input(0));
  const int axis = b.axis(b.input(0), b.option(schema::kUnpackAxis));
  TREFOIL_TRY(b.status());
  const std::int64_t count = b.graph().expect(input[axis]);
  if (static_cast<std::size_t>(count) != node.stored().outputs.size()) {
    return invalid("the parts do not make up the axis", node.stored().outputs.size(), " outputs along axis ", axis,
                   " of ", input.example());
  }
  std::vector<ValueId> layers;
  for (std::int64_t i = 0; i < count; ++i) layers.push_back(b.squeezed(b.slice(b.input(0), axis, i, i + 1), axis));
  return b.finish_all(layers);
}

ValueId mirror_pad(Composition& b) {
  if (const int mode = b.option(schema::kMirrorIsSymmetric); mode > 1) {
    return b.fail(unsupported("unsupported mode", "code ", mode, "; accepted: REFLECT, SYMMETRIC"));
  }
  const op::Pad margins = b.margins(1, "the padding");
  const auto border =
      b.flag(schema::kMirrorIsSymmetric) ? decompositions::Border::Symmetric : decompositions::Border::Reflect;
  return decompositions::pad(b, b.input(0), margins.before, margins.after, border);
}

ValueId depth_to_space(Composition& b) {
  return decompositions::depth_to_space(b, b.input(0), b.option(schema::kBlockSize),
                                        decompositions::BlockOrder::ChannelsInside);
}

ValueId space_to_depth(Composition& b) {
  return decompositions::space_to_depth(b, b.input(0), b.option(schema::kBlockSize));
}

// What SPACE_TO_BATCH_ND and its inverse share. A sequence is an image one pixel wide.
struct Blocks {
  ValueId image = kNoValue;
  Size2D size{};
  Padding2D margins{};
};

Blocks read_blocks(Composition& b) {
  const Dims size = b.dims(1, "the block shape");
  const op::Pad margins = b.margins(2, "the margins");
  const Dims& before = margins.before;
  const Dims& after = margins.after;
  const int axes = b.rank(b.input(0)) - 2;
  const auto least = [](const Dims& dims) { return *std::min_element(dims.begin(), dims.end()); };
  if (axes < 1 || axes > 2 || size.rank() != axes || before.rank() != axes || after.rank() != axes || least(size) < 1 ||
      least(before) < 0 || least(after) < 0) {
    b.fail(invalid("1 or 2 spatial axes each need a positive block size and two margins", "got blocks ", size,
                   " and margins ", before, " and ", after, " for ", b.shape(b.input(0))));
    return {};
  }
  if (axes == 1) return {b.add(op::ExpandDims{2}, {b.input(0)}), {size[0], 1}, {before[0], after[0]}};
  return {b.input(0), {size[0], size[1]}, {before[0], after[0], before[1], after[1]}};
}

ValueId with_rank_of_input(Composition& b, ValueId image) {
  const Shape shape = b.shape(image);
  return b.rank(b.input(0)) == 3 ? b.reshape(image, {shape[0], shape[1], shape[3]}) : image;
}

ValueId space_to_batch(Composition& b) {
  const auto [image, block, margins] = read_blocks(b);
  return with_rank_of_input(b, decompositions::space_to_batch(b, image, {block, margins}));
}

ValueId batch_to_space(Composition& b) {
  const auto [image, block, crops] = read_blocks(b);
  return with_rank_of_input(b, decompositions::batch_to_space(b, image, {block, crops}));
}

ValueId fill(Composition& b) { return b.broadcast(b.reshape(b.input(1), {}), b.sizes(0, "the shape", kGuessedLength)); }
ValueId zeros_like(Composition& b) { return b.broadcast(b.scalar(0, b.input(0)), b.dims(b.input(0))); }

ValueId rank(Composition& b) {
  return b.constant(TensorInfo(Shape{}, DataType::S32), {static_cast<double>(b.rank(b.input(0)))});
}

// Integers whose start or limit is known only at run time.
ValueId open_range(Composition& b) {
  const SymbolicShape start = b.sizes(0, "the start", /*guess=*/0);
  const SymbolicShape limit = b.sizes(1, "the limit", kGuessedLength);
  const std::int32_t step = b.integer(2, "the step");
  if (start.size() != 1 || limit.size() != 1) return b.fail(invalid("the start and the limit must be single numbers"));
  if (step == 0 || b.graph().assume(step > 0 ? less(limit[0], start[0]) : less(start[0], limit[0]))) {
    return b.fail(
        invalid("the step must reach the limit", "got ", start[0].example(), " to ", limit[0].example(), " by ", step));
  }
  return decompositions::range(b, b.type(b.input(0)), start[0], limit[0], step);
}

// Integers are worked on as S64 constants, as a double holds only 53 bits.
ValueId range(Composition& b) {
  const bool has_open_end = !b.is_constant(b.input(0)) || !b.is_constant(b.input(1));
  if (has_open_end && b.type(b.input(0)) == DataType::S32) return open_range(b);
  const ValueId given[] = {b.as_constant(0), b.as_constant(1), b.as_constant(2)};
  const DataType type = is_float(b.type(b.input(0))) ? DataType::F32 : DataType::S64;
  const auto bound = [&](std::size_t index) { return b.convert(b.reshape(given[index], {}), type); };
  const auto number = [&](ValueId id, const char* meaning) {
    const std::vector<double> values = b.values(id, meaning);
    return values.empty() ? 0 : values[0];
  };
  const double start = number(given[0], "the start");
  const double limit = number(given[1], "the limit");
  const double step = number(given[2], "the step");
  const ValueId first = bound(0);
  const ValueId stride = bound(2);
  const ValueId back = b.minus(first, bound(1));
  // In the tensor's own precision, which decides whether the last element fits.
  const double count =
      std::ceil(-number(b.apply(is_float(type) ? Formula::Divide : Formula::FloorDivide, {back, stride}), "the count"));
  if (!std::isfinite(count) || step == 0 || number(back, "the distance") * step > 0) {
    return b.fail(invalid("the step must reach the limit", "got ", start, " to ", limit, " by ", step));
  }
  if (is_float(type)) return decompositions::sequence(b, b.type(b.input(0)), count, start, step);
  return b.plus(first, b.times(decompositions::sequence(b, type, count), stride));
}

// Writes the update over the part of the input that starts at a position, which is first moved so that the update fits.
// The position stays data: it goes into the numbers of the rows for a Scatter, and so a loop's counter costs no
// planning.
ValueId dynamic_update_slice(Composition& b) {
  const SymbolicShape whole = b.dims(b.input(0));
  const SymbolicShape part = b.dims(b.input(1));
  bool fits = part.rank() == whole.rank() && b.dims(b.input(2)) == SymbolicShape{whole.rank()};
  int row_axes = 0;  // The update spans all the axes after these.
  for (int axis = 0; fits && axis < whole.rank(); ++axis) {
    fits = !b.graph().assume(less(whole[axis], part[axis]));
    if (part[axis] != whole[axis]) row_axes = axis + 1;
  }
  if (!fits) {
    return b.fail(invalid("the update must fit the input, and have a start on each axis", "got ", b.shape(b.input(1)),
                          " and ", b.shape(b.input(2)), " for ", b.shape(b.input(0))));
  }
  const DataType type = b.type(b.input(2));
  if (type != DataType::S32 && type != DataType::S64) {
    return b.fail(invalid("wrong data type", "the start is ", type, "; accepted: S32, S64"));
  }
  if (row_axes == 0) return b.input(1);
  const auto number = [&](Dim value) { return b.literal({Shape{}, type}, {value}); };
  ValueId rows = kNoValue;
  for (int axis = 0; axis < row_axes; ++axis) {
    const ValueId wanted = b.apply(Formula::Maximum, {b.slice(b.input(2), 0, axis, axis + 1), number(0)});
    const ValueId start = b.apply(Formula::Minimum, {wanted, number(whole[axis] - part[axis])});
    const ValueId places = b.plus(b.count_up(type, part[axis]), start);
    rows =
        axis == 0 ? places : b.plus(b.times(b.reshape(rows, {part.product(0, axis), 1}), number(whole[axis])), places);
  }
  const Dim count = part.product(0, row_axes);
  const Dim inner = whole.product(row_axes, whole.rank());
  const std::vector<ValueId> operands{b.reshape(b.input(0), {whole.product(0, row_axes), inner}),
                                      b.convert(b.reshape(rows, {count}), DataType::S32),
                                      b.reshape(b.input(1), {count, inner})};
  return b.reshape(b.add(ops::Scatter{}, operands), whole);
}

Status broadcast_shapes(NodeImport& node) {
  TREFOIL_LET(first, node.dims(0, "the first shape"));
  TREFOIL_LET(second, node.dims(1, "the second shape"));
  Shape shape;
  if (!ops::broadcast(first, second, shape)) return invalid("the shapes do not broadcast", first, " and ", second);
  return node.finish_with_shape(shape);
}

// Sparse constants are made dense whenever they are read.
Status densify(NodeImport& node) {
  const graph::Value& input = node.graph().values[node.input(0)];
  if (!input.contents || input.info != node.declared(node.output())) {
    return invalid("the input must be a constant like the output", input.info, " and ", node.declared(node.output()));
  }
  graph::Value& output = node.graph().values[node.output()];
  output.info = input.info;
  output.contents = input.contents;
  output.is_folded = input.is_folded;
  return {};
}

constexpr Builtin kMovementBuiltins[] = {
    {"BATCH_TO_SPACE_ND", composed<batch_to_space>, 3},
    {"BROADCAST_ARGS", broadcast_shapes, 2},
    {"BROADCAST_TO", composed<broadcast_to>, 2},
    {"DENSIFY", densify, 1},
    {"DEPTH_TO_SPACE", composed<depth_to_space>, 1, 94},
    {"DYNAMIC_UPDATE_SLICE", composed<dynamic_update_slice>, 3},
    {"EMBEDDING_LOOKUP", embedding_lookup, 2},
    {"FILL", composed<fill>, 2},
    {"GATHER", composed<gather>, 2, 23},
    {"GATHER_ND", composed<gather_nd>, 2},
    {"MIRROR_PAD", composed<mirror_pad>, 2, 77},
    {"ONE_HOT", composed<one_hot>, 4, 61},
    {"RANGE", composed<range>, 3},
    {"RANK", composed<rank>, 1},
    {"REVERSE_V2", composed<reverse>, 2},
    {"SCATTER_ND", composed<scatter_nd>, 3},
    {"SPACE_TO_BATCH_ND", composed<space_to_batch>, 3},
    {"SPACE_TO_DEPTH", composed<space_to_depth>, 1, 19},
    {"TILE", composed<tile>, 2},
    {"UNPACK", unpack, 1, 64, Builtin::kAnyNumber},
    {"ZEROS_LIKE", composed<zeros_like>, 1},
};

}  // namespace

Span<const Builtin> movement_builtins() { return {kMovementBuiltins, std::size(kMovementBuiltins)}; }

// TFLite does this in floats, which round otherwise than its QUANTIZE. A table gives the same bytes.
Result<std::vector<ValueId>> rescale_uint8_parts(NodeImport& concatenation) {
  Composition b(concatenation);
  const QuantizationInfo to = b.result().quantization();
  std::vector<ValueId> parts = concatenation.inputs();
  if (b.result().data_type() != DataType::QASYMM8) return parts;
  for (ValueId& part : parts) {
    const QuantizationInfo from = b.quantization(part);
    if (b.type(part) != DataType::QASYMM8 || from == to) continue;
    const float factor = from.scale() * (1 / to.scale());
    const float offset = static_cast<float>(-from.zero_point()) * factor;
    std::vector<double> reals(256);
    for (std::size_t stored = 0; stored < reals.size(); ++stored) {
      reals[stored] = double{to.scale()} * std::round(static_cast<float>(stored) * factor + offset);
    }
    const ValueId table = b.constant(TensorInfo({256}, DataType::QASYMM8, to), reals);
    part = b.add(ops::Gather{}, {table, b.stored_values(part, DataType::S32)});
  }
  TREFOIL_TRY(b.status());
  return parts;
}

}  // namespace trefoil::tflite

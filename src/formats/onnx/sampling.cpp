// Operators that read an image at points which the model computes.
#include <algorithm>

#include "formats/onnx/operators.h"
#include "formats/onnx/slides.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::onnx {
namespace {

using decompositions::GridSampling;

ValueId real_number(NodeImport& n, Dim number) { return n.convert(n.number(number), DataType::F32); }

// first, first + step... as F32, along the axis that has `inner` more after it.
ValueId ramp(NodeImport& n, Dim count, Dim first, std::int32_t step, int inner) {
  SymbolicShape line = filled(inner + 1, 1);
  line[0] = count;
  const ValueId numbers = n.reshape(n.convert(n.count_up(DataType::S32, count), DataType::F32), line);
  return n.plus(n.times(numbers, real_number(n, step)), real_number(n, first));
}

void sample_grid(NodeImport& n) {
  // Operator set 20 dropped the "bi".
  const std::string mode = n.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  const std::string padding = n.choice("padding_mode", {"zeros", "border", "reflection"});
  GridSampling how;
  if (mode == "nearest") how.interpolation = GridSampling::Interpolation::Nearest;
  if (mode == "cubic" || mode == "bicubic") how.interpolation = GridSampling::Interpolation::Cubic;
  if (padding == "border") how.outside = GridSampling::Outside::Border;
  if (padding == "reflection") how.outside = GridSampling::Outside::Reflection;
  how.coordinates =
      n.flag("align_corners") ? GridSampling::Coordinates::BetweenCentres : GridSampling::Coordinates::BetweenEdges;
  const Operand x = n.operand(0);
  const Dims order = channels_last(x.order.rank());
  const ValueId images = n.arrange(x, order);
  n.set_output({decompositions::grid_sample(n, how, images, n.input(1)), order});
}

// Each axis adds its coordinates times a column of the matrix. Only the last sum is as large as the grid.
void affine_grid(NodeImport& n) {
  const ValueId theta = n.input(0);
  const SymbolicShape shape = n.dims(theta);
  const SymbolicShape size = n.sizes(1, "the size", kGuessedLength);
  const bool aligns_corners = n.flag("align_corners");
  const int axes = size.rank() - 2;
  const auto is = [&](Dim extent, Dim wanted) { return n.graph().assume(equal(extent, wanted)); };
  if (!n.require((axes == 2 || axes == 3) && shape.rank() == 3 && is(shape[1], axes) && is(shape[2], axes + 1),
                 "theta must be [batch, 2, 3] for a size of 4 numbers, or [batch, 3, 4] for one of 5")) {
    return;
  }
  SymbolicShape spread = filled(axes + 2, 1);
  spread.front() = shape[0];
  spread.back() = axes;
  const auto column = [&](int index) { return n.reshape(n.slice(theta, 2, index, index + 1), spread); };
  ValueId grid = column(axes);
  for (int index = 0; index < axes; ++index) {
    const Dim extent = size[axes + 1 - index];
    if (!n.require(!n.graph().assume(less(extent, 1)), "the size must be positive")) return;
    const ValueId from_centre = ramp(n, extent, 1 - extent, 2, index + 1);
    const ValueId coordinates = n.over(from_centre, real_number(n, aligns_corners ? maximum(extent - 1, 1) : extent));
    grid = n.plus(grid, n.times(coordinates, column(index)));
  }
  n.set_output(grid);
}

void align_regions(NodeImport& n) {
  const char* const transformation = "coordinate_transformation_mode";
  // The default changed when the attribute came.
  const bool has_half_pixels = n.choice(transformation, {"half_pixel", "output_half_pixel"}) == "half_pixel" &&
                               (n.opset() >= 16 || n.attribute(transformation) != nullptr);
  const decompositions::RegionSampling how{{n.integer("output_height", 1), n.integer("output_width", 1)},
                                           n.integer("sampling_ratio", 0),
                                           n.real("spatial_scale", 1),
                                           has_half_pixels,
                                           n.choice("mode", {"avg", "max"}) == "max"};
  const ValueId inputs[] = {n.arrange(n.operand(0), channels_last(4)), n.input(1), n.input(2)};
  n.set_output({decompositions::sample_regions(n, how, inputs[0], inputs[1], inputs[2]), channels_last(4)});
}

// Where an ordinary convolution reads: {rows, columns, 1, taps, 2}, with x before y.
ValueId undeformed_points(NodeImport& n, const Slides& slides, Dim rows, Dim columns) {
  const auto coordinates = [&](int axis, Dim count) {
    const Slide& slide = slides[axis];
    const ValueId starts = ramp(n, count, -slide.before, slide.stride, 4 - axis);
    const ValueId points = n.plus(starts, ramp(n, slide.size, 0, slide.dilation, 2 - axis));
    return n.broadcast(points, {rows, columns, slides[0].size, slides[1].size, 1});
  };
  const ValueId points = n.add(op::Concatenate{4}, {coordinates(1, columns), coordinates(0, rows)});
  return n.reshape(points, {rows, columns, 1, Dim(slides[0].size) * slides[1].size, 2});
}

// Samples each window's taps into a row of an image, which a convolution as wide as that row then folds. Each group of
// offsets samples its channels as an image of its own.
void deform_convolve(NodeImport& n) {
  const ValueId images = n.arrange(n.operand(0), channels_last(4));
  const ValueId weights = n.arrange(n.operand(1), channels_last(4));
  const ValueId offsets = n.arrange(n.operand(2), channels_last(4));
  if (!n.ok()) return;
  const SymbolicShape input = n.dims(images);
  const Shape filter = n.shape(weights);
  const Integers sizes{filter[1], filter[2]};
  n.require(n.list("kernel_shape", sizes) == sizes, "kernel_shape does not fit the weights");
  const Slides slides = read_slides(n, n.file_dims(n.operand(0)).example(), sizes);
  const std::int64_t channels = n.graph().expect(input[3]);
  const std::int32_t groups = n.integer("offset_group", 1);
  if (!n.require(groups >= 1 && channels % groups == 0 && channels == std::int64_t{n.integer("group", 1)} * filter[3],
                 "the weights and groups do not fit the input's channels")) {
    return;
  }
  const Dim batch = input[0];
  const Dim rows = slides[0].positions(input[1]);
  const Dim columns = slides[1].positions(input[2]);
  const Dim pixels = rows * columns;
  const Dim taps = Dim(filter[1]) * filter[2];
  const auto by_group = [&](ValueId id, Dim parts) {
    const SymbolicShape given = n.dims(id);
    const SymbolicShape wanted{batch, rows, columns, groups * taps * parts};
    n.require(std::equal(given.begin(), given.end(), wanted.begin(), wanted.end(),
                         [&](Dim a, Dim b) { return n.graph().assume(equal(a, b)); }),
              "the offsets and the mask must have the output's size, and channels for each group and tap");
    return n.reshape(id, {batch, rows, columns, groups, taps, parts});
  };
  const auto into_batch = [&](ValueId id, const SymbolicShape& to) { return n.reshape(n.move_axis(id, 3, 1), to); };

  const ValueId shifts = decompositions::reverse(n, by_group(offsets, 2), {-1});
  const ValueId points = n.plus(shifts, undeformed_points(n, slides, rows, columns));
  const ValueId grid = into_batch(points, {batch * groups, pixels, taps, 2});
  const ValueId parts = into_batch(n.reshape(images, {batch, input[1], input[2], groups, channels / groups}),
                                   {batch * groups, input[1], input[2], channels / groups});
  ValueId samples = decompositions::grid_sample(n, {}, parts, grid);
  if (n.has_input(4)) {
    const ValueId mask = by_group(n.arrange(n.operand(4), channels_last(4)), 1);
    samples = n.times(samples, into_batch(mask, {batch * groups, pixels, taps, 1}));
  }
  samples = n.move_axis(n.reshape(samples, {batch, groups, pixels, taps, channels / groups}), 1, 3);
  const std::vector<ValueId> operands{n.reshape(samples, {batch, pixels, taps, channels}),
                                      n.reshape(weights, {filter[0], 1, taps, filter[3]}),
                                      n.has_input(3) ? n.input(3) : kNoValue};
  n.set_output({n.reshape(n.add(op::Convolution{}, operands), {batch, rows, columns, filter[0]}), channels_last(4)});
}

constexpr OperatorImport kSamplingOperators[] = {
    {"AffineGrid", affine_grid},
    {"DeformConv", deform_convolve},
    {"GridSample", sample_grid},
    {"RoiAlign", align_regions},
};

}  // namespace

OperatorTable sampling_operators() { return kSamplingOperators; }

}  // namespace trefoil::onnx

// The layers of object detection.
#include <algorithm>
#include <cmath>

#include "graph/decompositions/decomposed_operator.h"
#include "ops/checks.h"

namespace trefoil::decompositions {
namespace {

constexpr DataType kReal = DataType::F32;

ValueId number(Builder& b, double value) { return b.constant({Shape{}, kReal}, {value}); }
ValueId column(Builder& b, ValueId boxes, std::int32_t first, std::int32_t count = 1) {
  return b.slice(boxes, -1, first, first + count);
}
ValueId clamped(Builder& b, ValueId x, std::int32_t most) {
  return b.add(Activation::clamp(0, static_cast<float>(most)), {x});
}

// Of (images, boxes, image of each box).
bool check_regions(Builder& b, const Call& in, Size2D size, std::int32_t samples = 1) {
  const Shape images = b.shape(in[0]);
  const std::int32_t count = b.shape(in[1])[0];
  b.check(ops::check_type("the images of the boxes", b.info(in[2]), DataType::S32));
  if (images.rank() != 4 || product(images) == 0 || b.shape(in[1]) != Shape{count, 4} ||
      b.shape(in[2]) != Shape{count}) {
    b.fail(invalid("the images, boxes and indices do not fit each other", "got ", images, ", ", b.shape(in[1]), " and ",
                   b.shape(in[2])));
  }
  constexpr std::int32_t kMost = 1 << 12;
  if (std::min({size.height, size.width, samples}) < 1 || std::max({size.height, size.width, samples}) > kMost) {
    b.fail(invalid("the size or the samples are out of range", "accepted: 1 to ", kMost));
  }
  return b.ok();
}

// The image of each box, by way of a gather that checks it.
ValueId image_indices(Builder& b, const Call& in) {
  const ValueId all = decompositions::sequence(b, DataType::S32, b.shape(in[0])[0]);
  return decompositions::gather(b, all, in[2], 0, 0, IndexRange::NonNegative);
}

// Interpolates the images at `points`: the rows {count, height} and the columns {count, width}, in pixels.
// A point more than `margin` beyond the outer pixels gives `outside`.
ValueId sampled(Builder& b, const Call& in, const ValueId (&points)[2], double margin, float outside) {
  const Shape images = b.shape(in[0]);
  const std::int32_t count = b.shape(in[1])[0];
  ValueId pixels[2][2];
  ValueId fractions[2];
  ValueId is_inside = b.constant({Shape{}, DataType::Bool}, {1});
  for (const int axis : {0, 1}) {
    const std::int32_t last = images[1 + axis] - 1;
    const std::int32_t extent = b.shape(points[axis])[1];
    const ValueId point = b.reshape(points[axis], {count, axis == 0 ? extent : 1, axis == 0 ? 1 : extent, 1});
    const ValueId within = clamped(b, point, last);
    const ValueId gap = b.apply(Formula::Abs, {b.minus(point, within)});
    is_inside = b.apply(Formula::And, {is_inside, b.apply(Formula::LessOrEqual, {gap, number(b, margin)})});
    const ValueId low = b.apply(Formula::Floor, {within});
    fractions[axis] = b.minus(within, low);
    pixels[axis][0] = b.convert(low, DataType::S32);
    pixels[axis][1] = b.convert(b.apply(Formula::Ceil, {within}), DataType::S32);
  }
  const ValueId flat = b.reshape(as_f32(b, in[0], in), {product(images, 0, 3), images[3]});
  const ValueId top = b.times(b.reshape(image_indices(b, in), {count, 1, 1, 1}), b.scalar(images[1], in[2]));
  const auto blend = [&](ValueId low, ValueId high, ValueId fraction) {
    return b.plus(low, b.times(b.minus(high, low), fraction));
  };
  const auto along_row = [&](ValueId row) {
    const ValueId start = b.times(b.plus(top, row), b.scalar(images[2], in[2]));
    const auto at = [&](ValueId x) {
      return decompositions::gather_nd(b, flat, b.plus(start, x), 0, IndexRange::Unchecked);
    };
    return blend(at(pixels[1][0]), at(pixels[1][1]), fractions[1]);
  };
  const ValueId values = blend(along_row(pixels[0][0]), along_row(pixels[0][1]), fractions[0]);
  return b.apply(Formula::Select, {is_inside, values, number(b, outside)});
}

ValueId expand(Builder& b, const op::CropResize& op, const Call& in) {
  if (!check_regions(b, in, op.size)) return kNoValue;
  const ValueId boxes = as_f32(b, in[1], in);
  const auto points = [&](int axis, std::int32_t extent) {
    // Weighing both ends puts the last point exactly on the box's edge.
    const ValueId share =
        extent > 1 ? decompositions::sequence(b, kReal, extent, 0, 1.0 / (extent - 1)) : number(b, 0.5);
    const ValueId from_start = b.times(column(b, boxes, axis), b.minus(number(b, 1), share));
    return b.times(b.plus(from_start, b.times(column(b, boxes, axis + 2), share)),
                   number(b, b.shape(in[0])[1 + axis] - 1));
  };
  // Rounding must not push a point on the edge out of the image.
  constexpr double kSlack = 1e-3;
  return as_input(b, sampled(b, in, {points(0, op.size.height), points(1, op.size.width)}, kSlack, op.outside), in);
}

ValueId expand(Builder& b, const op::ROIAlign& op, const Call& in) {
  if (!check_regions(b, in, op.size, op.samples)) return kNoValue;
  const ValueId boxes = b.times(as_f32(b, in[1], in), number(b, op.scale));
  const auto points = [&](int axis, std::int32_t extent) {
    const ValueId start = column(b, boxes, axis);
    const ValueId length = b.apply(Formula::Maximum, {b.minus(column(b, boxes, axis + 2), start), number(b, 1)});
    return b.plus(start, b.times(length, decompositions::sequence(b, kReal, extent, 0.5 / extent, 1.0 / extent)));
  };
  const ValueId grid =
      sampled(b, in, {points(0, op.size.height * op.samples), points(1, op.size.width * op.samples)}, 1, 0);
  const Size2D bin{op.samples, op.samples};
  return as_input(b, b.add(op::Pooling{op::Pooling::Kind::Average, bin, bin}, {grid}), in);
}

void pool_regions(const op::ROIPooling& op, LambdaInputs inputs, LambdaOutputs outputs) {
  const Shape& shape = inputs[0].info->shape();
  auto* output = static_cast<float*>(outputs[0].data);
  for (std::int32_t region = 0; region < inputs[1].info->shape()[0]; ++region) {
    const float* box = static_cast<const float*>(inputs[1].data) + 4 * region;
    const std::int32_t index = static_cast<const std::int32_t*>(inputs[2].data)[region];
    const float* image = static_cast<const float*>(inputs[0].data) + index * product(shape, 1, 4);
    const auto pixels_of = [&](int axis, std::int32_t bin, std::int32_t bins) {
      const double first = std::round(box[axis] * op.scale);
      const double length = std::fmax(std::round(box[axis + 2] * op.scale) - first + 1, 1);
      const auto inside = [&](double pixel) {
        return static_cast<std::int32_t>(std::fmin(std::fmax(pixel, 0), shape[1 + axis]));
      };
      return std::pair(inside(first + std::floor(bin * length / bins)),
                       inside(first + std::ceil((bin + 1) * length / bins)));
    };
    for (std::int32_t bin = 0; bin < op.size.height * op.size.width; ++bin, output += shape[3]) {
      const auto [top, bottom] = pixels_of(0, bin / op.size.width, op.size.height);
      const auto [left, right] = pixels_of(1, bin % op.size.width, op.size.width);
      std::fill_n(output, shape[3], top < bottom && left < right ? -HUGE_VALF : 0);
      for (std::int32_t y = top; y < bottom; ++y) {
        for (std::int32_t x = left; x < right; ++x) {
          const float* pixel = image + (y * shape[2] + x) * shape[3];
          for (std::int32_t c = 0; c < shape[3]; ++c) {
            output[c] = std::isnan(pixel[c]) ? pixel[c] : std::max(output[c], pixel[c]);
          }
        }
      }
    }
  }
}

ValueId expand(Builder& b, const op::ROIPooling& op, const Call& in) {
  if (!check_regions(b, in, op.size)) return kNoValue;
  const TensorInfo result({b.shape(in[1])[0], op.size.height, op.size.width, b.shape(in[0])[3]}, kReal);
  const auto run = [op](LambdaInputs from, LambdaOutputs to) { pool_regions(op, from, to); };
  const std::vector<ValueId> inputs{as_f32(b, in[0], in), as_f32(b, in[1], in), image_indices(b, in)};
  return as_input(b, decompositions::on_host(b, inputs, {result}, run)[0], in);
}

// Boxes {height, width, 1, 4} with no extent, one at each pixel.
ValueId grid_of_points(Builder& b, std::int32_t height, std::int32_t width, double offset, double y_step,
                       double x_step) {
  const ValueId rows =
      b.reshape(decompositions::sequence(b, kReal, height, offset * y_step, y_step), {height, 1, 1, 1});
  const ValueId columns = b.reshape(decompositions::sequence(b, kReal, width, offset * x_step, x_step), {width, 1, 1});
  return b.plus(b.times(rows, b.constant({{4}, kReal}, {1, 0, 1, 0})),
                b.times(columns, b.constant({{4}, kReal}, {0, 1, 0, 1})));
}

ValueId expand(Builder& b, const op::PriorBox& op, const Call& in) {
  const Shape map = b.shape(as_f32(b, in[0], in));
  if (map.rank() != 4 || product(map) == 0 || op.shapes.empty()) {
    return b.fail(invalid("an image and at least one shape are needed", "got ", map, " and ", op.shapes.size()));
  }
  std::vector<double> corners;
  for (const auto [height, width] : op.shapes) {
    corners.insert(corners.end(), {-height / 2, -width / 2, height / 2, width / 2});
  }
  const ValueId shapes = b.constant({{static_cast<std::int32_t>(op.shapes.size()), 4}, kReal}, corners);
  const ValueId boxes = b.plus(grid_of_points(b, map[1], map[2], op.offset, 1.0 / map[1], 1.0 / map[2]), shapes);
  return as_input(b, b.reshape(op.clips ? clamped(b, boxes, 1) : boxes, {-1, 4}), in);
}

ValueId transformed(Builder& b, ValueId boxes, ValueId deltas, const std::optional<Size2D>& image) {
  if (b.shape(boxes) != b.shape(deltas) || ops::last_extent(b.shape(boxes)) != 4) {
    return b.fail(invalid("boxes and deltas need one shape, with a last axis of 4", "got ", b.shape(boxes), " and ",
                          b.shape(deltas)));
  }
  const ValueId half = number(b, 0.5);
  const ValueId start = column(b, boxes, 0, 2);
  const ValueId size = b.minus(column(b, boxes, 2, 2), start);
  const ValueId centre = b.plus(start, b.times(size, b.plus(column(b, deltas, 0, 2), half)));
  const ValueId reach = b.times(b.times(size, half), b.apply(Formula::Exp, {column(b, deltas, 2, 2)}));
  const ValueId moved = b.add(op::Concatenate{-1}, {b.minus(centre, reach), b.plus(centre, reach)});
  if (!image) return moved;
  const double height = image->height;
  const double width = image->width;
  return b.apply(Formula::Minimum,
                 {b.add(Activation::relu(), {moved}), b.constant({{4}, kReal}, {height, width, height, width})});
}

ValueId expand(Builder& b, const op::BoundingBoxTransform& op, const Call& in) {
  return as_input(b, transformed(b, as_f32(b, in[0], in), as_f32(b, in[1], in), op.image), in);
}

Results expand(Builder& b, const op::NonMaximumSuppression& op, const Call& in) {
  return decompositions::suppress_overlaps(b, op, as_f32(b, in[0], in), as_f32(b, in[1], in));
}

Results expand(Builder& b, const op::GenerateProposals& op, const Call& in) {
  const Shape map = b.shape(in[0]);
  b.check(ops::check_rank("scores", b.info(in[0]), 3));
  if (b.shape(in[2]) != Shape{map[2], 4}) {
    b.fail(invalid("wrong shape", "anchors are ", b.shape(in[2]), "; expected ", Shape{map[2], 4}));
  }
  const ValueId anchors = b.plus(grid_of_points(b, map[0], map[1], 0, op.stride, op.stride), as_f32(b, in[2], in));
  const ValueId boxes = b.reshape(transformed(b, anchors, as_f32(b, in[1], in), op.image), {-1, 4});
  const ValueId sides = b.reduce(Formula::Minimum, b.minus(column(b, boxes, 2, 2), column(b, boxes, 0, 2)), {1}, false);
  const ValueId scores = b.reshape(as_f32(b, in[0], in), {-1});
  // NaN reaches no least score.
  const ValueId eligible =
      b.apply(Formula::Select, {b.apply(Formula::Less, {sides, number(b, op.least_size)}), number(b, NAN), scores});
  const std::vector<ValueId> kept = decompositions::suppress_overlaps(b, op.suppression, boxes, eligible);
  const ValueId is_filled =
      b.apply(Formula::Less, {decompositions::sequence(b, DataType::S32, op.suppression.most, 0, 1), kept[1]});
  const auto chosen = [&](ValueId all, ValueId mask) {
    return as_input(b, b.apply(Formula::Select, {mask, b.add(ops::Gather{}, {all, kept[0]}), number(b, 0)}), in);
  };
  return {chosen(boxes, b.reshape(is_filled, {-1, 1})), chosen(scores, is_filled), kept[1]};
}

Results expand(Builder& b, const op::DetectionPostProcess& op, const Call& in) {
  return decompositions::detect_objects(b, op, in[0], in[1], in[2]);
}

}  // namespace
}  // namespace trefoil::decompositions

namespace trefoil {
TREFOIL_DECOMPOSED(BoundingBoxTransform, 2)
TREFOIL_DECOMPOSED(CropResize, 3)
TREFOIL_DECOMPOSED(DetectionPostProcess, 3, /*stays_on_host=*/true)
TREFOIL_DECOMPOSED(GenerateProposals, 3, /*stays_on_host=*/true)
TREFOIL_DECOMPOSED(NonMaximumSuppression, 2, /*stays_on_host=*/true)
TREFOIL_DECOMPOSED(PriorBox, 1)
TREFOIL_DECOMPOSED(ROIAlign, 3)
TREFOIL_DECOMPOSED(ROIPooling, 3, /*stays_on_host=*/true)
}  // namespace trefoil

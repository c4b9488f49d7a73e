// Reads images at points that the model computes.
//
// A point has a few taps along each axis, and their products are the pixels that it blends. As a graph that would be
// some forty nodes over all the points, and a copy of the output for each pixel blended, so it is one host node.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/error.h"
#include "core/four_floats.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::decompositions {
namespace {

constexpr int kMostSampledAxes = 3;
constexpr int kMostTapsPerAxis = 4;
constexpr int kMostTaps = kMostTapsPerAxis * kMostTapsPerAxis * kMostTapsPerAxis;
// Coordinates are held to this, so that they and their neighbours fit an int32.
constexpr float kFarthest = 0x1p30F;

struct Tap {
  std::int32_t offset;  ///< in elements
  float weight;
};

// Adds the weighted pixels to the output, or else replaces it.
void blend_pixels(const float* image, const Tap* taps, int count, std::int32_t channels, bool adds, float* output) {
  std::int32_t c = 0;
  for (; c + 4 <= channels; c += 4) {
    FourFloats sum{};
    if (adds) std::memcpy(&sum, output + c, sizeof sum);
    for (int i = 0; i < count; ++i) {
      FourFloats pixel;
      std::memcpy(&pixel, image + taps[i].offset + c, sizeof pixel);
      sum += pixel * taps[i].weight;
    }
    std::memcpy(output + c, &sum, sizeof sum);
  }
  for (; c < channels; ++c) {
    float sum = adds ? output[c] : 0;
    for (int i = 0; i < count; ++i) sum += image[taps[i].offset + c] * taps[i].weight;
    output[c] = sum;
  }
}

// ---- Grids ----

// NaN is taken to be far outside.
float in_pixels(const GridSampling& how, float coordinate, std::int32_t extent) {
  const auto size = static_cast<float>(extent);
  if (how.coordinates == GridSampling::Coordinates::BetweenCentres) coordinate = (coordinate + 1) / 2 * (size - 1);
  if (how.coordinates == GridSampling::Coordinates::BetweenEdges) coordinate = ((coordinate + 1) * size - 1) / 2;
  return coordinate > kFarthest ? kFarthest : coordinate > -kFarthest ? coordinate : -kFarthest;
}

// The pixel that shows at a position outside the axis, or -1 for zeros.
std::int32_t pixel_beyond(const GridSampling& how, std::int32_t position, std::int32_t extent) {
  if (how.outside == GridSampling::Outside::Zeros) return -1;
  if (how.outside == GridSampling::Outside::Border || extent == 1) return position < 0 ? 0 : extent - 1;
  // A mirror at the outer edge shows the outer pixel twice.
  const std::int32_t repeated = how.coordinates == GridSampling::Coordinates::BetweenEdges ? 1 : 0;
  const std::int32_t period = 2 * (extent - 1 + repeated);
  const std::int32_t phase = (position < 0 ? -position - repeated : position) % period;
  return phase < extent ? phase : period - phase - repeated;
}

// Keys' kernel, with PyTorch's coefficient.
float cubic_weight(float distance) {
  constexpr float kA = -0.75F;
  return distance <= 1 ? ((kA + 2) * distance - (kA + 3)) * distance * distance + 1
                       : ((kA * distance - 5 * kA) * distance + 8 * kA) * distance - 4 * kA;
}

// Gives their number. Their offsets count pixels.
int taps_of_axis(const GridSampling& how, float coordinate, std::int32_t extent, Tap* taps) {
  int count = 0;
  const auto add = [&](std::int32_t position, float weight) {
    const std::int32_t pixel = position >= 0 && position < extent ? position : pixel_beyond(how, position, extent);
    if (pixel >= 0) taps[count++] = {pixel, weight};
  };
  const float point = in_pixels(how, coordinate, extent);
  auto low = static_cast<std::int32_t>(point);
  if (static_cast<float>(low) > point) --low;
  const float fraction = point - static_cast<float>(low);
  if (how.interpolation == GridSampling::Interpolation::Nearest) {
    add(static_cast<std::int32_t>(std::nearbyint(point)), 1);
  } else if (how.interpolation == GridSampling::Interpolation::Linear) {
    add(low, 1 - fraction);
    add(low + 1, fraction);
  } else {
    for (int i = -1; i <= 2; ++i) add(low + i, cubic_weight(std::abs(fraction - static_cast<float>(i))));
  }
  return count;
}

// (images, grid) -> (samples)
void sample_at_grid(const GridSampling& how, LambdaInputs inputs, LambdaOutputs outputs) {
  if (outputs[0].info->element_count() == 0) return;
  const Shape& shape = inputs[0].info->shape();
  const int axes = shape.rank() - 2;
  const std::int32_t channels = shape[axes + 1];
  const std::int32_t points = product(inputs[1].info->shape(), 1, axes + 1);
  const std::int32_t* extents = shape.begin() + 1;
  const auto* grid = static_cast<const float*>(inputs[1].data);
  auto* output = static_cast<float*>(outputs[0].data);
  for (std::int32_t number = 0; number < shape[0]; ++number) {
    const float* image = static_cast<const float*>(inputs[0].data) + number * product(shape, 1, axes + 2);
    for (std::int32_t point = 0; point < points; ++point, output += channels) {
      Tap taps[kMostTaps];
      taps[0] = {0, 1};
      int count = 1;
      for (std::int32_t axis = axes - 1, stride = channels; axis >= 0; stride *= extents[axis--]) {
        Tap line[kMostTapsPerAxis];
        const int length = taps_of_axis(how, *grid++, extents[axis], line);
        // Backwards, so that the taps so far are overwritten last.
        for (int i = length - 1; i >= 0; --i) {
          for (int j = 0; j < count; ++j) {
            taps[i * count + j] = {taps[j].offset + line[i].offset * stride, taps[j].weight * line[i].weight};
          }
        }
        count *= length;
      }
      blend_pixels(image, taps, count, channels, /*adds=*/false, output);
    }
  }
}

// ---- Regions ----

// The samples along one side of a bin. Only those from `first` to before `end` can meet the image, which bounds the
// work for a huge box.
struct BinSide {
  BinSide(const RegionSampling& how, const float* box, std::int32_t bin, std::int32_t bins, std::int32_t pixels)
      : extent(pixels) {
    const float shift = how.has_half_pixels ? 0.5F : 0;
    const float low = box[0] * how.scale - shift;
    const float length = box[2] * how.scale - shift - low;
    const float size = (how.has_half_pixels ? length : std::max(length, 1.F)) / static_cast<float>(bins);
    const auto within = [](float number, float most) { return number > 0 ? std::min(number, most) : 0; };
    count = how.samples > 0 ? static_cast<float>(how.samples) : within(std::ceil(size), kFarthest);
    start = low + static_cast<float>(bin) * size;
    step = size / count;
    end = static_cast<std::int32_t>(count);
    if (how.samples > 0) return;
    first = static_cast<std::int32_t>(within((-1 - start) / step - 1, count));
    // The samples are more than half a pixel apart.
    end = static_cast<std::int32_t>(std::min<std::int64_t>(end, first + 2 * std::int64_t{extent} + 8));
  }

  /// False if the sample is more than a pixel outside. The offsets count pixels.
  bool find_taps(std::int32_t sample, Tap (&taps)[2]) const {
    const float point = start + (static_cast<float>(sample) + 0.5F) * step;
    if (!(point >= -1 && point <= static_cast<float>(extent))) return false;
    const std::int32_t low = std::clamp(static_cast<std::int32_t>(point), 0, extent - 1);
    const float fraction = point > 0 && low < extent - 1 ? point - static_cast<float>(low) : 0;
    taps[0] = {low, 1 - fraction};
    taps[1] = {std::min(low + 1, extent - 1), fraction};
    return true;
  }

  std::int32_t extent;
  float count;
  float start;
  float step;
  std::int32_t first = 0;
  std::int32_t end;
};

// ONNX takes the greatest of the weighted pixels, and not of the interpolated samples.
void keep_greatest(const float* image, const Tap& tap, std::int32_t channels, float* output) {
  for (std::int32_t c = 0; c < channels; ++c) output[c] = std::max(output[c], image[tap.offset + c] * tap.weight);
}

void sample_bin(const RegionSampling& how, const float* image, const BinSide& y, const BinSide& x,
                std::int32_t channels, float* output) {
  const float samples = y.count * x.count;
  const float gain = how.takes_maximum || samples == 0 ? 1 : 1 / samples;
  std::fill_n(output, channels, how.takes_maximum ? -HUGE_VALF : 0);
  std::int64_t inside = 0;
  Tap rows[2];
  Tap columns[2];
  for (std::int32_t i = y.first; i < y.end; ++i) {
    if (!y.find_taps(i, rows)) continue;
    for (std::int32_t j = x.first; j < x.end; ++j) {
      if (!x.find_taps(j, columns)) continue;
      ++inside;
      Tap corners[4];
      for (int k = 0; k < 4; ++k) {
        const Tap& row = rows[k / 2];
        const Tap& column = columns[k % 2];
        corners[k] = {(row.offset * x.extent + column.offset) * channels, row.weight * column.weight * gain};
        if (how.takes_maximum) keep_greatest(image, corners[k], channels, output);
      }
      if (!how.takes_maximum) blend_pixels(image, corners, 4, channels, /*adds=*/true, output);
    }
  }
  // A sample outside the image is 0, and so is a bin with no samples.
  if (how.takes_maximum && (inside == 0 || static_cast<float>(inside) < samples)) {
    for (std::int32_t c = 0; c < channels; ++c) output[c] = std::max(output[c], 0.F);
  }
}

// (images, boxes, S32 image numbers) -> (bins)
void sample_in_boxes(const RegionSampling& how, LambdaInputs inputs, LambdaOutputs outputs) {
  if (outputs[0].info->element_count() == 0) return;
  const Shape& shape = inputs[0].info->shape();
  auto* output = static_cast<float*>(outputs[0].data);
  for (std::int32_t region = 0; region < inputs[1].info->shape()[0]; ++region) {
    const float* box = static_cast<const float*>(inputs[1].data) + 4 * region;
    const std::int32_t number = static_cast<const std::int32_t*>(inputs[2].data)[region];
    const float* image = static_cast<const float*>(inputs[0].data) + number * product(shape, 1, 4);
    for (std::int32_t row = 0; row < how.bins.height; ++row) {
      const BinSide y(how, box + 1, row, how.bins.height, shape[1]);
      for (std::int32_t column = 0; column < how.bins.width; ++column, output += shape[3]) {
        sample_bin(how, image, y, BinSide(how, box, column, how.bins.width, shape[2]), shape[3], output);
      }
    }
  }
}

bool check_has_pixels(Builder& b, const SymbolicShape& images) {
  if (!b.is_empty(SymbolicShape(images.begin() + 1, images.end() - 1))) return b.ok();
  return b.check(invalid("an empty image cannot be sampled", "got ", images.example(), " with the channels last"));
}

}  // namespace

ValueId grid_sample(Builder& b, const GridSampling& how, ValueId images, ValueId grid) {
  if (!check_float(b, images) || !check_float(b, grid)) return kNoValue;
  const SymbolicShape from = b.dims(images);
  SymbolicShape to = b.dims(grid);
  const int axes = from.rank() - 2;
  if (axes < 1 || axes > kMostSampledAxes) {
    return b.fail(unsupported("unsupported rank", "the images have ", from.rank(), " axes; accepted: 3 to 5"));
  }
  if (to.rank() != from.rank() || !b.graph().assume(equal(to[0], from[0])) ||
      !b.graph().assume(equal(to.back(), axes))) {
    return b.fail(invalid("the grid must have the images' rank and batch, and a coordinate for each of their axes",
                          "got ", to.example(), " for ", from.example(), " with the channels last"));
  }
  if (!check_has_pixels(b, from)) return kNoValue;
  to.back() = from.back();
  const std::vector<ValueId> inputs{b.convert(images, DataType::F32), b.convert(grid, DataType::F32)};
  const auto run = [how](LambdaInputs in, LambdaOutputs out) { sample_at_grid(how, in, out); };
  return b.convert(on_host_for_any_shapes(b, inputs, {{to, DataType::F32}}, run)[0], b.type(images));
}

ValueId sample_regions(Builder& b, const RegionSampling& how, ValueId images, ValueId boxes, ValueId image_numbers) {
  if (!check_float(b, images) || !check_float(b, boxes)) return kNoValue;
  const SymbolicShape from = b.dims(images);
  const SymbolicShape corners = b.dims(boxes);
  const SymbolicShape numbers = b.dims(image_numbers);
  if (from.rank() != 4 || corners.rank() != 2 || numbers.rank() != 1 || !b.graph().assume(equal(corners[1], 4)) ||
      !b.graph().assume(equal(corners[0], numbers[0]))) {
    return b.fail(invalid("the images, boxes and indices do not fit each other", "got ", from.example(), ", ",
                          corners.example(), " and ", numbers.example()));
  }
  constexpr std::int32_t kMostSamples = 64;
  if (std::min(how.bins.height, how.bins.width) < 1 || how.samples < 0 || how.samples > kMostSamples) {
    return b.fail(invalid("the bins or the samples are out of range", "got ", how.bins.height, " x ", how.bins.width,
                          " and ", how.samples, "; accepted: 1 or more, and 0 to ", kMostSamples));
  }
  if (!check_has_pixels(b, from)) return kNoValue;
  // The gather checks the numbers.
  const ValueId checked = gather(b, b.count_up(DataType::S32, from[0]), image_numbers, 0, 0, IndexRange::NonNegative);
  const std::vector<ValueId> inputs{b.convert(images, DataType::F32), b.convert(boxes, DataType::F32), checked};
  const SymbolicShape to{corners[0], how.bins.height, how.bins.width, from[3]};
  const auto run = [how](LambdaInputs in, LambdaOutputs out) { sample_in_boxes(how, in, out); };
  return b.convert(on_host_for_any_shapes(b, inputs, {{to, DataType::F32}}, run)[0], b.type(images));
}

}  // namespace trefoil::decompositions

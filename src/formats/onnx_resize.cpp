// Resize and Upsample. The common cases are op::Scale, and the rest are weighted gathers along one axis after another.
#include <algorithm>
#include <cmath>

#include "core/types.h"
#include "formats/onnx_operators.h"

namespace trefoil::onnx {
namespace {

using Sampling = op::Scale::Sampling;

// Sample tables take memory in proportion to the length of an axis and to the taps.
constexpr std::int32_t kMaxExtent = 1 << 16;
constexpr std::int32_t kMaxTaps = 64;

struct Axis {
  std::int32_t input;
  std::int32_t output;
  double scale;

  bool is_unchanged() const { return input == output && scale == 1; }
  std::int32_t inside(double index) const { return static_cast<std::int32_t>(std::clamp(index, 0.0, input - 1.0)); }
};

class Resampler {
 public:
  // Before operator set 11 the coordinates and rounding had other defaults.
  explicit Resampler(NodeImport& n)
      : n_(n),
        mode_(n.choice("mode", {"nearest", "linear", "cubic"})),
        coordinates_(n.opset() < 11 && n.attribute("coordinate_transformation_mode") == nullptr
                         ? "asymmetric"
                         : n.choice("coordinate_transformation_mode",
                                    {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "tf_half_pixel_for_nn",
                                     "align_corners", "asymmetric"})),
        rounding_(n.opset() < 11 && n.attribute("nearest_mode") == nullptr
                      ? "floor"
                      : n.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        antialiases_(n.flag("antialias")) {}

  Operand resize(Operand x, const std::vector<Axis>& axes) {
    if (axes.size() == 4) {
      for (const Dims& order : {channels_last(4), natural_order(4)}) {
        if (!axes[0].is_unchanged() || !axes[order[3]].is_unchanged() || !is_float(n_.type(x.id))) continue;
        if (const std::optional<op::Scale> scale = as_scale(axes[order[1]], axes[order[2]])) {
          return {n_.add(*scale, {n_.arrange(x, order)}), order};
        }
      }
    }
    for (int position = 0; position < x.order.rank() && n_.ok(); ++position) {
      const Axis& axis = axes[x.order[position]];
      if (axis.is_unchanged()) continue;
      x.id = mode_ == "nearest" ? n_.add(ops::Gather{position}, {x.id, n_.indices(nearest(axis))})
                                : interpolate(x.id, position, axis);
    }
    return x;
  }

 private:
  // Where in the input an output pixel lies.
  double source(const Axis& axis, std::int32_t index) const {
    const double centred = (index + 0.5) / axis.scale - 0.5;
    const double exact_length = axis.scale * axis.input;
    if (coordinates_ == "asymmetric") return index / axis.scale;
    if (coordinates_ == "align_corners") return exact_length > 1 ? index * (axis.input - 1.0) / (exact_length - 1) : 0;
    if (coordinates_ == "pytorch_half_pixel") return axis.output > 1 ? centred : 0;
    if (coordinates_ == "tf_half_pixel_for_nn") return centred + 0.5;
    if (coordinates_ == "half_pixel_symmetric") return centred + axis.input * (1 - axis.output / exact_length) / 2;
    return centred;
  }

  double rounded(double position) const {
    if (rounding_ == "floor") return std::floor(position);
    if (rounding_ == "ceil") return std::ceil(position);
    return rounding_ == "round_prefer_ceil" ? std::floor(position + 0.5) : std::ceil(position - 0.5);
  }

  Integers nearest(const Axis& axis) {
    Integers indices(axis.output);
    for (std::int32_t i = 0; i < axis.output && n_.ok(); ++i) indices[i] = axis.inside(rounded(source(axis, i)));
    return indices;
  }

  bool agrees(const Axis& axis, Sampling sampling) {
    const bool aligns = sampling == Sampling::AlignCorners && axis.output > 1;
    const float pitch =
        static_cast<float>(axis.input - (aligns ? 1 : 0)) / static_cast<float>(axis.output - (aligns ? 1 : 0));
    const float centre = sampling == Sampling::HalfPixel ? 0.5F : 0;
    for (std::int32_t i = 0; i < axis.output && n_.ok(); ++i) {
      const float position = (static_cast<float>(i) + centre) * pitch;
      const double wanted = source(axis, i);
      const bool is_same = mode_ == "nearest"
                               ? axis.inside(rounded(wanted)) == axis.inside(aligns ? std::round(position) : position)
                               : std::abs(position - centre - wanted) <= 1e-6 * (1 + position);
      if (!is_same) return false;
    }
    return true;
  }

  // The kernel's own sampling, if one of them takes the same pixels.
  std::optional<op::Scale> as_scale(const Axis& y, const Axis& x) {
    if (mode_ == "cubic" || antialiases_) return std::nullopt;
    const auto interpolation =
        mode_ == "nearest" ? op::Scale::Interpolation::Nearest : op::Scale::Interpolation::Bilinear;
    for (const Sampling sampling : {Sampling::TopLeft, Sampling::HalfPixel, Sampling::AlignCorners}) {
      if (agrees(y, sampling) && agrees(x, sampling)) return op::Scale{{y.output, x.output}, interpolation, sampling};
    }
    return std::nullopt;
  }

  // A triangle, or Keys' cubic.
  double weight_at(double distance) const {
    if (mode_ == "linear") return std::max(1 - distance, 0.0);
    const double a = n_.real("cubic_coeff_a", -0.75F);
    if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    return distance < 2 ? (((distance - 5) * distance + 8) * distance - 4) * a : 0;
  }

  ValueId interpolate(ValueId x, int position, const Axis& axis) {
    if (!is_float(n_.type(x))) return n_.fail(unsupported("only floats can be interpolated", "got ", n_.type(x)));
    const double shrink = antialiases_ ? std::min(axis.scale, 1.0) : 1;
    const double radius = std::ceil((mode_ == "linear" ? 1 : 2) / shrink);
    if (2 * radius > kMaxTaps) return n_.fail(unsupported("too much antialiasing", "the limit is ", kMaxTaps, " taps"));
    if (!n_.check_table("the taps", 2 * radius * axis.output)) return kNoValue;
    const auto taps = static_cast<std::size_t>(2 * radius);
    const bool excludes_outside = n_.flag("exclude_outside");
    std::vector<Integers> indices(taps, Integers(axis.output));
    std::vector<std::vector<double>> weights(taps, std::vector<double>(axis.output));
    for (std::int32_t i = 0; i < axis.output && n_.ok(); ++i) {
      const double centre = source(axis, i);
      double total = 0;
      for (std::size_t tap = 0; tap < taps; ++tap) {
        const double index = std::floor(centre) - radius + 1 + static_cast<double>(tap);
        indices[tap][i] = axis.inside(index);
        weights[tap][i] =
            excludes_outside && indices[tap][i] != index ? 0 : weight_at(std::abs(index - centre) * shrink);
        total += weights[tap][i];
      }
      for (std::vector<double>& of_tap : weights) of_tap[i] /= total;
    }
    Shape line = filled(n_.rank(x), 1);
    line[position] = axis.output;
    ValueId sum = kNoValue;
    for (std::size_t tap = 0; tap < taps; ++tap) {
      const ValueId taken = n_.add(ops::Gather{position}, {x, n_.indices(indices[tap])});
      const ValueId term = n_.times(taken, n_.constant({line, n_.type(x)}, weights[tap]));
      sum = tap == 0 ? term : n_.plus(sum, term);
    }
    return sum;
  }

  NodeImport& n_;
  std::string mode_;
  std::string coordinates_;
  std::string rounding_;
  bool antialiases_;
};

std::vector<double> read_scales(NodeImport& n, std::size_t index) {
  if (const Attribute* listed = n.attribute("scales")) return {listed->floats.begin(), listed->floats.end()};
  return n.has_input(index) ? n.known_values(index, "the scales") : std::vector<double>{};
}

void resample(NodeImport& n, std::size_t scales_index) {
  const Operand x = n.operand(0);
  const Shape shape = n.file_shape(x);
  const Dims listed =
      n.attribute("axes") != nullptr ? n.checked_axes(n.list("axes"), shape.rank()) : natural_order(shape.rank());
  std::vector<double> scales = read_scales(n, scales_index);
  const bool has_sizes = scales.empty();
  const std::vector<double> sizes = has_sizes ? n.known_values(3, "the sizes") : std::vector<double>{};
  n.require(product(shape) > 0, "the input is empty");
  if (!n.require(listed.rank() > 0 && static_cast<int>(scales.size() + sizes.size()) == listed.rank(),
                 "one scale or size is needed for each axis")) {
    return;
  }
  for (int i = 0; has_sizes && i < listed.rank(); ++i) scales.push_back(sizes[i] / shape[listed[i]]);
  const std::string policy = n.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (has_sizes && policy != "stretch") {
    const auto [least, greatest] = std::minmax_element(scales.begin(), scales.end());
    scales = std::vector<double>(scales.size(), policy == "not_larger" ? *least : *greatest);
  }

  std::vector<Axis> axes;
  for (const std::int32_t extent : shape) axes.push_back({extent, extent, 1});
  for (int i = 0; i < listed.rank(); ++i) {
    Axis& axis = axes[listed[i]];
    if (scales[i] == 1) continue;
    // Exporters round a scale to float, and expect the product to be rounded likewise.
    const double length = has_sizes ? std::round(scales[i] * axis.input)
                                    : std::floor(static_cast<float>(scales[i]) * static_cast<float>(axis.input));
    if (!(length >= 1 && length <= kMaxExtent)) {
      n.fail(invalid("the new size is out of range", "got ", length, "; accepted: 1 to ", kMaxExtent));
      return;
    }
    axis = {axis.input, static_cast<std::int32_t>(length), scales[i]};
  }
  n.set_output(Resampler(n).resize(x, axes));
}

constexpr OperatorImport kResizeOperators[] = {
    {"Resize", [](NodeImport& n) { resample(n, n.opset() < 11 ? 1 : 2); }},
    {"Upsample", [](NodeImport& n) { resample(n, 1); }},
};

}  // namespace

OperatorTable resize_operators() { return kResizeOperators; }

}  // namespace trefoil::onnx

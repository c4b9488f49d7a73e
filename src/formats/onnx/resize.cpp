// Resize and Upsample. The common cases are op::Scale, and the rest are weighted gathers along one axis after another.
#include <algorithm>
#include <cmath>

#include "core/types.h"
#include "formats/onnx/operators.h"
#include "graph/decompositions/decompositions.h"

namespace trefoil::onnx {
namespace {

using Sampling = op::Scale::Sampling;

// Tables of samples take memory in proportion to the length of an axis.
constexpr std::int32_t kMaxExtent = 1 << 22;

// Positions are computed in float, as PyTorch and ONNX Runtime compute them. Exact arithmetic would pick other pixels:
// the float nearest to 0.2 is a little more than that, so 1 / 0.2 would be just short of pixel 5.
struct Axis {
  std::int32_t input;
  std::int32_t output;
  float scale = 1;
  float start = 0;  ///< of a crop, as a share of the axis
  float end = 1;

  bool is_unchanged() const { return input == output && scale == 1 && start == 0 && end == 1; }
  std::int32_t inside(double index) const { return static_cast<std::int32_t>(std::clamp(index, 0.0, input - 1.0)); }
};

// For each tap, one entry for each output pixel.
struct Taps {
  std::int32_t count = 0;
  Integers indices;
  std::vector<double> weights;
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
                                     "align_corners", "asymmetric", "tf_crop_and_resize"})),
        rounding_(n.opset() < 11 && n.attribute("nearest_mode") == nullptr
                      ? ""
                      : n.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        antialiases_(n.flag("antialias")),
        cubic_coefficient_(n.real("cubic_coeff_a", -0.75F)) {}

  bool crops() const { return coordinates_ == "tf_crop_and_resize"; }

  Operand resize(Operand x, const std::vector<Axis>& axes) {
    const bool is_real = is_float(n_.type(x.id));
    if (axes.size() == 4 && is_real && !crops()) {
      for (const Dims& order : {channels_last(4), natural_order(4)}) {
        if (!axes[0].is_unchanged() || !axes[order[3]].is_unchanged()) continue;
        if (const std::optional<op::Scale> scale = as_scale(axes[order[1]], axes[order[2]])) {
          return {n_.add(*scale, {n_.arrange(x, order)}), order};
        }
      }
    }
    if (axes.size() == 5 && is_real && !crops() && axes[0].is_unchanged() && axes[1].is_unchanged()) {
      if (const std::optional<ValueId> volume = resize_volume(x, axes)) return {*volume, channels_last(5)};
    }
    const DataType type = n_.type(x.id);
    const bool is_in_fixed_point = !is_real && mode_ != "nearest";
    if (is_in_fixed_point) x.id = to_fixed_point(x.id);
    for (int position = 0; position < x.order.rank() && n_.ok(); ++position) {
      const Axis& axis = axes[x.order[position]];
      if (axis.is_unchanged()) continue;
      x.id = mode_ == "nearest" ? n_.add(ops::Gather{position}, {x.id, n_.indices(nearest(axis))})
                                : interpolate(x.id, position, axis);
    }
    if (is_in_fixed_point) x.id = from_fixed_point(x.id, type);
    for (int position = 0; position < x.order.rank() && crops(); ++position) {
      x.id = extrapolate(x.id, position, axes[x.order[position]]);
    }
    return x;
  }

 private:
  // Along the depth, as an image in which each plane is one pixel, and then within the planes.
  std::optional<ValueId> resize_volume(const Operand& x, const std::vector<Axis>& axes) {
    const std::optional<op::Scale> deep = as_scale(axes[2], {1, 1}), flat = as_scale(axes[3], axes[4]);
    if (!deep || !flat) return std::nullopt;
    ValueId volume = n_.arrange(x, channels_last(5));
    const Shape shape = n_.shape(volume);
    if (!axes[2].is_unchanged())
      volume = n_.add(*deep, {n_.reshape(volume, {shape[0], shape[1], 1, product(shape, 2, 5)})});
    const ValueId planes = n_.reshape(volume, {Dim(shape[0]) * axes[2].output, shape[2], shape[3], shape[4]});
    return decompositions::as_volume(n_, n_.add(*flat, {planes}), shape[0], axes[2].output);
  }

  // Integers are interpolated as integers, so that every backend gives the same bytes. They carry 8 fraction bits from
  // one axis to the next, and are rounded once.
  static constexpr double kFixedOne = 256;

  ValueId to_fixed_point(ValueId x) {
    if (n_.type(x) == DataType::S64 || n_.type(x) == DataType::Bool) {
      return n_.fail(unsupported("only floats and integers of up to 32 bits can be interpolated", "got ", n_.type(x)));
    }
    // Cubic weights overshoot, and antialiasing makes many small ones. Both need more than 32 bits.
    const bool is_narrow = element_size(n_.type(x)) == 1 && mode_ == "linear" && !antialiases_;
    const ValueId wide = n_.convert(x, is_narrow ? DataType::S32 : DataType::S64);
    return n_.times(wide, n_.scalar(kFixedOne, wide));
  }

  ValueId rounded_quotient(ValueId x, double divisor) {
    return n_.apply(Formula::FloorDivide, {n_.plus(x, n_.scalar(divisor / 2, x)), n_.scalar(divisor, x)});
  }

  ValueId from_fixed_point(ValueId x, DataType type) {
    const auto limit = [&](double beyond) { return n_.convert(n_.constant({Shape{}, type}, {beyond}), n_.type(x)); };
    const ValueId raised = n_.apply(Formula::Maximum, {rounded_quotient(x, kFixedOne), limit(-HUGE_VAL)});
    return n_.convert(n_.apply(Formula::Minimum, {raised, limit(HUGE_VAL)}), type);
  }

  // Where in the input an output pixel lies.
  float source(const Axis& axis, std::int32_t index) const {
    const auto i = static_cast<float>(index);
    const auto input = static_cast<float>(axis.input);
    const auto output = static_cast<float>(axis.output);
    if (coordinates_ == "asymmetric") return i / axis.scale;
    if (coordinates_ == "align_corners") return output > 1 ? i * (input - 1) / (output - 1) : 0;
    if (coordinates_ == "tf_half_pixel_for_nn") return (i + 0.5F) / axis.scale;
    if (coordinates_ == "pytorch_half_pixel" && axis.output == 1) return 0;
    // The products go through double, where they are exact, so that a fused multiply-add cannot change the sums.
    if (coordinates_ == "half_pixel_symmetric") {
      const auto offset = static_cast<float>(double{input / 2} * (1 - output / (axis.scale * input)));
      return static_cast<float>(offset + (index + 0.5) / axis.scale - 0.5);
    }
    if (!crops()) return (i + 0.5F) / axis.scale - 0.5F;
    if (axis.output == 1) return (axis.start + axis.end) / 2 * (input - 1);
    return static_cast<float>(double{axis.start} * (input - 1)) +
           i * (axis.end - axis.start) * (input - 1) / (output - 1);
  }

  std::int32_t nearest_pixel(const Axis& axis, std::int32_t index) const {
    const float position = source(axis, index);
    const float below = std::floor(position);
    if (rounding_ == "floor" || (rounding_.empty() && axis.scale >= 1)) return axis.inside(below);
    if (rounding_ == "ceil" || rounding_.empty()) return axis.inside(std::ceil(position));
    // ONNX Runtime takes a position this close to the middle for a tie.
    const bool is_tie = std::abs(position - below - 0.5F) <= 1e-6F;
    return axis.inside(is_tie ? below + (rounding_ == "round_prefer_ceil" ? 1 : 0) : std::round(position));
  }

  Integers nearest(const Axis& axis) {
    Integers indices(axis.output);
    for (std::int32_t i = 0; i < axis.output && n_.ok(); ++i) indices[i] = nearest_pixel(axis, i);
    return indices;
  }

  bool agrees(const Axis& axis, Sampling sampling) {
    const bool aligns = sampling == Sampling::AlignCorners && axis.output > 1;
    const float pitch =
        static_cast<float>(axis.input - (aligns ? 1 : 0)) / static_cast<float>(axis.output - (aligns ? 1 : 0));
    const float centre = sampling == Sampling::HalfPixel ? 0.5F : 0;
    for (std::int32_t i = 0; i < axis.output && n_.ok(); ++i) {
      const float position = (static_cast<float>(i) + centre) * pitch;
      const bool is_same = mode_ == "nearest"
                               ? nearest_pixel(axis, i) == axis.inside(aligns ? std::round(position) : position)
                               : std::abs(position - centre - source(axis, i)) <= 1e-6 * (1 + position);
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
    const double a = cubic_coefficient_;
    if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    return distance < 2 ? (((distance - 5) * distance + 8) * distance - 4) * a : 0;
  }

  // Each pixel's weights add up to `one`. If that is more than 1, they are whole numbers.
  Taps taps_of(const Axis& axis, double one) {
    const double shrink = antialiases_ ? std::min(axis.scale, 1.0F) : 1;
    const double radius = std::ceil((mode_ == "linear" ? 1 : 2) / shrink);
    if (!n_.check_table("the taps", 2 * radius * axis.output)) return {};
    const auto count = static_cast<std::int32_t>(2 * radius);
    const std::int32_t size = count * axis.output;
    Taps taps{count, Integers(size), std::vector<double>(size)};
    const bool excludes_outside = n_.flag("exclude_outside");
    for (std::int32_t i = 0; i < axis.output; ++i) {
      const double centre = source(axis, i);
      double index = std::floor(centre) - radius + 1;
      double total = 0;
      for (std::int32_t at = i; at < size; at += axis.output, ++index) {
        taps.indices[at] = axis.inside(index);
        const bool is_left_out = excludes_outside && taps.indices[at] != index;
        total += taps.weights[at] = is_left_out ? 0 : weight_at(std::abs(index - centre) * shrink);
      }
      // Each weight's rounding error is carried to the next, so that a flat image stays flat.
      double carried = 0;
      for (std::int32_t at = i; at < size && total != 0; at += axis.output) {
        const double exact = taps.weights[at] / total * one + carried;
        taps.weights[at] = one > 1 ? std::round(exact) : exact;
        carried = exact - taps.weights[at];
      }
    }
    return taps;
  }

  ValueId interpolate(ValueId x, int position, const Axis& axis) {
    const DataType type = n_.type(x);
    const double one = type == DataType::S32 ? 0x1p14 : type == DataType::S64 ? 0x1p22 : 1;
    const Taps taps = taps_of(axis, one);
    Shape shape = n_.shape(x);
    const ValueId rows =
        n_.reshape(x, {product(shape, 0, position), axis.input, product(shape, position + 1, shape.rank())});
    const ValueId indices = n_.reshape(n_.indices(taps.indices), {taps.count, axis.output});
    const ValueId weights = n_.constant({{taps.count, axis.output, 1}, type}, taps.weights);
    // A few taps are added one by one, which takes the least memory. Many mean that the axis shrinks, so that all their
    // terms together are at most a few times the input.
    const std::int32_t at_once = taps.count > 4 ? taps.count : 1;
    const Shape one_tap{product(shape, 0, position), 1, axis.output, product(shape, position + 1, shape.rank())};
    ValueId sum = kNoValue;
    for (std::int32_t first = 0; first < taps.count && n_.ok(); first += at_once) {
      // Shrinking by a whole number takes pixels at equal steps and with equal weights, for which there are faster
      // ways.
      const std::int32_t* pixels = taps.indices.data() + std::ptrdiff_t{first} * axis.output;
      const std::int32_t step = axis.output > 1 && at_once == 1 ? pixels[1] - pixels[0] : 0;
      bool is_slice = step > 0;
      for (std::int32_t i = 1; i < axis.output; ++i) is_slice = is_slice && pixels[i] - pixels[i - 1] == step;
      const ValueId taken = is_slice
                                ? n_.reshape(n_.slice(rows, 1, pixels[0], pixels[axis.output - 1] + 1, step), one_tap)
                                : n_.add(ops::Gather{1}, {rows, n_.slice(indices, 0, first, first + at_once)});
      const auto own = taps.weights.begin() + std::ptrdiff_t{first} * axis.output;
      const bool is_uniform = at_once == 1 && std::count(own, own + axis.output, *own) == axis.output;
      const ValueId terms =
          n_.times(taken, is_uniform ? n_.scalar(*own, taken) : n_.slice(weights, 0, first, first + at_once));
      sum = at_once > 1 ? n_.reduce(Formula::Add, terms, {1}, true) : first == 0 ? terms : n_.plus(sum, terms);
    }
    shape[position] = axis.output;
    return n_.reshape(one > 1 ? rounded_quotient(sum, one) : sum, shape);
  }

  // A crop may reach beyond the input.
  ValueId extrapolate(ValueId x, int position, const Axis& axis) {
    if (axis.is_unchanged() || !n_.ok()) return x;
    std::vector<double> is_outside(axis.output);
    for (std::int32_t i = 0; i < axis.output; ++i) {
      is_outside[i] = source(axis, i) < 0 || source(axis, i) > static_cast<float>(axis.input - 1);
    }
    if (std::count(is_outside.begin(), is_outside.end(), 1) == 0) return x;
    Shape line = filled(n_.rank(x), 1);
    line[position] = axis.output;
    return n_.apply(Formula::Select, {n_.constant({line, DataType::Bool}, is_outside),
                                      n_.scalar(n_.real("extrapolation_value", 0), x), x});
  }

  NodeImport& n_;
  std::string mode_;
  std::string coordinates_;
  std::string rounding_;  ///< empty for the early rule: down when enlarging, and up when shrinking
  bool antialiases_;
  double cubic_coefficient_;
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
  const std::string policy = n.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  std::vector<double> scales = read_scales(n, scales_index);
  const bool has_sizes = scales.empty();
  const std::vector<double> sizes = has_sizes ? n.known_values(3, "the sizes") : std::vector<double>{};
  n.require(product(shape) > 0, "the input is empty");
  if (!n.require(listed.rank() > 0 && static_cast<int>(scales.size() + sizes.size()) == listed.rank(),
                 "one scale or size is needed for each axis")) {
    return;
  }
  for (int i = 0; has_sizes && i < listed.rank(); ++i) scales.push_back(sizes[i] / shape[listed[i]]);
  const bool keeps_ratio = has_sizes && policy != "stretch";
  if (keeps_ratio) {
    const auto [least, greatest] = std::minmax_element(scales.begin(), scales.end());
    scales = std::vector<double>(scales.size(), policy == "not_larger" ? *least : *greatest);
  }
  Resampler resampler(n);
  const std::vector<double> region = resampler.crops() ? n.known_values(1, "the region") : std::vector<double>{};
  const auto is_sane = [](double edge) { return std::abs(edge) <= kMaxExtent; };
  if (!n.require(!resampler.crops() ||
                     (region.size() == 2 * scales.size() && std::all_of(region.begin(), region.end(), is_sane)),
                 "the region needs a finite start and end for each axis")) {
    return;
  }

  std::vector<Axis> axes;
  for (const std::int32_t extent : shape) axes.push_back({extent, extent});
  bool changes = resampler.crops();
  for (int i = 0; i < listed.rank(); ++i) {
    Axis& axis = axes[listed[i]];
    axis.scale = static_cast<float>(scales[i]);
    if (resampler.crops()) {
      axis.start = static_cast<float>(region[i]);
      axis.end = static_cast<float>(region[i + listed.rank()]);
    }
    if (axis.is_unchanged()) continue;
    const float scaled = axis.scale * static_cast<float>(axis.input);
    const double length = keeps_ratio ? std::round(scaled) : has_sizes ? sizes[i] : std::floor(scaled);
    if (!(length >= 1 && length <= kMaxExtent)) {
      n.fail(invalid("the new size is out of range", "got ", length, "; accepted: 1 to ", kMaxExtent));
      return;
    }
    axis.output = static_cast<std::int32_t>(length);
    changes = changes || axis.output != axis.input;
  }
  // PyTorch and ONNX Runtime copy a tensor whose shape stays, whatever the scales.
  n.set_output(changes ? resampler.resize(x, axes) : x);
}

constexpr OperatorImport kResizeOperators[] = {
    {"Resize", [](NodeImport& n) { resample(n, n.opset() < 11 ? 1 : 2); }},
    {"Upsample", [](NodeImport& n) { resample(n, 1); }},
};

}  // namespace

OperatorTable resize_operators() { return kResizeOperators; }

}  // namespace trefoil::onnx

#include "cli/preprocessing.h"

#include <algorithm>
#include <cmath>

#include "cli/elements.h"
#include "cli/terminal.h"
#include "core/error.h"
#include "core/types.h"
#include "graph/model_source.h"
#include "runtime/access.h"

namespace trefoil::cli {
namespace {

Result<std::vector<double>> per_channel(const char* flag, const std::vector<float>& given, double absent,
                                        int channels) {
  const auto count = static_cast<std::size_t>(channels);
  if (!std::all_of(given.begin(), given.end(), [](float value) { return std::isfinite(value); })) {
    return invalid(flag, "every value must be finite");
  }
  if (given.size() == count) return std::vector<double>(given.begin(), given.end());
  if (given.size() > 1) {
    return invalid(flag, given.size(), " values; accepted: one, or one for each of ", count, " channels");
  }
  return std::vector<double>(count, given.empty() ? absent : given[0]);
}

/// Calibration spreads black to white over the whole of an 8-bit type, whatever real range the model was trained on.
/// TFLite's own libraries give a uint8 input the pixels even where metadata says what they stand for.
bool takes_pixels_as_they_are(const Preprocessing& preprocessing, DataType type) {
  if (preprocessing.normalizes()) return false;
  const bool has_metadata = !preprocessing.model_mean.empty();
  if (is_plain(type)) return !has_metadata || element_size(type) == 1;
  return element_size(type) == 1 && !preprocessing.is_always_real && (!has_metadata || type == DataType::QASYMM8);
}

/// real value = (value - mean) * scale, by channel.
struct Normalization {
  std::vector<double> mean;
  std::vector<double> scale;
};

Result<Normalization> choose_normalization(const Preprocessing& preprocessing, bool are_pixels, int channels) {
  if (!are_pixels || preprocessing.normalizes() || preprocessing.model_mean.empty()) {
    TREFOIL_LET(mean, per_channel("--mean", preprocessing.mean, 0, channels));
    TREFOIL_LET(scale, per_channel("--scale", preprocessing.scale, are_pixels ? 1.0 / 255 : 1, channels));
    return Normalization{mean, scale};
  }
  const char* source = "give --mean and --scale, as the normalisation in the model's metadata is unusable";
  TREFOIL_LET(mean, per_channel(source, preprocessing.model_mean, 0, channels));
  TREFOIL_LET(scale, per_channel(source, preprocessing.model_deviation, 0, channels));
  for (double& each : scale) {
    if (each == 0) return invalid(source, "a deviation is 0 or missing");
    each = 1 / each;
  }
  return Normalization{mean, scale};
}

}  // namespace

Preprocessing Preprocessing::for_input(const Model& model, std::size_t input) const {
  const ModelSource& source = detail::Access::source(model);
  Preprocessing fitted = *this;
  fitted.is_always_real |= source.is_from_quantizer;
  fitted.open_axes = DeclaredShape(model, input).open_axes();
  fitted.model_mean = source.input_hints[input].mean;
  fitted.model_deviation = source.input_hints[input].deviation;
  return fitted;
}

void Preprocessing::announce_assumption(const Model::Port& input) const {
  if (normalizes() || !model_mean.empty() || takes_pixels_as_they_are(*this, input.info.data_type())) return;
  diagnose({"assumed that input '", printable(input.name),
            "' takes pixel / 255, from 0 to 1, as the model does not say; --mean and --scale set that"});
}

Result<ImageLayout> ImageLayout::of(const Shape& shape, Axes open_axes) {
  const auto with_height_at = [&](int axis, int channels, bool is_planar) {
    return ImageLayout{shape[axis], shape[axis + 1], channels, is_planar, axis};
  };
  for (const Axes& excluded : {open_axes, Axes()}) {
    const auto holds_channels = [&](int axis) {
      return !excluded[axis] && (shape[axis] == 1 || shape[axis] == 3 || shape[axis] == 4);
    };
    if (shape.rank() == 4 && shape[0] == 1 && product(shape) > 0) {
      if (holds_channels(3)) return with_height_at(1, shape[3], false);
      if (holds_channels(1)) return with_height_at(2, shape[1], true);
    } else if (shape.rank() == 3 && product(shape) > 0) {
      if (holds_channels(2) && (shape[0] != 1 || open_axes[0])) return with_height_at(0, shape[2], false);
      if (holds_channels(0) || shape[0] == 1) return with_height_at(1, shape[0], true);
    }
  }
  return invalid("the input is not one image", "it is ", shape, "; give it a .npy file");
}

Status store_values(Span<const double> values, bool are_pixels, const Preprocessing& preprocessing,
                    const TensorInfo& input, Span<std::byte> elements) {
  const Result<ImageLayout> image = ImageLayout::of(input.shape(), preprocessing.open_axes);
  const ImageLayout layout = image.ok() ? *image : ImageLayout{1, product(input.shape()), 1};
  const DataType type = input.data_type();
  const bool are_kept = are_pixels && takes_pixels_as_they_are(preprocessing, type);
  TREFOIL_LET(normalization, choose_normalization(preprocessing, are_pixels && !are_kept, layout.channels));
  const auto& [mean, scale] = normalization;
  if (preprocessing.is_bgr && layout.channels < 3) return invalid("--channels", input.shape(), " has no colours");
  const int black = element_size(type) == 1 ? stored_range(type).min : 0;

  for (int channel = 0; channel < layout.channels; ++channel) {
    const int source = preprocessing.is_bgr && channel < 3 ? 2 - channel : channel;
    for (std::size_t pixel = 0; pixel < values.size() / layout.channels; ++pixel) {
      const double value = values[layout.place(pixel, source)];
      if (std::isnan(value) && !is_float(type)) return invalid("an integer input cannot hold NaN");
      const double stored = are_kept ? black + value : real_to_stored((value - mean[channel]) * scale[channel], input);
      set_stored_value(elements, type, layout.place(pixel, channel), stored);
    }
  }
  return {};
}

}  // namespace trefoil::cli

#include "cli/preprocessing.h"

#include <algorithm>
#include <cmath>

#include "cli/elements.h"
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

}  // namespace

Preprocessing Preprocessing::for_model(const Model& model) const {
  Preprocessing fitted = *this;
  fitted.is_always_real |= detail::Access::source(model).is_from_quantizer;
  return fitted;
}

Result<ImageLayout> ImageLayout::of(const Shape& shape) {
  const auto is_channel_count = [](int extent) { return extent == 1 || extent == 3 || extent == 4; };
  if (shape.rank() == 4 && shape[0] == 1 && product(shape) > 0) {
    if (is_channel_count(shape[3])) return ImageLayout{shape[1], shape[2], shape[3]};
    if (is_channel_count(shape[1])) return ImageLayout{shape[2], shape[3], shape[1], true};
  } else if (shape.rank() == 3 && product(shape) > 0) {
    if (shape[0] == 1) return ImageLayout{shape[1], shape[2], 1};
    if (is_channel_count(shape[2])) return ImageLayout{shape[0], shape[1], shape[2]};
  }
  return invalid("the input is not one image", "it is ", shape, "; give it a .npy file");
}

Status store_values(Span<const double> values, bool are_pixels, const Preprocessing& preprocessing,
                    const TensorInfo& input, Span<std::byte> elements) {
  const Result<ImageLayout> image = ImageLayout::of(input.shape());
  const ImageLayout layout = image.ok() ? *image : ImageLayout{1, product(input.shape()), 1};
  TREFOIL_LET(mean, per_channel("--mean", preprocessing.mean, 0, layout.channels));
  TREFOIL_LET(scale, per_channel("--scale", preprocessing.scale, are_pixels ? 1.0 / 255 : 1, layout.channels));
  if (preprocessing.is_bgr && layout.channels < 3) return invalid("--channels", input.shape(), " has no colours");

  // Calibration spreads black to white over the whole of an 8-bit type, whatever real range the model was trained on.
  const DataType type = input.data_type();
  const bool spans_type =
      are_pixels && !preprocessing.normalizes() && element_size(type) == 1 && !preprocessing.is_always_real;
  const int black = stored_range(type).min;

  for (int channel = 0; channel < layout.channels; ++channel) {
    const int source = preprocessing.is_bgr && channel < 3 ? 2 - channel : channel;
    for (std::size_t pixel = 0; pixel < values.size() / layout.channels; ++pixel) {
      const double value = values[layout.place(pixel, source)];
      if (std::isnan(value) && !is_float(type)) return invalid("an integer input cannot hold NaN");
      const double stored =
          spans_type ? black + value : real_to_stored((value - mean[channel]) * scale[channel], input);
      set_stored_value(elements, type, layout.place(pixel, channel), stored);
    }
  }
  return {};
}

}  // namespace trefoil::cli

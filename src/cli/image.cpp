#include "cli/image.h"

#include <stb_image.h>
#include <stb_image_resize.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "cli/elements.h"
#include "core/error.h"
#include "core/types.h"

namespace trefoil::cli {
namespace {

/// Images are decoded and resized at 16 bits, where 8-bit white is 255 of these.
constexpr double kStepsPerLevel = 257;

struct Layout {
  int height = 0;
  int width = 0;
  int channels = 0;
  bool is_planar = false;
};

Result<Layout> image_layout(const Shape& shape) {
  const auto is_channel_count = [](int extent) { return extent == 1 || extent == 3 || extent == 4; };
  if (shape.rank() == 4 && shape[0] == 1 && product(shape) > 0) {
    if (is_channel_count(shape[3])) return Layout{shape[1], shape[2], shape[3]};
    if (is_channel_count(shape[1])) return Layout{shape[2], shape[3], shape[1], true};
  } else if (shape.rank() == 3 && product(shape) > 0) {
    if (shape[0] == 1) return Layout{shape[1], shape[2], 1};
    if (is_channel_count(shape[2])) return Layout{shape[0], shape[1], shape[2]};
  }
  return invalid("the input is not one image", "it is ", shape, "; give it a .npy file");
}

/// Feeds stb, which would take a file that ends early to go on with zeros.
struct Source {
  std::string_view rest;
  bool ended_early = false;

  static int read(void* self, char* to, int bytes) {
    auto& source = *static_cast<Source*>(self);
    source.ended_early |= source.rest.empty();
    const auto count = static_cast<int>(source.rest.copy(to, static_cast<std::size_t>(bytes)));
    skip(self, count);
    return count;
  }
  static void skip(void* self, int bytes) {
    std::string_view& rest = static_cast<Source*>(self)->rest;
    rest.remove_prefix(std::min(static_cast<std::size_t>(bytes), rest.size()));
  }
  static int at_end(void* self) { return static_cast<int>(static_cast<Source*>(self)->rest.empty()); }
};

/// Interleaved, whatever the layout.
Result<std::vector<stbi_us>> read_pixels(std::string_view file, const Layout& layout) {
  const stbi_io_callbacks callbacks{Source::read, Source::skip, Source::at_end};
  Source source{file};
  int width = 0;
  int height = 0;
  int channels_in_file = 0;
  const std::unique_ptr<stbi_us, void (*)(void*)> decoded(
      stbi_load_16_from_callbacks(&callbacks, &source, &width, &height, &channels_in_file, layout.channels),
      stbi_image_free);
  if (source.ended_early) return failure(StatusCode::BadFile, "truncated image");
  if (!decoded) {
    const char* reason = stbi_failure_reason();
    return failure(StatusCode::BadFile, "cannot decode the image", reason != nullptr ? reason : "it is damaged");
  }
  if (width <= 0 || height <= 0) return failure(StatusCode::BadFile, "the image has no pixels");

  std::vector<stbi_us> pixels(static_cast<std::size_t>(layout.height) * layout.width * layout.channels);
  if (width == layout.width && height == layout.height) {
    std::copy_n(decoded.get(), pixels.size(), pixels.begin());
  } else if (stbir_resize_uint16_generic(decoded.get(), width, height, 0, pixels.data(), layout.width, layout.height, 0,
                                         layout.channels, STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP,
                                         STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR, nullptr) == 0) {
    return failure(StatusCode::OutOfMemory, "cannot resize the image", "it is ", width, " by ", height);
  }
  return pixels;
}

Result<std::vector<double>> per_channel(const char* flag, const std::vector<float>& given, double absent,
                                        int channels) {
  const auto count = static_cast<std::size_t>(channels);
  if (!std::all_of(given.begin(), given.end(), [](float value) { return std::isfinite(value); })) {
    return invalid(flag, "every value must be finite");
  }
  if (given.size() == count) return std::vector<double>(given.begin(), given.end());
  if (given.size() > 1)
    return invalid(flag, given.size(), " values; accepted: one, or one for each of ", count, " channels");
  return std::vector<double>(count, given.empty() ? absent : given[0]);
}

}  // namespace

bool has_image_signature(std::string_view file) {
  return file.substr(0, 4) == "\x89PNG" || file.substr(0, 2) == "\xFF\xD8" || file.substr(0, 2) == "BM";
}

Result<std::vector<std::byte>> decode_image(std::string_view file, const TensorInfo& input,
                                            const Normalization& normalization) {
  TREFOIL_LET(layout, image_layout(input.shape()));
  TREFOIL_LET(mean, per_channel("--mean", normalization.mean, 0, layout.channels));
  TREFOIL_LET(scale, per_channel("--scale", normalization.scale, 1.0 / 255, layout.channels));
  TREFOIL_LET(pixels, read_pixels(file, layout));

  // Calibration spreads black to white over the whole of an 8-bit type, whatever real range the model was trained on.
  const DataType type = input.data_type();
  const bool spans_type = normalization.empty() && element_size(type) == 1;
  const int black = stored_range(type).min;

  const auto channels = static_cast<std::size_t>(layout.channels);
  const std::size_t plane = pixels.size() / channels;
  std::vector<std::byte> elements(input.byte_size());
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    const std::size_t channel = i % channels;
    const double pixel = pixels[i] / kStepsPerLevel;
    const double stored = spans_type ? black + pixel : real_to_stored((pixel - mean[channel]) * scale[channel], input);
    set_stored_value(elements, type, layout.is_planar ? channel * plane + i / channels : i, stored);
  }
  return elements;
}

}  // namespace trefoil::cli

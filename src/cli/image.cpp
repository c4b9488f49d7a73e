#include "cli/image.h"

#include <stb_image.h>
#include <stb_image_resize.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "core/error.h"

namespace trefoil::cli {
namespace {

/// Images are decoded and resized at 16 bits, where 8-bit white is 255 of these.
constexpr double kStepsPerLevel = 257;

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

/// A picture in the middle of a larger one, with interleaved channels.
struct Frame {
  stbi_us* pixels;
  int width;
  int height;
  int row_bytes;

  /// The largest part of it that has the proportions of `other`.
  Frame shaped_like(const Frame& other, int channels) const {
    const double ratio = static_cast<double>(other.width) / other.height;
    const int new_width = static_cast<int>(std::clamp<double>(std::round(height * ratio), 1, width));
    const int new_height = static_cast<int>(std::clamp<double>(std::round(width / ratio), 1, height));
    const std::size_t corner = static_cast<std::size_t>((height - new_height) / 2) * width + (width - new_width) / 2;
    return {pixels + corner * channels, new_width, new_height, row_bytes};
  }
};

bool resample(const Frame& from, const Frame& to, int channels) {
  if (from.width != to.width || from.height != to.height) {
    return stbir_resize_uint16_generic(from.pixels, from.width, from.height, from.row_bytes, to.pixels, to.width,
                                       to.height, to.row_bytes, channels, STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP,
                                       STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR, nullptr) != 0;
  }
  for (std::size_t row = 0; row < static_cast<std::size_t>(to.height); ++row) {
    std::copy_n(from.pixels + row * from.row_bytes / sizeof(stbi_us), to.width * channels,
                to.pixels + row * to.row_bytes / sizeof(stbi_us));
  }
  return true;
}

/// Interleaved, whatever the layout.
Result<std::vector<stbi_us>> read_pixels(std::string_view file, const ImageLayout& layout,
                                         Preprocessing::Resize resize) {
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
  const int pixel_bytes = layout.channels * static_cast<int>(sizeof(stbi_us));
  Frame from{decoded.get(), width, height, width * pixel_bytes};
  Frame to{pixels.data(), layout.width, layout.height, layout.width * pixel_bytes};
  if (resize == Preprocessing::Resize::Crop) from = from.shaped_like(to, layout.channels);
  if (resize == Preprocessing::Resize::Pad) to = to.shaped_like(from, layout.channels);
  if (!resample(from, to, layout.channels)) {
    return failure(StatusCode::OutOfMemory, "cannot resize the image", "it is ", width, " by ", height);
  }
  return pixels;
}

}  // namespace

bool has_image_signature(std::string_view file) {
  return file.substr(0, 4) == "\x89PNG" || file.substr(0, 2) == "\xFF\xD8" || file.substr(0, 2) == "BM";
}

Status decode_image(std::string_view file, const Preprocessing& preprocessing, const TensorInfo& input,
                    Span<std::byte> elements) {
  TREFOIL_LET(layout, ImageLayout::of(input.shape()));
  TREFOIL_LET(pixels, read_pixels(file, layout, preprocessing.resize));
  std::vector<double> values(pixels.size());
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    values[layout.place(i / layout.channels, static_cast<int>(i % layout.channels))] = pixels[i] / kStepsPerLevel;
  }
  return store_values(values, /*are_pixels=*/true, preprocessing, input, elements);
}

}  // namespace trefoil::cli

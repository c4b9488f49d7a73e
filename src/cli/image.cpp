#include "cli/image.h"

#include <stb_image.h>
#include <stb_image_resize.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "cli/exif.h"
#include "core/error.h"

namespace trefoil::cli {
namespace {

/// Images are decoded and resized at 16 bits, where 8-bit white is 255 of these.
constexpr double kStepsPerLevel = 257;

bool is_jpeg(std::string_view file) { return file.substr(0, 2) == "\xFF\xD8"; }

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
    // Weighting by alpha keeps the colour of invisible pixels out of their neighbours.
    const int alpha_channel = channels == 4 ? 3 : STBIR_ALPHA_CHANNEL_NONE;
    return stbir_resize_uint16_generic(from.pixels, from.width, from.height, from.row_bytes, to.pixels, to.width,
                                       to.height, to.row_bytes, channels, alpha_channel, 0, STBIR_EDGE_CLAMP,
                                       STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR, nullptr) != 0;
  }
  for (std::size_t row = 0; row < static_cast<std::size_t>(to.height); ++row) {
    std::copy_n(from.pixels + row * from.row_bytes / sizeof(stbi_us), to.width * channels,
                to.pixels + row * to.row_bytes / sizeof(stbi_us));
  }
  return true;
}

constexpr stbi_io_callbacks kCallbacks{Source::read, Source::skip, Source::at_end};

Status check_decoding(const Source& source, bool has_succeeded, int width, int height) {
  if (source.ended_early) return failure(StatusCode::BadFile, "truncated image");
  if (!has_succeeded) {
    const char* reason = stbi_failure_reason();
    return failure(StatusCode::BadFile, "cannot decode the image", reason != nullptr ? reason : "it is damaged");
  }
  return width > 0 && height > 0 ? Status() : failure(StatusCode::BadFile, "the image has no pixels");
}

/// Each pixel has an alpha after its `channels` colours, and loses it.
void composite_on_white(stbi_us* pixels, std::size_t count, int channels) {
  constexpr std::uint32_t kFull = 0xFFFF;
  for (std::size_t i = 0; i < count; ++i) {
    const stbi_us* from = pixels + i * (channels + 1);
    const std::uint32_t alpha = from[channels];
    for (int channel = 0; channel < channels; ++channel) {
      pixels[i * channels + channel] =
          static_cast<stbi_us>((from[channel] * alpha + kFull * (kFull - alpha) + kFull / 2) / kFull);
    }
  }
}

/// `storage` gets the pixels, if they have to move.
Frame turn_upright(const Frame& stored, int channels, Orientation orientation, std::vector<stbi_us>& storage) {
  const auto [is_transposed, mirrors_x, mirrors_y] = orientation;
  if (!is_transposed && !mirrors_x && !mirrors_y) return stored;
  const int width = is_transposed ? stored.height : stored.width;
  const int height = is_transposed ? stored.width : stored.height;
  storage.resize(static_cast<std::size_t>(width) * height * channels);
  stbi_us* to = storage.data();
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const int column = is_transposed ? y : x;
      const int row = is_transposed ? x : y;
      const std::size_t place = static_cast<std::size_t>(mirrors_y ? stored.height - 1 - row : row) * stored.width +
                                (mirrors_x ? stored.width - 1 - column : column);
      to = std::copy_n(stored.pixels + place * channels, channels, to);
    }
  }
  return {storage.data(), width, height, width * channels * static_cast<int>(sizeof(stbi_us))};
}

/// Interleaved, whatever the layout.
Result<std::vector<stbi_us>> read_pixels(std::string_view file, const ImageLayout& layout,
                                         Preprocessing::Resize resize) {
  const bool drops_alpha = layout.channels < 4 && !is_jpeg(file);
  Source source{file};
  int width = 0;
  int height = 0;
  int channels_in_file = 0;
  const std::unique_ptr<stbi_us, void (*)(void*)> decoded(
      stbi_load_16_from_callbacks(&kCallbacks, &source, &width, &height, &channels_in_file,
                                  layout.channels + (drops_alpha ? 1 : 0)),
      stbi_image_free);
  TREFOIL_TRY(check_decoding(source, decoded != nullptr, width, height));
  if (drops_alpha) composite_on_white(decoded.get(), static_cast<std::size_t>(width) * height, layout.channels);

  std::vector<stbi_us> pixels(static_cast<std::size_t>(layout.height) * layout.width * layout.channels);
  const int pixel_bytes = layout.channels * static_cast<int>(sizeof(stbi_us));
  std::vector<stbi_us> turned;
  Frame from = turn_upright({decoded.get(), width, height, width * pixel_bytes}, layout.channels,
                            read_orientation(file), turned);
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
  return file.substr(0, 4) == "\x89PNG" || is_jpeg(file) || file.substr(0, 2) == "BM";
}

Result<Shape> shape_for_image(std::string_view file, const DeclaredShape& declared, Preprocessing::Resize resize) {
  const Axes open = declared.open_axes();
  Shape shape = declared.extents();
  if (shape.rank() == 4 && open[0]) shape[0] = 1;
  TREFOIL_LET(layout, ImageLayout::of(shape, open));
  const int y = layout.height_axis;
  const int x = y + 1;
  // With the channels open too, nothing says which axis they are on or how many the model wants.
  Axes others = open;
  if (shape.rank() == 4 || declared.starts_with_batch()) others.reset(0);
  if (others.reset(y).reset(x).any() && declared.lacks_size()) return declared.ask_for_shape();
  if (!open[y] && !open[x]) return shape;

  Source source{file};
  int width = 0;
  int height = 0;
  const bool is_read = stbi_info_from_callbacks(&kCallbacks, &source, &width, &height, nullptr) != 0;
  // A BMP file that is stored from the top down has a negative height.
  height = height < 0 && height > INT32_MIN ? -height : height;
  TREFOIL_TRY(check_decoding(source, is_read, width, height));
  if (read_orientation(file).is_transposed) std::swap(width, height);
  const double zoom = resize == Preprocessing::Resize::Stretch || (open[y] && open[x]) ? 1.0
                      : open[x] ? static_cast<double>(shape[y]) / height
                                : static_cast<double>(shape[x]) / width;
  const auto zoomed = [zoom](int size) {
    return static_cast<int>(std::clamp<double>(std::round(size * zoom), 1, INT32_MAX));
  };
  if (open[y]) shape[y] = zoomed(height);
  if (open[x]) shape[x] = zoomed(width);
  return shape;
}

Status decode_image(std::string_view file, const Preprocessing& preprocessing, const TensorInfo& input,
                    Span<std::byte> elements) {
  TREFOIL_LET(layout, ImageLayout::of(input.shape(), preprocessing.open_axes));
  TREFOIL_LET(pixels, read_pixels(file, layout, preprocessing.resize));
  std::vector<double> values(pixels.size());
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    values[layout.place(i / layout.channels, static_cast<int>(i % layout.channels))] = pixels[i] / kStepsPerLevel;
  }
  return store_values(values, /*are_pixels=*/true, preprocessing, input, elements);
}

}  // namespace trefoil::cli

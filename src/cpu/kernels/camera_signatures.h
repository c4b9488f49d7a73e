// The steps from a camera's frame to a tensor. src/cpu/camera.cpp puts them together.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/camera_arithmetic.h"

namespace trefoil::simd {

/// A filter along a row, packed for one channel. Pixels come in groups of CameraKernels::lanes. A group has the offset
/// of each pixel's first sample, and then for each pair of taps a word for each pixel, with both weights in it.
///
/// If the first two taps of every four pixels are within kShuffledSamples of each other, the filter `shuffles`. Those
/// four then have one offset, and before the weights comes a word for each pixel, with the places of its four bytes.
struct RowFilter {
  const std::int32_t* packed;
  std::size_t groups;
  std::size_t taps;
  std::size_t pixel_stride;
  bool shuffles;
};

inline constexpr std::int32_t kShuffledSamples = 8;

/// Two rows of pixels whose first three bytes are red, green and blue in some order, to be blended by their weights.
struct RgbRows {
  const std::uint8_t* rows[2];
  std::int32_t weights[2];
  int colors[3];  ///< of each byte
};

/// How a level becomes an element. The table always serves, and the other methods are faster ways to the same bytes.
struct Normalization {
  enum class Method : std::uint8_t {
    Table,
    Flip,    ///< a byte, which is the level exclusive-or the table's first entry
    Affine,  ///< a float, which is (level - mean) * scale
  };
  Method method;
  std::size_t element_size;
  const std::uint32_t* table;
  const float* mean;
  const float* scale;
};

/// Pixels on their way to the tensor. A word has the level of red in its lowest byte, then those of green and blue.
/// Steps are in words or in elements.
struct PixelBlock {
  const std::uint32_t* pixels;
  std::size_t row_step;
  std::size_t pixel_step;
  std::size_t rows;
  std::size_t width;
  std::byte* output;
  std::size_t output_row_step;
  std::size_t output_pixel_step;
  std::size_t output_color_step;
};

struct CameraKernels {
  const char* name;
  std::size_t lanes;
  /// Filters `count` columns of bytes over `taps` rows. It touches nothing beyond them.
  void (*filter_columns)(const std::uint8_t* first_row, std::size_t row_stride, const std::int32_t* weights,
                         std::size_t taps, std::size_t count, std::int16_t* row);
  /// Writes whole groups, and may read kShuffledSamples and a pixel past the row. `next` is null, or gets the channel
  /// whose samples each follow one of this channel's.
  void (*filter_row)(const std::int16_t* row, const RowFilter& filter, std::int32_t* samples, std::int32_t* next);
  /// Makes whole groups of pixels. `matrix` is null if the channels are already red, green and blue.
  void (*convert)(const std::int32_t* const* channels, std::size_t groups, const YuvMatrix* matrix,
                  std::uint32_t* pixels);
  /// The three steps above at once, for a filter of one tap in one row or of two taps, which does not shuffle. It reads
  /// four bytes of each pixel that it needs, and nothing of the others.
  void (*sample_rgb)(const RgbRows& rows, const RowFilter& filter, std::uint32_t* pixels);
  void (*store)(const PixelBlock& block, const Normalization& normalization);
};

}  // namespace trefoil::simd

// The steps from a camera's frame to a tensor. src/cpu/camera.cpp puts them together.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/camera_arithmetic.h"

namespace trefoil::simd {

/// A filter along a row, packed for one channel. Pixels come in groups of CameraKernels::lanes. A group has the offset
/// of each pixel's first sample, and then for each pair of taps a word for each pixel, with both weights in it.
struct RowFilter {
  const std::int32_t* packed;
  std::size_t groups;
  std::size_t pairs;
  std::size_t pixel_stride;
};

/// Pixels on their way to the tensor. A word has the level of red in its lowest byte, then those of green and blue.
/// Steps between rows and pixels are in words or in elements.
struct PixelBlock {
  const std::uint32_t* pixels;
  std::size_t row_step;
  std::size_t pixel_step;
  std::size_t rows;
  std::size_t width;
  std::byte* output;
  std::size_t output_row_step;
  std::size_t output_pixel_step;
  const std::int32_t* color_offsets;
  const std::uint32_t* levels;
  std::size_t element_size;
};

struct CameraKernels {
  const char* name;
  std::size_t lanes;
  /// Filters `count` columns of bytes over `taps` rows. It touches nothing beyond them.
  void (*filter_columns)(const std::uint8_t* first_row, std::size_t row_stride, const std::int32_t* weights,
                         std::size_t taps, std::size_t count, std::int16_t* row);
  /// Writes whole groups, and may read one pixel and a sample past the row. `next` is null, or gets the channel whose
  /// samples each follow one of this channel's.
  void (*filter_row)(const std::int16_t* row, const RowFilter& filter, std::int32_t* samples, std::int32_t* next);
  /// Makes whole groups of pixels. `matrix` is null if the channels are already red, green and blue.
  void (*convert)(const std::int32_t* const* channels, std::size_t groups, const YuvMatrix* matrix,
                  std::uint32_t* pixels);
  void (*store)(const PixelBlock& block);
};

}  // namespace trefoil::simd

// What the micro-kernels of cpu/planar_convolution.cpp and cpu/planar_pool.cpp take. They are for F32, and here strides
// count elements.
#pragma once

#include <trefoil/tensor_info.h>

#include <cstddef>
#include <cstdint>

namespace trefoil::simd {

/// The output channels in a whole tile.
inline constexpr std::size_t kPlanarChannels = 4;
/// How many places after the last a tile may read. They repeat the last.
inline constexpr std::size_t kPlanarSlack = 8;

/// Where one vector of neighbouring pixels is, in the input and in an output plane.
struct PlanarPlace {
  std::int32_t input;
  std::int32_t output;
};

struct PlanarTask {
  const float* input;
  const std::int32_t* offsets;  ///< [depth]; from a place to what each weight multiplies
  std::size_t depth;
  const float* weights;  ///< [1 + depth][kPlanarChannels]; the biases come first
  const PlanarPlace* places;
  std::size_t vectors;
  float* output;
  std::size_t plane_stride;  ///< of the output
  float lower;
  float upper;
};

/// Rows to be copied, each with so many zeros before and after it.
struct PlanarRows {
  const float* from;
  std::size_t from_stride;
  std::size_t step;  ///< between the elements that are taken from a row
  float* to;
  std::size_t to_stride;
  std::size_t rows;
  std::size_t before;
  std::size_t count;
  std::size_t after;  ///< Up to a vector's worth more may be overwritten, which includes the start of the next row.
};

/// Some consecutive rows of a pooling layer's output. The input is at least a vector wide.
struct PlanarPoolTask {
  static constexpr std::size_t kMostRows = 8;

  std::size_t rows;
  const float* tops[kMostRows];  ///< the first input row of each window
  std::size_t heights[kMostRows];
  std::size_t input_width;
  float* output;
  std::size_t output_width;
  std::size_t window;  ///< These three are along a row.
  std::size_t stride;
  std::size_t padding;
  float* lines;  ///< a padded input row for each row of the output, whose padding holds what changes no result
  std::size_t line_stride;
  /// Null for a stride of 1 or 2 and an output that is a vector wide. Otherwise a line for the windows that start at
  /// every pixel, from which the results are picked.
  float* every_window;
  const float* factors;  ///< of an average: for each column, one over the width of its window inside the image
  float lower;
  float upper;
};

struct PlanarKernel {
  const char* name;
  DataType type;
  std::size_t lanes;
  float macs_per_cycle;                                       ///< of a whole tile, on the scale of GemmKernel's
  void (*multiply[kPlanarChannels])(const PlanarTask& task);  ///< for one output channel, for two, and so on
  void (*copy)(const PlanarRows& rows);
  /// Writes `count` elements, from the two arrays in turn.
  void (*zip)(const float* first, const float* second, float* to, std::size_t count);
  void (*max_pool)(const PlanarPoolTask& task);
  void (*average_pool)(const PlanarPoolTask& task);
};

}  // namespace trefoil::simd

// The attributes that say how a window moves over an image.
#pragma once

#include "formats/onnx/node.h"

namespace trefoil::onnx {

/// How a window slides along one axis.
struct Slide {
  std::int32_t input = 1;
  std::int32_t size = 1;
  std::int32_t stride = 1;
  std::int32_t dilation = 1;
  std::int32_t before = 0;
  std::int32_t after = 0;

  std::int32_t reach() const { return (size - 1) * dilation + 1; }
  /// How many windows fit an axis, if one does.
  Dim positions(Dim extent) const { return (extent + before + after - reach()) / stride + 1; }
  /// Splits padding evenly, but for an odd pixel.
  void set_padding(std::int32_t total, bool is_odd_pixel_last) {
    before = is_odd_pixel_last ? total / 2 : total - total / 2;
    after = total - before;
  }
};
using Slides = std::vector<Slide>;

bool pads_to_same(NodeImport& n);
bool pads_end_more(NodeImport& n);

/// Empty after a failure. Otherwise every number is small enough to add to the others.
Slides read_slides(NodeImport& n, const Shape& input, const Integers& sizes);

}  // namespace trefoil::onnx

// Cameras store a photo as the sensor saw it, and say in its EXIF data how to turn it upright.
#pragma once

#include <string_view>

namespace trefoil::cli {

/// From the upright picture to the stored one: first swap x and y if `is_transposed`, then mirror.
struct Orientation {
  bool is_transposed = false;
  bool mirrors_x = false;
  bool mirrors_y = false;
};

/// Of a JPEG or PNG file. Like a viewer, it takes a picture with missing or damaged EXIF data to be upright.
Orientation read_orientation(std::string_view file);

}  // namespace trefoil::cli

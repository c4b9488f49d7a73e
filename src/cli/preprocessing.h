// From the numbers in a user's file to the elements of a model's input.
#pragma once

#include <trefoil/model.h>

#include <cstddef>
#include <vector>

namespace trefoil::cli {

struct Preprocessing {
  enum class Resize { Stretch, Crop, Pad };

  /// real value = (value - mean) * scale. Each is one number, one per channel of the model, or absent.
  std::vector<float> mean;
  std::vector<float> scale;
  Resize resize = Resize::Stretch;
  bool is_bgr = false;
  /// Whether an integer input gets what a float one would, even with no mean or scale.
  bool is_always_real = false;

  bool normalizes() const { return !mean.empty() || !scale.empty(); }
  /// A model that `quantize` wrote takes the files that its float original took.
  Preprocessing for_model(const Model& model) const;
};

struct ImageLayout {
  static Result<ImageLayout> of(const Shape& shape);

  std::size_t place(std::size_t pixel, int channel) const {
    return is_planar ? static_cast<std::size_t>(channel) * height * width + pixel : pixel * channels + channel;
  }

  int height = 0;
  int width = 0;
  int channels = 0;
  bool is_planar = false;
};

/// `values` are in the input's layout, and any colours in the order red, green, blue.
/// Pixels run from 0 to 255, and have a default scale of 1/255.
Status store_values(Span<const double> values, bool are_pixels, const Preprocessing& preprocessing,
                    const TensorInfo& input, Span<std::byte> elements);

}  // namespace trefoil::cli

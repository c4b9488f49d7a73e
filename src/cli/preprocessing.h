// From the numbers in a user's file to the elements of a model's input.
#pragma once

#include <trefoil/model.h>

#include <cstddef>
#include <vector>

#include "cli/input_shapes.h"

namespace trefoil::cli {

struct Preprocessing {
  enum class Resize { Stretch, Crop, Pad };

  /// real value = (value - mean) * scale. Each is one number, one per channel of the model, or absent.
  std::vector<float> mean;
  std::vector<float> scale;
  Resize resize = Resize::Stretch;
  bool is_bgr = false;

  // The rest comes from the model.

  /// For pixels, where the user gives neither `mean` nor `scale`: real value = (pixel - mean) / deviation.
  std::vector<float> model_mean;
  std::vector<float> model_deviation;
  Axes open_axes;
  /// Whether an integer input gets what a float one would, even with no mean or scale.
  bool is_always_real = false;

  bool normalizes() const { return !mean.empty() || !scale.empty(); }
  /// Adds what the model's file says. One that `quantize` wrote takes the files that its float original took.
  Preprocessing for_input(const Model& model, std::size_t input) const;
  /// Says on stderr how pixels are normalised for this input, if neither the user nor the model chose that.
  void announce_assumption(const Model::Port& input) const;
};

struct ImageLayout {
  /// An axis that the model fixes is likelier to hold the channels than an open one, whatever its extent.
  static Result<ImageLayout> of(const Shape& shape, Axes open_axes);

  std::size_t place(std::size_t pixel, int channel) const {
    return is_planar ? static_cast<std::size_t>(channel) * height * width + pixel : pixel * channels + channel;
  }

  int height = 0;
  int width = 0;
  int channels = 0;
  bool is_planar = false;
  int height_axis = 0;  ///< the width's is the next
};

/// `values` are in the input's layout, and any colours in the order red, green, blue.
/// Pixels run from 0 to 255, and have the model's normalisation by default, or else a scale of 1/255.
Status store_values(Span<const double> values, bool are_pixels, const Preprocessing& preprocessing,
                    const TensorInfo& input, Span<std::byte> elements);

}  // namespace trefoil::cli

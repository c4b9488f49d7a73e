// From a PNG, JPEG or BMP file to the elements of a model's input.
#pragma once

#include <trefoil/status.h>
#include <trefoil/tensor_info.h>

#include <cstddef>
#include <string_view>
#include <vector>

namespace trefoil::cli {

/// real value = (pixel - mean) * scale, for pixels from 0 to 255. Each is one number, one per channel, or absent.
struct Normalization {
  std::vector<float> mean;
  std::vector<float> scale;

  bool empty() const { return mean.empty() && scale.empty(); }
};

bool has_image_signature(std::string_view file);

/// Stretches the image to the size of `input`, and converts it to its channels and type.
Result<std::vector<std::byte>> decode_image(std::string_view file, const TensorInfo& input,
                                            const Normalization& normalization);

}  // namespace trefoil::cli

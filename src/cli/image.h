// From a PNG, JPEG or BMP file to the elements of a model's input.
#pragma once

#include <string_view>

#include "cli/preprocessing.h"

namespace trefoil::cli {

bool has_image_signature(std::string_view file);

/// The declared shape, with the upright image's height and width where the model leaves them open.
Result<Shape> shape_for_image(std::string_view file, const DeclaredShape& declared, Preprocessing::Resize resize);

/// Turns the image upright and lays it on white, unless `input` has an alpha channel.
/// Brings it to the size of `input`, and converts it to its channels and type.
Status decode_image(std::string_view file, const Preprocessing& preprocessing, const TensorInfo& input,
                    Span<std::byte> elements);

}  // namespace trefoil::cli

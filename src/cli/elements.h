// Single elements of a dense tensor of any type, as doubles. For printing and set-up, where speed does not matter.
#pragma once

#include <trefoil/tensor_info.h>

#include <cstddef>

namespace trefoil::cli {

double stored_value(Span<const std::byte> elements, DataType type, std::size_t index);
/// Integers are rounded to nearest and saturate. `value` is a number.
void set_stored_value(Span<std::byte> elements, DataType type, std::size_t index, double value);

/// These two change nothing for a tensor that is not quantised.
double stored_to_real(double stored, const TensorInfo& info);
double real_to_stored(double real, const TensorInfo& info);

}  // namespace trefoil::cli

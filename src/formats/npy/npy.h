// NumPy's .npy format, between bytes and dense tensors.
#pragma once

#include <trefoil/status.h>
#include <trefoil/tensor_info.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace trefoil::npy {

/// Elements in C order and in the host's byte order.
struct Array {
  Shape shape;
  DataType type = DataType::Unknown;
  std::vector<std::byte> elements;
};

bool has_signature(std::string_view file);

/// Reads versions 1 to 3, in either axis order and byte order. Floats convert to any float `type`, since NumPy makes
/// float64 unless told otherwise. Integers must be stored as `type` is, since only the user knows what they mean.
Result<Array> decode(std::string_view file, DataType type);

Result<std::string> encode(const Array& array);

}  // namespace trefoil::npy

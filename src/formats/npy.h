// NumPy's .npy format, between bytes and dense tensors.
#pragma once

#include <trefoil/status.h>
#include <trefoil/tensor_info.h>

#include <cstddef>
#include <memory>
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

/// False too if it cannot be read.
bool file_has_signature(const std::string& path);

/// A file of any size and type, read a row at a time in a fixed amount of memory.
class Reader {
 public:
  static Result<Reader> open(const std::string& path);

  const Shape& shape() const;
  std::string_view type_name() const;
  bool holds(DataType type) const;
  bool holds_floats() const;

  /// `length` is that of everything after the first axis, or of the whole array. The row lasts until the next call.
  Result<Span<const double>> row(std::size_t index, std::size_t length);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace trefoil::npy

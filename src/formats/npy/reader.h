#pragma once

#include <memory>

#include "formats/npy/npy.h"

namespace trefoil::npy {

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

#pragma once

#include <trefoil/status.h>
#include <trefoil/tensor_info.h>

#include <vector>

#include "formats/tflite/flat_table.h"

namespace trefoil::tflite {

/// Where the stored elements of a sparse constant belong. They are the leaves of a tree with a level for each axis,
/// and one more for each axis that is cut into blocks.
class SparseLayout {
 public:
  /// Checks every index.
  static Result<SparseLayout> read(const FlatBuffer::Table& stored, const Shape& shape);

  std::size_t stored_count() const { return stored_count_; }
  /// `dense` must be full of zeros.
  void expand(const std::byte* stored, std::size_t element_size, std::byte* dense) const;

 private:
  struct Level {
    std::int32_t extent = 1;
    std::int32_t stride = 1;  ///< in the dense tensor
    /// Where the children of each node of the level above begin in `indices`. Empty if all have every child.
    std::vector<std::int32_t> segments{};
    std::vector<std::int32_t> indices{};
  };

  Status read_level(const FlatBuffer::Table& stored, Level level);
  template <class Visitor>
  void walk(std::size_t depth, std::size_t node, std::size_t place, const Visitor& visit) const;

  std::vector<Level> levels_;
  std::size_t stored_count_ = 1;
};

}  // namespace trefoil::tflite

#pragma once

#include <trefoil/tensor_info.h>

#include <cstddef>
#include <vector>

namespace trefoil::test {

using Bytes = std::vector<std::byte>;

/// A tensor on the host. Its elements are indexed as they lie in memory, the gaps between strides included.
struct Operand {
  /// Stands for an input that is left out.
  Operand() = default;
  /// Every byte starts as a marker, so that what a kernel leaves unwritten shows.
  explicit Operand(const TensorInfo& info);

  bool is_given() const { return info.has_shape(); }
  std::size_t size() const { return is_given() ? bytes.size() / element_size(info.data_type()) : 0; }

  /// The stored value, with no quantisation applied.
  double get(std::size_t index) const;
  void set(std::size_t index, double value);

  TensorInfo info;
  Bytes bytes;
};

/// The same values as F32, if they are F16.
Operand widened(const Operand& operand);
Operand magnitudes(Operand operand);

}  // namespace trefoil::test

#pragma once

#include <trefoil/shape.h>

#include <array>
#include <cstdint>

namespace trefoil {

/// A loop nest over up to three strided operands, with as few levels as will do. Strides count elements.
class Loop {
 public:
  using Offsets = std::array<std::int32_t, 3>;
  struct Axis {
    std::int32_t extent = 1;
    Offsets strides{};
  };

  /// Adds an axis inside the others, merged with its neighbour if every operand allows that.
  void append(std::int32_t extent, const Offsets& strides);

  /// At least 1.
  int rank() const { return rank_; }
  const Axis& axis(int index) const { return axes_[index]; }
  const Axis& inner() const { return axes_[rank_ - 1]; }

  std::int32_t count() const { return rows() * inner().extent; }
  /// How often the innermost axis runs.
  std::int32_t rows() const;
  /// Where each operand stands at the start of a row.
  Offsets row_offsets(std::int32_t row) const;
  /// Where each operand stands at one step of the whole nest.
  Offsets offsets(std::int32_t index) const { return unravel(index, rank_); }

  /// Calls visit(index, offsets) for every step, in order.
  template <class Visit>
  void for_each(Visit visit) const {
    const std::int32_t row_count = rows();
    const Axis& last = inner();
    for (std::int32_t row = 0; row < row_count; ++row) {
      const Offsets start = row_offsets(row);
      for (std::int32_t i = 0; i < last.extent; ++i) {
        visit(row * last.extent + i,
              Offsets{start[0] + i * last.strides[0], start[1] + i * last.strides[1], start[2] + i * last.strides[2]});
      }
    }
  }

 private:
  Offsets unravel(std::int32_t index, int levels) const;

  Axis axes_[kMaxRank];
  int rank_ = 1;
};

}  // namespace trefoil

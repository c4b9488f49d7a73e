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
  constexpr void append(std::int32_t extent, const Offsets& strides);

  /// At least 1.
  int rank() const { return rank_; }
  const Axis& axis(int index) const { return axes_[index]; }
  const Axis& inner() const { return axes_[rank_ - 1]; }

  /// The nest whose steps are this one's rows.
  Loop without_inner() const {
    Loop outer = *this;
    outer.axes_[--outer.rank_] = {};
    if (outer.rank_ == 0) outer.rank_ = 1;
    return outer;
  }

  std::int32_t count() const { return rows() * inner().extent; }
  /// How often the innermost axis runs.
  constexpr std::int32_t rows() const;
  /// Where each operand stands at the start of a row.
  constexpr Offsets row_offsets(std::int32_t row) const;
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
  constexpr Offsets unravel(std::int32_t index, int levels) const;

  Axis axes_[kMaxRank];
  int rank_ = 1;
};

constexpr void Loop::append(std::int32_t extent, const Offsets& strides) {
  if (extent == 1) return;
  Axis& last = axes_[rank_ - 1];
  bool continues = true;
  for (std::size_t i = 0; i < strides.size(); ++i) {
    continues = continues && last.strides[i] == std::int64_t{strides[i]} * extent;
  }
  if (continues || last.extent == 1) {
    last = {last.extent * extent, strides};
  } else {
    axes_[rank_++] = {extent, strides};
  }
}

constexpr std::int32_t Loop::rows() const {
  std::int32_t count = 1;
  for (int level = 0; level + 1 < rank_; ++level) count *= axes_[level].extent;
  return count;
}

constexpr Loop::Offsets Loop::row_offsets(std::int32_t row) const { return unravel(row, rank_ - 1); }

constexpr Loop::Offsets Loop::unravel(std::int32_t index, int levels) const {
  Offsets offsets{};
  for (int level = levels - 1; level >= 0 && index != 0; --level) {
    const Axis& axis = axes_[level];
    const std::int32_t outer = level == 0 ? 0 : index / axis.extent;
    for (std::size_t i = 0; i < offsets.size(); ++i) offsets[i] += (index - outer * axis.extent) * axis.strides[i];
    index = outer;
  }
  return offsets;
}

}  // namespace trefoil

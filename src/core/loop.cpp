#include "core/loop.h"

namespace trefoil {

void Loop::append(std::int32_t extent, const Offsets& strides) {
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

std::int32_t Loop::rows() const {
  std::int32_t count = 1;
  for (int level = 0; level + 1 < rank_; ++level) count *= axes_[level].extent;
  return count;
}

Loop::Offsets Loop::row_offsets(std::int32_t row) const { return unravel(row, rank_ - 1); }

Loop::Offsets Loop::unravel(std::int32_t index, int levels) const {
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

#pragma once

#include <algorithm>
#include <cstddef>

#include "core/loop.h"

namespace trefoil::cpu {

/// Calls visit(offsets, count) for the steps of a loop nest from `first` to `last`, one piece of a row at a time.
template <class Visit>
void for_each_span(const Loop& loop, std::int32_t first, std::int32_t last, Visit visit) {
  const Loop::Axis& inner = loop.inner();
  const Loop::Axis outer = loop.rank() > 1 ? loop.axis(loop.rank() - 2) : Loop::Axis{};
  std::int32_t row = first / inner.extent;
  std::int32_t column = first % inner.extent;
  while (first < last) {
    // Dividing to find a row is dear beside a short one, so its neighbours are found by adding.
    const Loop::Offsets start = loop.row_offsets(row);
    const std::int32_t neighbours = outer.extent - row % outer.extent;
    for (std::int32_t i = 0; i < neighbours && first < last; ++i, ++row, column = 0) {
      const std::int32_t count = std::min(inner.extent - column, last - first);
      Loop::Offsets at{};
      for (std::size_t k = 0; k < at.size(); ++k) at[k] = start[k] + i * outer.strides[k] + column * inner.strides[k];
      visit(at, count);
      first += count;
    }
  }
}

/// Copies elements of 1, 2, 4 or 8 bytes. Strides count elements, and the source's may be 0.
void copy_elements(std::size_t size, const std::byte* from, std::ptrdiff_t from_stride, std::byte* to,
                   std::ptrdiff_t to_stride, std::size_t count);

}  // namespace trefoil::cpu

#pragma once

#include "backend/device.h"

namespace trefoil {

/// For host memory that is about to be filled. One call maps all its pages, where writing would take a fault for each.
void populate(const Memory& memory);

inline constexpr std::size_t kHugePage = 2 << 20;

/// Cuts blocks of host memory from large allocations, so that together they get the huge pages that each is too small
/// for. Those take fewer faults to fill, and fewer address translations to read.
class Slab {
 public:
  /// Counts a block that will be taken. All of them must be announced before the first is.
  void announce(std::size_t bytes);
  /// An allocation lives as long as any of its blocks. One of several pages gives those back when it is freed.
  Result<Memory> take(std::size_t bytes);

 private:
  Memory whole_;
  std::uint64_t announced_ = 0;  ///< and not yet taken
  std::size_t taken_ = 0;
};

}  // namespace trefoil

#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace trefoil::graph {

/// Bytes that are needed from step `first` to step `last`, both included.
struct ArenaBlock {
  std::size_t bytes = 0;
  int first = 0;
  int last = 0;
  std::uint64_t offset = 0;
};

/// Gives each block an aligned offset, so that none overlaps another while both are needed. Returns the arena's size.
std::uint64_t place_blocks(std::vector<ArenaBlock>& blocks);

}  // namespace trefoil::graph

#include "graph/arena.h"

#include <algorithm>

#include "backend/device.h"
#include "core/types.h"

namespace trefoil::graph {

// Largest first, each at the lowest offset that is free for all of its life.
std::uint64_t place_blocks(std::vector<ArenaBlock>& blocks) {
  std::vector<ArenaBlock*> order;
  int steps = 0;
  for (ArenaBlock& block : blocks) {
    if (block.bytes > 0) order.push_back(&block);
    steps = std::max(steps, block.last + 1);
  }
  std::stable_sort(order.begin(), order.end(), [](auto* a, auto* b) { return a->bytes > b->bytes; });

  std::vector<std::vector<const ArenaBlock*>> live_at(steps);
  std::uint64_t size = 0;
  for (ArenaBlock* block : order) {
    std::vector<const ArenaBlock*> rivals;
    for (int step = block->first; step <= block->last; ++step) {
      for (const ArenaBlock* rival : live_at[step]) {
        if (step == std::max(block->first, rival->first)) rivals.push_back(rival);
      }
      live_at[step].push_back(block);
    }
    std::sort(rivals.begin(), rivals.end(), [](auto* a, auto* b) { return a->offset < b->offset; });
    block->offset = 0;
    for (const ArenaBlock* rival : rivals) {
      if (block->offset + block->bytes <= rival->offset) break;
      block->offset = std::max(block->offset, round_up<std::uint64_t>(rival->offset + rival->bytes, kAlignment));
    }
    size = std::max(size, block->offset + block->bytes);
  }
  return size;
}

}  // namespace trefoil::graph

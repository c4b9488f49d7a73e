#include "graph/arena.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "kernels/random.h"

namespace trefoil::test {
namespace {

using graph::ArenaBlock;
using graph::place_blocks;

TEST(Arena, AChainNeedsTwoBuffers) {
  std::vector<ArenaBlock> blocks(10);
  for (int step = 0; step < 10; ++step) blocks[step] = {1024, step, step + 1};
  EXPECT_EQ(place_blocks(blocks), 2048U);
}

TEST(Arena, SmallBlocksFillTheGapThatALargeOneLeft) {
  std::vector<ArenaBlock> blocks{{256, 2, 3}, {1024, 0, 1}, {512, 0, 3}, {256, 2, 2}, {512, 2, 3}};
  EXPECT_EQ(place_blocks(blocks), 1536U);
}

TEST(Arena, EmptyBlocksTakeNoRoom) {
  std::vector<ArenaBlock> blocks{{0, 0, 5}, {0, 1, 2}};
  EXPECT_EQ(place_blocks(blocks), 0U);
}

TEST(Arena, CountsPastFourGigabytes) {
  std::vector<ArenaBlock> blocks(5, {std::size_t{1} << 30, 0, 0});
  EXPECT_EQ(place_blocks(blocks), 5ULL << 30);
}

TEST(Arena, LiveBlocksAreAlignedAndApart) {
  Random random(2);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<ArenaBlock> blocks(random.between(1, 40));
    for (ArenaBlock& block : blocks) {
      block.bytes = random.between(1, 3000);
      block.first = random.between(0, 20);
      block.last = block.first + random.between(0, 6);
    }
    const std::uint64_t size = place_blocks(blocks);
    std::uint64_t end = 0;
    for (const ArenaBlock& a : blocks) {
      ASSERT_EQ(a.offset % 64, 0U);
      end = std::max(end, a.offset + a.bytes);
      for (const ArenaBlock& b : blocks) {
        if (&a == &b || a.last < b.first || b.last < a.first) continue;
        ASSERT_TRUE(a.offset + a.bytes <= b.offset || b.offset + b.bytes <= a.offset) << "trial " << trial;
      }
    }
    EXPECT_EQ(size, end);
  }
}

}  // namespace
}  // namespace trefoil::test

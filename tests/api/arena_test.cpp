#include "graph/planning/arena.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "api/random_graph.h"
#include "graph/planning/memory_plan.h"
#include "graph/prepare.h"
#include "kernels/random.h"
#include "support/backend_test.h"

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

TEST(Arena, ManyBlocksThatLiveLongLieEndToEnd) {
  constexpr int kCount = 20000;
  std::vector<ArenaBlock> blocks(kCount);
  for (int i = 0; i < kCount; ++i) blocks[i] = {64, i, 2 * kCount - i};
  EXPECT_EQ(place_blocks(blocks), 64U * kCount);
}

TEST(Arena, ABlockGoesOnTopOfTooManyGaps) {
  // The first step leaves a gap after each block that lives on, and the last block fits none of them.
  std::vector<ArenaBlock> blocks(2000);
  for (int i = 0; i < 2000; ++i) blocks[i] = {128, 0, i % 3 == 0 ? 0 : 1};
  blocks.resize(blocks.size() + 700, {128, 1, 1});
  place_blocks(blocks);
  std::set<std::uint64_t> taken;
  for (const ArenaBlock& block : blocks) EXPECT_TRUE(block.last == 0 || taken.insert(block.offset).second);
}

// Follows a run in which every byte that is computed is a number of its own.
class Rehearsal {
 public:
  Rehearsal(const graph::Graph& graph, Random& random) : graph_(graph), plan_(graph), contents_(graph.values.size()) {
    for (std::size_t i = 0; i < graph.nodes.size(); ++i) temporary_bytes_.push_back(random.pick({0, 100, 5000}));
    for (graph::ValueId id = 0; id < static_cast<graph::ValueId>(graph.values.size()); ++id) {
      const graph::Lifetime& life = plan_.lifetime(id);
      const bool is_block = !life.is_empty() && !graph.values[id].contents;
      blocks_.push_back(is_block ? graph::ArenaBlock{graph.values[id].info.byte_size(), life.first, life.last}
                                 : graph::ArenaBlock{});
    }
    for (int step = 0; step < static_cast<int>(graph.nodes.size()); ++step)
      blocks_.push_back({temporary_bytes_[step], step, step});
    arena_.resize(graph::place_blocks(blocks_));
  }

  void run() {
    for (const graph::ValueId id : graph_.inputs) compute(id);
    for (std::size_t i = 0; i < graph_.nodes.size(); ++i) {
      const graph::Node& node = graph_.nodes[i];
      std::fill_n(arena_.data() + blocks_[graph_.values.size() + i].offset, temporary_bytes_[i], -1);
      expect_intact(node.inputs);
      if (plan_.is_free(i)) {
        for (const graph::ValueId id : node.inputs) {
          contents_[node.outputs[0]].insert(contents_[node.outputs[0]].end(), contents_[id].begin(),
                                            contents_[id].end());
        }
      } else {
        compute(node.outputs[0]);
        if (node.operation.binding().sharing != Sharing::Elementwise) expect_intact(node.inputs);
      }
      std::fill_n(arena_.data() + blocks_[graph_.values.size() + i].offset, temporary_bytes_[i], -1);
    }
    expect_intact(graph_.inputs);
    expect_intact(graph_.outputs);
  }

 private:
  std::size_t offset_of(graph::ValueId id) const {
    return blocks_[plan_.home_of(id).root].offset + plan_.home_of(id).offset;
  }

  void compute(graph::ValueId id) {
    contents_[id].resize(graph_.values[id].info.byte_size());
    for (int& byte : contents_[id]) byte = ++computed_;
    ASSERT_LE(offset_of(id) + contents_[id].size(), arena_.size());
    std::copy(contents_[id].begin(), contents_[id].end(), arena_.data() + offset_of(id));
  }

  void expect_intact(const std::vector<graph::ValueId>& ids) const {
    for (const graph::ValueId id : ids) {
      if (id == graph::kNoValue || graph_.values[id].contents) continue;
      EXPECT_TRUE(std::equal(contents_[id].begin(), contents_[id].end(), arena_.data() + offset_of(id)))
          << graph_.values[id].name;
    }
  }

  const graph::Graph& graph_;
  graph::MemoryPlan plan_;
  std::vector<graph::ArenaBlock> blocks_;  ///< one for each value, and then for each node
  std::vector<std::size_t> temporary_bytes_;
  std::vector<std::vector<int>> contents_;
  std::vector<int> arena_;
  int computed_ = 0;
};

TEST(MemoryPlans, NeverLetLiveTensorsCollide) {
  Random random(5);
  for (std::uint32_t seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    const Model model = random_graph(DataType::QASYMM8_SIGNED, seed).model;
    const graph::Graph graph = *graph::prepare_graph(static_cast<Backend>(seed % 3), model, {});
    Rehearsal(graph, random).run();
  }
}

// Slices, reshapes, sums and concatenations of each other. The outputs of a graph are never slices that share memory,
// so one with every value as an output shows what the last should be.
Model sliced_model(std::uint32_t seed, bool keeps_all) {
  Random random(seed);
  Graph graph;
  std::vector<Graph::Value> values{graph.input("x", f32({6, 4}))};
  for (int i = 0; i < 14; ++i) {
    const Graph::Value x = values[values.size() - random.between(1, std::min<int>(values.size(), 3))];
    const Shape shape = graph.info(x).shape();
    const std::int32_t first = random.between(0, shape[0] - 1), end = random.between(first + 1, shape[0]);
    switch (random.between(0, 6)) {
      case 0:
        values.push_back(graph.add(op::Add{}, {x, x}));
        break;
      case 1:
        values.push_back(graph.add(op::Concatenate{0}, {graph.add(op::Add{}, {x, x}), x}));
        break;
      case 2:
        values.push_back(graph.add(op::Reshape{{shape[1], shape[0]}}, {x}));
        break;
      case 3:
        values.push_back(graph.add(op::StridedSlice{{first, shape[1] / 2}, {end, shape[1]}}, {x}));
        break;
      case 4:
        values.push_back(graph.add(op::StridedSlice{{-1}, {INT32_MIN}, {random.pick({-1, -2})}}, {x}));
        break;
      default:
        values.push_back(graph.add(op::StridedSlice{{first}, {end}, {random.pick({1, 1, 2})}}, {x}));
    }
  }
  std::vector<Graph::Value> flat;
  for (std::size_t i = 2; i < values.size(); i += 3) flat.push_back(graph.add(op::Reshape{{-1}}, {values[i]}));
  graph.output("y", graph.add(op::Concatenate{0}, flat));
  for (std::size_t i = 1; keeps_all && i < values.size(); ++i) graph.output(std::to_string(i), values[i]);
  return *graph.model();
}

TEST(MemoryPlans, SlicesThatAreOneRunOfBytesAreViews) {
  int views = 0;
  for (std::uint32_t seed = 0; seed < 300; ++seed) {
    Values results[2];
    for (const bool keeps_all : {false, true}) {
      Network network;
      ASSERT_OK(network.configure(cpu_context(1), sliced_model(seed, keeps_all)));
      Values input(24);
      std::iota(input.begin(), input.end(), 1);
      store(network.input(0), input);
      ASSERT_OK(network.run());
      results[keeps_all ? 1 : 0] = load(network.output(0));
      EXPECT_EQ(load(network.input(0)), input);
      for (const Network::Node& node : network.nodes())
        views += node.op == "StridedSlice" && node.kernel == "view" ? 1 : 0;
    }
    ASSERT_EQ(results[0], results[1]) << "seed " << seed;
  }
  EXPECT_GT(views, 100);
}

}  // namespace
}  // namespace trefoil::test

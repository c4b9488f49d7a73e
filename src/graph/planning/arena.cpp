#include "graph/planning/arena.h"

#include <algorithm>

#include "backend/device.h"
#include "core/types.h"

namespace trefoil::graph {
namespace {

/// Bytes of the arena, as ranges that are in order and do not touch.
class Ranges {
 public:
  bool empty() const { return ranges_.empty(); }
  std::uint64_t end() const { return ranges_.back().end; }

  void add(std::uint64_t begin, std::uint64_t end) {
    const auto first =
        std::partition_point(ranges_.begin(), ranges_.end(), [&](const Range& r) { return r.end < begin; });
    auto past = first;
    for (; past != ranges_.end() && past->begin <= end; ++past) {
      begin = std::min(begin, past->begin);
      end = std::max(end, past->end);
    }
    if (past == first) return static_cast<void>(ranges_.insert(first, {begin, end}));
    *first = {begin, end};
    ranges_.erase(first + 1, past);
  }

  /// The end of the first range that is in the way, or `offset` if none is.
  std::uint64_t skip(std::uint64_t offset, std::uint64_t bytes) const {
    const auto next =
        std::partition_point(ranges_.begin(), ranges_.end(), [&](const Range& r) { return r.end <= offset; });
    return next != ranges_.end() && next->begin < offset + bytes ? next->end : offset;
  }

 private:
  struct Range {
    std::uint64_t begin;
    std::uint64_t end;
  };

  std::vector<Range> ranges_;
};

/// What is taken at each step. A binary tree over the steps keeps the cost of a block apart from how long it lives and
/// how many others do.
class Timeline {
 public:
  explicit Timeline(int steps) : steps_(steps), periods_(2 * static_cast<std::size_t>(steps)) {}

  /// The lowest offset that is free for all of the block's life.
  std::uint64_t lowest_offset(const ArenaBlock& block) {
    std::vector<const Ranges*> rivals;
    std::uint64_t top = 0;
    walk(block, 0, 0, steps_ - 1, [&](const Period& period, bool is_within_life) {
      const Ranges& taken = is_within_life ? period.at_some_step : period.throughout;
      if (taken.empty()) return;
      rivals.push_back(&taken);
      top = std::max(top, taken.end());
    });

    // Only a hostile graph leaves more gaps that are too small, and its blocks go on top.
    constexpr int kMostGaps = 256;
    std::uint64_t offset = 0;
    for (int gap = 0; gap < kMostGaps; ++gap) {
      const std::uint64_t tried = offset;
      for (const Ranges* taken : rivals) offset = taken->skip(offset, block.bytes);
      if (offset == tried) return offset;
    }
    return top;
  }

  void take(const ArenaBlock& block) {
    const auto end = round_up<std::uint64_t>(block.offset + block.bytes, kAlignment);
    walk(block, 0, 0, steps_ - 1, [&](Period& period, bool is_within_life) {
      period.at_some_step.add(block.offset, end);
      if (is_within_life) period.throughout.add(block.offset, end);
    });
  }

 private:
  /// Each leaves out the blocks that a longer period around it has throughout.
  struct Period {
    Ranges at_some_step;
    Ranges throughout;
  };

  /// Visits the longest periods that lie within the block's life, and those around them.
  template <class Visit>
  void walk(const ArenaBlock& block, std::size_t index, int first, int last, const Visit& visit) {
    if (last < block.first || block.last < first) return;
    const bool is_within_life = block.first <= first && last <= block.last;
    visit(periods_[index], is_within_life);
    if (is_within_life) return;
    const int middle = first + (last - first) / 2;
    walk(block, index + 1, first, middle, visit);
    walk(block, index + 2 * static_cast<std::size_t>(middle - first + 1), middle + 1, last, visit);
  }

  int steps_;
  std::vector<Period> periods_;  ///< each before those of its first half, and then those of its second
};

}  // namespace

std::uint64_t place_blocks(std::vector<ArenaBlock>& blocks) {
  std::vector<ArenaBlock*> largest_first;
  int steps = 0;
  for (ArenaBlock& block : blocks) {
    if (block.bytes > 0) largest_first.push_back(&block);
    steps = std::max(steps, block.last + 1);
  }
  std::sort(largest_first.begin(), largest_first.end(),
            [](auto* a, auto* b) { return a->bytes != b->bytes ? a->bytes > b->bytes : a < b; });

  Timeline timeline(steps);
  std::uint64_t size = 0;
  for (ArenaBlock* block : largest_first) {
    block->offset = timeline.lowest_offset(*block);
    timeline.take(*block);
    size = std::max(size, block->offset + block->bytes);
  }
  return size;
}

}  // namespace trefoil::graph

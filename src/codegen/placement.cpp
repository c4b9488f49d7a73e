#include "codegen/placement.h"

#include <algorithm>

#include "codegen/free_space.h"

namespace trefoil::codegen {
namespace {

struct Block {
  std::int64_t offset;
  std::int64_t bytes;

  std::int64_t end() const { return offset + bytes; }
};

class Arena {
 public:
  explicit Arena(std::int64_t bytes) : bytes_(bytes) { free_.give(0, bytes); }

  /// Inputs lie at the top, since an output that overlaps one starts below it.
  void add_input(ValueId id, std::int64_t bytes) { add_block(id, {*free_.find(bytes, bytes_ - bytes, true), bytes}); }

  /// Places the buffers that a segment makes, and returns the moves that must come before it.
  std::vector<Move> add(const Segment& segment, ValueId main_input) {
    if (try_to_add(segment, main_input)) return {};
    std::vector<Move> moves = open_gap(segment.overlapped);
    // All the free bytes are now in one gap, which the segment's size shows to be enough.
    try_to_add(segment, main_input);
    return moves;
  }

  void remove(ValueId id) {
    const auto block = blocks_.find(id);
    if (block == blocks_.end()) return;
    free_.give(block->second.offset, block->second.bytes);
    blocks_.erase(block);
  }

  /// Removes an input, but for the bytes that an output shares with it.
  void remove_overlapped(ValueId input, ValueId output) {
    remove(input);
    free_.take(blocks_.at(output).offset, blocks_.at(output).bytes);
  }

  std::int64_t offset(ValueId id) const { return blocks_.at(id).offset; }

  Offsets offsets() const {
    Offsets result;
    for (const auto& [id, block] : blocks_) result[id] = block.offset;
    return result;
  }

 private:
  void add_block(ValueId id, Block block) {
    blocks_[id] = block;
    free_.take(block.offset, block.bytes);
  }

  /// Where to part blocks that are in order, so that the fewest bytes move when the two parts go to the arena's ends.
  std::size_t cheapest_pivot(const std::vector<Block*>& blocks) const {
    std::vector<std::int64_t> moved(blocks.size() + 1);
    std::int64_t end = 0;
    for (std::size_t i = 0; i < blocks.size(); end += blocks[i++]->bytes) {
      moved[i + 1] = moved[i] + (blocks[i]->offset != end ? blocks[i]->bytes : 0);
    }
    std::size_t pivot = blocks.size();
    std::int64_t start = bytes_;
    std::int64_t moved_up = 0;
    for (std::size_t i = blocks.size(); i-- > 0;) {
      start -= blocks[i]->bytes;
      moved_up += blocks[i]->offset != start ? blocks[i]->bytes : 0;
      moved[i] += moved_up;
      if (moved[i] < moved.back() && moved[i] <= moved[pivot]) pivot = i;
    }
    return pivot;
  }

  /// Pushes some blocks down and the rest up, so that one gap is left: just below `overlapped`, if there is one.
  std::vector<Move> open_gap(ValueId overlapped) {
    std::vector<Block*> blocks;
    for (auto& [id, block] : blocks_) blocks.push_back(&block);
    std::stable_sort(blocks.begin(), blocks.end(),
                     [](const Block* a, const Block* b) { return a->offset < b->offset; });
    const std::size_t pivot = overlapped != kNoValue
                                  ? std::find(blocks.begin(), blocks.end(), &blocks_.at(overlapped)) - blocks.begin()
                                  : cheapest_pivot(blocks);
    std::vector<Move> moves;
    const auto move = [&](Block& block, std::int64_t to) {
      if (to != block.offset && block.bytes > 0) moves.push_back({block.offset, to, block.bytes});
      block.offset = to;
    };
    std::int64_t low = 0;
    std::int64_t high = bytes_;
    for (std::size_t i = 0; i < pivot; low += blocks[i++]->bytes) move(*blocks[i], low);
    for (std::size_t i = blocks.size(); i-- > pivot;) move(*blocks[i], high -= blocks[i]->bytes);
    free_ = {};
    free_.give(low, high - low);
    return moves;
  }

  std::optional<std::int64_t> place_over(const Block& input, std::int64_t bytes, std::int64_t lead) {
    free_.give(input.offset, input.bytes);
    const std::optional<std::int64_t> at = free_.find(bytes, std::min(bytes_ - bytes, input.offset - lead), true);
    free_.take(input.offset, input.bytes);
    return at;
  }

  /// An output goes to the end that its input is not at, which keeps the free bytes together. After a failure the
  /// gaps are out of date until `open_gap`.
  bool try_to_add(const Segment& segment, ValueId main_input) {
    const auto input = blocks_.find(segment.overlapped != kNoValue ? segment.overlapped : main_input);
    const bool is_input_low = input != blocks_.end() && input->second.offset < bytes_ - input->second.end();
    for (const Buffer& buffer : segment.made) {
      const bool overlaps = segment.overlapped != kNoValue && &buffer == segment.made.data();
      const std::optional<std::int64_t> at = overlaps ? place_over(input->second, buffer.bytes, segment.lead)
                                                      : free_.find(buffer.bytes, bytes_ - buffer.bytes, is_input_low);
      if (!at) {
        for (const Buffer& made : segment.made) blocks_.erase(made.value);
        return false;
      }
      add_block(buffer.value, {*at, buffer.bytes});
    }
    return true;
  }

  std::int64_t bytes_;
  std::map<ValueId, Block> blocks_;
  FreeSpace free_;
};

/// Of the buffers that a segment reads or makes.
Offsets offsets_in(const LayerList& list, const Segment& segment, const Arena& arena) {
  Offsets offsets;
  for (const Buffer& buffer : segment.made) offsets[buffer.value] = arena.offset(buffer.value);
  for (std::size_t i = segment.first; i < segment.last; ++i) {
    for (const ValueId id : list.layers[i].node->inputs) {
      if (list.is_in_arena(id)) offsets[list.roots[id]] = arena.offset(list.roots[id]);
    }
  }
  return offsets;
}

}  // namespace

Placement place(const LayerList& list, const Segmentation& segmentation) {
  Arena arena(segmentation.arena_bytes);
  for (const ValueId id : list.graph->inputs) arena.add_input(id, aligned_bytes(list.info(id)));
  Placement placement{arena.offsets(), {}, {}};
  for (const ValueId id : list.graph->inputs) {
    if (list.last_use[id] < 0) arena.remove(id);
  }
  for (const Segment& segment : segmentation.segments) {
    const ValueId input = list.layers[segment.first].node->inputs[0];
    std::vector<Move> moves = arena.add(segment, list.roots[input]);
    placement.segments.push_back({std::move(moves), offsets_in(list, segment, arena)});
    if (segment.overlapped != kNoValue) arena.remove_overlapped(segment.overlapped, segment.made[0].value);
    for (const auto& [id, offset] : placement.segments.back().offsets) {
      if (id == kNoValue || list.last_use[id] < static_cast<std::ptrdiff_t>(segment.last)) arena.remove(id);
    }
  }
  placement.at_end = arena.offsets();
  return placement;
}

}  // namespace trefoil::codegen

#include "codegen/placement.h"

#include <algorithm>

namespace trefoil::codegen {
namespace {

struct Block {
  ValueId value;
  std::int64_t offset;
  std::int64_t bytes;

  std::int64_t end() const { return offset + bytes; }
};
using Blocks = std::vector<Block>;

class Arena {
 public:
  explicit Arena(std::int64_t bytes) : bytes_(bytes) {}

  /// Inputs lie at the top, since an output that overlaps one starts below it.
  void add_input(ValueId id, std::int64_t bytes) {
    blocks_.insert(blocks_.begin(), {id, (blocks_.empty() ? bytes_ : blocks_[0].offset) - bytes, bytes});
  }

  /// Keeps only what `is_needed`.
  template <class Predicate>
  void keep(Predicate is_needed) {
    blocks_.erase(
        std::remove_if(blocks_.begin(), blocks_.end(), [&](const Block& block) { return !is_needed(block.value); }),
        blocks_.end());
    std::stable_sort(blocks_.begin(), blocks_.end(),
                     [](const Block& a, const Block& b) { return a.offset < b.offset; });
  }

  std::vector<Move> add(const Stage& stage, ValueId main_input) {
    if (try_to_add(stage, main_input)) return {};
    std::size_t pivot = find(stage.overlapped);
    if (stage.overlapped == kNoValue) {
      for (std::size_t i = 0; i < blocks_.size(); ++i) {
        if (moved_bytes(i) < moved_bytes(pivot)) pivot = i;
      }
    }
    std::vector<Move> moves = open_gap(pivot, blocks_);
    // All the free bytes are now in one gap, which the stage's size shows to be enough.
    try_to_add(stage, main_input);
    return moves;
  }

  Offsets offsets() const {
    Offsets result;
    for (const Block& block : blocks_) result[block.value] = block.offset;
    return result;
  }

 private:
  std::size_t find(ValueId id) const {
    return std::find_if(blocks_.begin(), blocks_.end(), [&](const Block& block) { return block.value == id; }) -
           blocks_.begin();
  }

  /// Pushes the blocks before `pivot` down, and the rest up.
  std::vector<Move> open_gap(std::size_t pivot, Blocks& blocks) const {
    std::vector<Move> moves;
    const auto move = [&](Block& block, std::int64_t to) {
      if (to != block.offset && block.bytes > 0) moves.push_back({block.offset, to, block.bytes});
      block.offset = to;
    };
    for (std::size_t i = 0; i < pivot; ++i) move(blocks[i], i > 0 ? blocks[i - 1].end() : 0);
    for (std::size_t i = blocks.size(); i-- > pivot;) {
      move(blocks[i], (i + 1 < blocks.size() ? blocks[i + 1].offset : bytes_) - blocks[i].bytes);
    }
    return moves;
  }

  std::int64_t moved_bytes(std::size_t pivot) const {
    Blocks copy = blocks_;
    std::int64_t bytes = 0;
    for (const Move& move : open_gap(pivot, copy)) bytes += move.bytes;
    return bytes;
  }

  /// The lowest or highest free place at or below `highest`. It may lie over `ignored`.
  static std::optional<std::int64_t> free_place(const Blocks& blocks, std::int64_t bytes, std::int64_t highest,
                                                bool wants_high, ValueId ignored) {
    std::vector<std::int64_t> places{0, highest};
    for (const Block& block : blocks) places.insert(places.end(), {block.end(), block.offset - bytes});
    std::sort(places.begin(), places.end());
    if (wants_high) std::reverse(places.begin(), places.end());
    for (const std::int64_t at : places) {
      const auto collides = [&](const Block& block) {
        return (ignored == kNoValue || block.value != ignored) &&
               std::max(at, block.offset) < std::min(at + bytes, block.end());
      };
      if (at >= 0 && at <= highest && std::none_of(blocks.begin(), blocks.end(), collides)) return at;
    }
    return std::nullopt;
  }

  // An output goes to the end that its input is not at, which keeps the free bytes together.
  bool try_to_add(const Stage& stage, ValueId main_input) {
    Blocks blocks = blocks_;
    const std::size_t input = find(stage.overlapped != kNoValue ? stage.overlapped : main_input);
    const bool is_input_low = input < blocks_.size() && blocks_[input].offset < bytes_ - blocks_[input].end();
    for (const Buffer& buffer : stage.made) {
      const bool overlaps = stage.overlapped != kNoValue && &buffer == stage.made.data();
      const std::int64_t highest = bytes_ - buffer.bytes;
      const std::optional<std::int64_t> at =
          overlaps ? free_place(blocks, buffer.bytes, std::min(highest, blocks[input].offset - stage.lead), true,
                                stage.overlapped)
                   : free_place(blocks, buffer.bytes, highest, is_input_low, kNoValue);
      if (!at) return false;
      blocks.push_back({buffer.value, *at, buffer.bytes});
    }
    blocks_ = std::move(blocks);
    return true;
  }

  std::int64_t bytes_;
  Blocks blocks_;  ///< in order, between stages
};

}  // namespace

Placement place(const Program& program, const Staging& staging) {
  Arena arena(staging.arena_bytes);
  for (const ValueId id : program.graph->inputs) arena.add_input(id, aligned_bytes(program.info(id)));
  Placement placement{arena.offsets(), {}, {}};
  for (const Stage& stage : staging.stages) {
    arena.keep(
        [&](ValueId id) { return id != kNoValue && staging.last_use[id] >= static_cast<std::ptrdiff_t>(stage.first); });
    const ValueId input = program.layers[stage.first].node->inputs[0];
    std::vector<Move> moves = arena.add(stage, program.roots[input]);
    placement.stages.push_back({std::move(moves), arena.offsets()});
  }
  placement.at_end = arena.offsets();
  return placement;
}

}  // namespace trefoil::codegen

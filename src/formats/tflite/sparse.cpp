#include "formats/tflite/sparse.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "core/types.h"
#include "formats/tflite/schema.h"

namespace trefoil::tflite {
namespace {

using namespace schema::sparsity;
using Table = FlatBuffer::Table;

Status damaged(const char* reason) { return failure(StatusCode::BadFile, "the sparse layout is damaged", reason); }

template <class Stored>
std::vector<std::int32_t> widened(const Table& list) {
  const std::vector<Stored> values = list.numbers<Stored>(kValues);
  return {values.begin(), values.end()};
}

std::vector<std::int32_t> read_list(const Table& level, schema::Byte kind, Reference field) {
  const Table list = level.table(field);
  if (level.get(kind) == kUint8List) return widened<std::uint8_t>(list);
  return level.get(kind) == kUint16List ? widened<std::uint16_t>(list) : widened<std::int32_t>(list);
}

// Whether the numbers are below `end`, with none negative or repeated.
bool are_distinct_axes(const std::vector<std::int32_t>& axes, std::size_t end) {
  return axes.size() <= end && std::all_of(axes.begin(), axes.end(), [&](std::int32_t axis) {
           return static_cast<std::size_t>(axis) < end && std::count(axes.begin(), axes.end(), axis) == 1;
         });
}

}  // namespace

Result<SparseLayout> SparseLayout::read(const Table& stored, const Shape& shape) {
  const std::vector<std::int32_t> order = stored.numbers<std::int32_t>(kOrder);
  const std::vector<std::int32_t> blocked = stored.numbers<std::int32_t>(kBlockedAxes);
  const std::vector<Table> levels = stored.tables(kLevels);
  const auto rank = static_cast<std::size_t>(shape.rank());
  if (!are_distinct_axes(blocked, rank) || order.size() != rank + blocked.size() || levels.size() != order.size() ||
      !are_distinct_axes(order, order.size())) {
    return damaged("its levels do not match the axes");
  }

  // The tensor's axes, in whole blocks, and then those within a block.
  std::vector<Level> axes(order.size());
  for (int axis = 0; axis < shape.rank(); ++axis) axes[axis] = {shape[axis], product(shape, axis + 1, shape.rank())};
  for (std::size_t i = 0; i < order.size(); ++i) {
    if (order[i] < shape.rank()) continue;
    Level& whole = axes[blocked[order[i] - rank]];
    const std::int32_t block = levels[i].get(kExtent);
    if (block < 1 || block > whole.extent || whole.extent % block != 0) return damaged("a block does not fit its axis");
    axes[order[i]] = {block, whole.stride};
    whole = {whole.extent / block, whole.stride * block};
  }
  SparseLayout layout;
  for (std::size_t i = 0; i < order.size(); ++i) TREFOIL_TRY(layout.read_level(levels[i], axes[order[i]]));
  return layout;
}

Status SparseLayout::read_level(const Table& stored, Level level) {
  if (stored.get(kIsCompressed) == 0) {
    if (stored.get(kExtent) != level.extent) return damaged("a dense level has another extent than its axis");
    stored_count_ *= level.extent;
  } else {
    level.segments = read_list(stored, kSegmentsKind, kSegments);
    level.indices = read_list(stored, kIndicesKind, kIndices);
    const std::vector<std::int32_t>& starts = level.segments;
    const auto is_outside = [&](std::int32_t index) { return index < 0 || index >= level.extent; };
    if (starts.size() != stored_count_ + 1 || starts[0] != 0 || !std::is_sorted(starts.begin(), starts.end()) ||
        static_cast<std::size_t>(starts.back()) != level.indices.size() ||
        level.indices.size() > stored_count_ * level.extent) {
      return damaged("a level's segments do not divide its indices");
    }
    if (std::any_of(level.indices.begin(), level.indices.end(), is_outside)) return damaged("an index leaves its axis");
    stored_count_ = level.indices.size();
  }
  levels_.push_back(std::move(level));
  return {};
}

template <class Visitor>
void SparseLayout::walk(std::size_t depth, std::size_t node, std::size_t place, const Visitor& visit) const {
  if (depth == levels_.size()) return visit(node, place);
  const Level& level = levels_[depth];
  if (level.segments.empty()) {
    for (std::int32_t i = 0; i < level.extent; ++i) {
      walk(depth + 1, node * level.extent + i, place + i * level.stride, visit);
    }
    return;
  }
  for (std::int32_t child = level.segments[node]; child < level.segments[node + 1]; ++child) {
    walk(depth + 1, child, place + level.indices[child] * level.stride, visit);
  }
}

void SparseLayout::expand(const std::byte* stored, std::size_t element_size, std::byte* dense) const {
  walk(0, 0, 0, [&](std::size_t leaf, std::size_t place) {
    std::memcpy(dense + place * element_size, stored + leaf * element_size, element_size);
  });
}

}  // namespace trefoil::tflite

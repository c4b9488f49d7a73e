#include "graph/planning/transfers.h"

#include <algorithm>
#include <iterator>

namespace trefoil::graph {
namespace {

void append_range(std::vector<ByteRange>& ranges, ByteRange range) {
  ByteRange* last = ranges.empty() ? nullptr : &ranges.back();
  if (last != nullptr && last->buffer == range.buffer && last->offset + last->bytes == range.offset) {
    last->bytes += range.bytes;
  } else {
    ranges.push_back(range);
  }
}

}  // namespace

ByteMap::Starts::iterator ByteMap::split_at(std::size_t offset) {
  return starts_.emplace(offset, std::prev(starts_.upper_bound(offset))->second).first;
}

void ByteMap::set(std::size_t offset, std::size_t bytes, int number) {
  if (bytes == 0) return;
  const auto end = split_at(offset + bytes);
  const auto first = split_at(offset);
  first->second = number;
  starts_.erase(std::next(first), end);
}

std::vector<ByteMap::Stretch> ByteMap::within(std::size_t offset, std::size_t bytes) {
  std::vector<Stretch> stretches;
  const auto end = split_at(offset + bytes);
  for (auto start = split_at(offset); start != end; ++start) {
    stretches.push_back({start->first, std::next(start)->first - start->first, start->second});
  }
  return stretches;
}

int ByteMap::largest(std::size_t offset, std::size_t bytes) {
  int largest = 0;
  for (const Stretch& stretch : within(offset, bytes)) largest = std::max(largest, stretch.number);
  return largest;
}

void TransferPlanner::read(int moment, Side side, ByteRange range) {
  History& history = histories_[range.buffer];
  if (is_shared(range)) {
    if (side == Side::Home) history.used.set(range.offset, range.bytes, moment);
  } else {
    for (const auto& [offset, bytes, holder] : history.holder.within(range.offset, range.bytes)) {
      if (holder == kOnBoth || (holder == kOnCpu) == (side == Side::Cpu)) continue;
      const int copied = side == Side::Home ? moment : holder;
      append_range(side == Side::Home ? moments_[copied].uploads : moments_[copied].downloads,
                   {range.buffer, offset, bytes});
      history.holder.set(offset, bytes, kOnBoth);
      history.used.set(offset, bytes, copied);
      if (side == Side::Cpu) history.written.set(offset, bytes, copied);
    }
  }
  int& awaits = moments_[moment].awaits;
  if (side == Side::Cpu) awaits = std::max(awaits, history.written.largest(range.offset, range.bytes));
}

void TransferPlanner::write(int moment, Side side, ByteRange range) {
  History& history = histories_[range.buffer];
  history.holder.set(range.offset, range.bytes, side == Side::Home ? moment : kOnCpu);
  if (side == Side::Cpu) {
    int& awaits = moments_[moment].awaits;
    awaits = std::max(awaits, history.used.largest(range.offset, range.bytes));
  } else if (is_shared(range)) {
    history.written.set(range.offset, range.bytes, moment);
    history.used.set(range.offset, range.bytes, moment);
  }
}

}  // namespace trefoil::graph

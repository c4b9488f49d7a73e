#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>

namespace trefoil::codegen {

/// The gaps between the buffers in an arena.
class FreeSpace {
 public:
  /// Frees bytes, of which some may be free already.
  void give(std::int64_t offset, std::int64_t bytes) {
    if (bytes == 0) return;
    take(offset, bytes);
    const auto gap = gaps_.emplace(offset, offset + bytes).first;
    join_with_next(gap);
    if (gap != gaps_.begin()) join_with_next(std::prev(gap));
  }

  /// Occupies bytes, of which some may be occupied already.
  void take(std::int64_t offset, std::int64_t bytes) {
    if (bytes == 0) return;
    const std::int64_t end = offset + bytes;
    auto gap = gaps_.upper_bound(offset);
    if (gap != gaps_.begin() && std::prev(gap)->second > offset) --gap;
    while (gap != gaps_.end() && gap->first < end) {
      const auto [first, last] = *gap;
      gap = gaps_.erase(gap);
      if (first < offset) gaps_.emplace(first, offset);
      if (last > end) gaps_.emplace(end, last);
    }
  }

  /// The lowest or highest offset, up to `highest`, at which `bytes` are free.
  std::optional<std::int64_t> find(std::int64_t bytes, std::int64_t highest, bool wants_high) const {
    if (highest < 0) return std::nullopt;
    if (bytes == 0) return wants_high ? highest : 0;
    const auto fits = [&](const Gaps::value_type& gap) { return gap.second - gap.first >= bytes; };
    const auto past = gaps_.upper_bound(highest);
    if (wants_high) {
      const auto gap = std::find_if(std::make_reverse_iterator(past), gaps_.rend(), fits);
      return gap != gaps_.rend() ? std::optional(std::min(gap->second - bytes, highest)) : std::nullopt;
    }
    const auto gap = std::find_if(gaps_.begin(), past, fits);
    return gap != past ? std::optional(gap->first) : std::nullopt;
  }

 private:
  using Gaps = std::map<std::int64_t, std::int64_t>;  ///< the end of each, by its start

  void join_with_next(Gaps::iterator gap) {
    const auto next = std::next(gap);
    if (next == gaps_.end() || next->first != gap->second) return;
    gap->second = next->second;
    gaps_.erase(next);
  }

  Gaps gaps_;
};

}  // namespace trefoil::codegen

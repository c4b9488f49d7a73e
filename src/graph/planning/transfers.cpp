#include "graph/planning/transfers.h"

#include <iterator>

namespace trefoil::graph {

Residency::Stretches::iterator Residency::split_at(std::size_t offset) {
  return stretches_.emplace(offset, std::prev(stretches_.upper_bound(offset))->second).first;
}

void Residency::write(Side side, std::size_t offset, std::size_t bytes) {
  if (bytes == 0) return;
  const auto end = split_at(offset + bytes);
  const auto first = split_at(offset);
  first->second = side == Side::Home ? Holder::Home : Holder::Cpu;
  stretches_.erase(std::next(first), end);
}

void Residency::read(Side side, std::size_t offset, std::size_t bytes, std::vector<Transfer>& transfers) {
  const Holder other = side == Side::Home ? Holder::Cpu : Holder::Home;
  const auto end = split_at(offset + bytes);
  for (auto stretch = split_at(offset); stretch != end; ++stretch) {
    if (stretch->second != other) continue;
    stretch->second = Holder::Both;
    const bool continues = !transfers.empty() && transfers.back().offset + transfers.back().bytes == stretch->first;
    if (!continues) transfers.push_back({side, stretch->first, 0});
    transfers.back().bytes += std::next(stretch)->first - stretch->first;
  }
}

}  // namespace trefoil::graph

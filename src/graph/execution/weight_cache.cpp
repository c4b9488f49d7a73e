#include "graph/execution/weight_cache.h"

#include <algorithm>
#include <set>
#include <string_view>

#include "core/error.h"

namespace trefoil::graph {

struct WeightCache::Entry {
  Entry(Memory made, std::shared_ptr<std::atomic<std::uint64_t>> cache_bytes)
      : memory(std::move(made)), total(std::move(cache_bytes)) {
    *total += memory.bytes;
  }
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;
  ~Entry() { *total -= memory.bytes; }

  Memory memory;
  std::shared_ptr<std::atomic<std::uint64_t>> total;
};

Status WeightCache::fetch(std::vector<Order> orders, const std::function<Status(std::uint64_t bytes)>& admit) {
  const std::lock_guard lock(mutex_);
  if (entries_.size() > 2 * entries_after_sweep_) {
    for (auto entry = entries_.begin(); entry != entries_.end();) {
      entry = entry->second.expired() ? entries_.erase(entry) : std::next(entry);
    }
    entries_after_sweep_ = entries_.size();
  }
  std::uint64_t new_bytes = 0;
  std::set<std::string_view> new_keys;
  Slab slab;
  // Another thread may drop the last use of an entry at any time, and then it would be made without being counted.
  std::vector<std::shared_ptr<Entry>> held;
  for (const Order& order : orders) {
    if (held.emplace_back(entries_[order.key].lock()) != nullptr || !new_keys.insert(order.key).second) continue;
    new_bytes += order.bytes;
    if (order.takes_from_slab) slab.announce(order.bytes);
  }
  TREFOIL_TRY(admit(new_bytes));

  // While a weight is packed it exists up to three times. With the largest first, that falls where little else does.
  std::sort(orders.begin(), orders.end(), [](const Order& a, const Order& b) { return a.bytes > b.bytes; });
  for (const Order& order : orders) {
    std::weak_ptr<Entry>& known = entries_[order.key];
    std::shared_ptr<Entry> entry = known.lock();
    if (entry == nullptr) {
      TREFOIL_LET(made, order.make(slab));
      known = entry = std::make_shared<Entry>(Memory{made.base, order.bytes}, bytes_);
    }
    *order.destination = {{entry, entry->memory.base.get()}, order.bytes};
  }
  return {};
}

}  // namespace trefoil::graph

#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "backend/pages.h"

namespace trefoil::graph {

/// Constants on a device, as they are or packed, by a signature of what they were made from. Every shape, branch and
/// clone of a network asks here first, and so each is made once. The cache keeps nothing alive: a constant goes with
/// the last kernel that uses it. Any number of threads may use it.
class WeightCache {
 public:
  struct Order {
    std::string key;
    std::size_t bytes;
    std::function<Result<Memory>(Slab& slab)> make;
    Memory* destination;
    bool takes_from_slab = false;
  };

  /// Fills each destination. `admit` is first asked about the bytes of all those that must be made.
  Status fetch(std::vector<Order> orders, const std::function<Status(std::uint64_t bytes)>& admit);
  std::uint64_t bytes() const { return *bytes_; }

 private:
  struct Entry;

  std::mutex mutex_;
  std::unordered_map<std::string, std::weak_ptr<Entry>> entries_;
  std::size_t entries_after_sweep_ = 0;
  std::shared_ptr<std::atomic<std::uint64_t>> bytes_ = std::make_shared<std::atomic<std::uint64_t>>(0);
};

}  // namespace trefoil::graph

#pragma once

#include <trefoil/network.h>

#include <atomic>

#include "graph/budget.h"
#include "graph/execution/weight_cache.h"
#include "runtime/access.h"

namespace trefoil::graph {

/// What the graphs of one network share. It outlives them, and does not move.
struct Environment {
  Environment(const Context& own_context, NetworkOptions own_options, const Limits& own_limits)
      : context(own_context), options(std::move(own_options)), limits(own_limits) {}

  Device& device() const { return *detail::Access::device(context); }
  /// Whether the limit on total bytes has room for so many more.
  Status check_room(std::uint64_t more_bytes) const {
    return Budget(limits).spend(tensor_bytes + weights->bytes() + more_bytes);
  }

  Status check_cancelled() const {
    if (!can_be_cancelled || !is_cancelled.load(std::memory_order_relaxed)) return {};
    return failure(StatusCode::Cancelled, "the run was cancelled");
  }

  Context context;
  NetworkOptions options;
  Limits limits;
  std::shared_ptr<WeightCache> weights = std::make_shared<WeightCache>();  ///< Clones share it.
  std::uint64_t tensor_bytes = 0;                                          ///< the sum of all the shares

  std::atomic<bool> is_cancelled{false};
  bool can_be_cancelled = true;
  std::uint64_t runs = 0;        ///< since the last reset
  std::uint64_t iterations = 0;  ///< of all loops in this run
  /// False in a run that is only timed, where the inputs are made up and the outputs are never read.
  bool reports_bad_indices = true;
};

/// One part's memory for tensors, which counts towards the network's total for as long as this lives.
class MemoryShare {
 public:
  explicit MemoryShare(Environment& environment) : environment_(environment) {}
  MemoryShare(const MemoryShare&) = delete;
  MemoryShare& operator=(const MemoryShare&) = delete;
  ~MemoryShare() { set(0); }

  std::uint64_t bytes() const { return bytes_; }
  void set(std::uint64_t bytes) {
    environment_.tensor_bytes += bytes - bytes_;
    bytes_ = bytes;
  }

 private:
  Environment& environment_;
  std::uint64_t bytes_ = 0;
};

}  // namespace trefoil::graph

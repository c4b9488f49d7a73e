#pragma once

#include <trefoil/export.h>

#include <cstddef>

namespace trefoil {

/// Where CPU work runs. Implement it to use the app's own threads.
class TREFOIL_API Scheduler {
 public:
  using Task = void (*)(const void* closure, std::size_t item, int worker);

  virtual ~Scheduler() = default;

  /// At least 1, and always the same.
  virtual int workers() const = 0;

  /// Calls `task` once for each item below `items`, and returns when all have finished. Calls that overlap in time
  /// get different `worker` numbers below `workers()`. Threads that share a Context call this concurrently, and
  /// each such call may number its workers afresh.
  virtual void run(std::size_t items, Task task, const void* closure) = 0;
};

}  // namespace trefoil

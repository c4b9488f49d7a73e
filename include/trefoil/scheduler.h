#pragma once

#include <trefoil/export.h>

#include <cstddef>

namespace trefoil {

/// Runs CPU work in parallel. Implement this interface to use the app's own thread pool.
class TREFOIL_API Scheduler {
 public:
  using Task = void (*)(const void* closure, std::size_t item, int worker);

  virtual ~Scheduler() = default;

  /// The number of workers. It must be at least 1, and must never change.
  virtual int workers() const = 0;

  /// Calls `task` once for each item from 0 to `items` - 1, and returns when all have finished. Tasks that run at the
  /// same time must get different `worker` numbers, each below `workers()`. Threads that share a Context call `run`
  /// concurrently, and each of those calls may number its workers independently.
  virtual void run(std::size_t items, Task task, const void* closure) = 0;
};

}  // namespace trefoil

// A gather finds a bad index only when the device runs it, long after `run` has returned. It leaves a record in the
// device's memory, which the host reads the next time that it waits.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "backend/kernel.h"
#include "ops/general_plans.h"

namespace trefoil::opencl {

class OpenCLDevice;

/// One gather's record, and what is needed to word its error.
struct IndexCheck {
  GatherPlan plan;
  Memory record;
  std::string layer{};
  bool is_pending = false;          ///< the gather has run since the record was last read
  bool is_known_elsewhere = false;  ///< another thread's `finish` has reported it
  std::thread::id thread{};         ///< which enqueued the gather
  const void* buffer = nullptr;     ///< which the gather wrote to
};

/// The checks of one device. Safe to use from many threads.
class IndexChecks {
 public:
  explicit IndexChecks(OpenCLDevice& device) : device_(device) {}

  Result<std::shared_ptr<IndexCheck>> add(const GatherPlan& plan);
  /// To be called after the gather has been enqueued or bound.
  void watch(IndexCheck& check, const Arguments& arguments);
  /// The first bad index among the gathers that the calling thread enqueued or that wrote to `buffer`, so that threads
  /// which share a context do not take each other's errors. Each is reported once. A null `buffer` stands for the whole
  /// context: then other threads' errors are reported too, but also kept for those threads.
  Status report(const void* buffer);

 private:
  Status read(IndexCheck& each, bool clears);

  OpenCLDevice& device_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<IndexCheck>> checks_;
};

}  // namespace trefoil::opencl

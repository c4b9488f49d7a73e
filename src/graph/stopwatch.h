#pragma once

#include <algorithm>
#include <chrono>
#include <limits>

#include "backend/device.h"
#include "core/error.h"

namespace trefoil::graph {

class Stopwatch {
 public:
  double elapsed_ms() const { return std::chrono::duration<double, std::milli>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// The quickest of so many runs, each until the device has finished. One more comes first and is not timed, because
/// some drivers compile a kernel when it first runs.
template <class Run>
Result<double> least_ms(Device& device, int runs, const Run& run) {
  double least = std::numeric_limits<double>::max();
  for (int i = 0; i <= runs; ++i) {
    const Stopwatch stopwatch;
    TREFOIL_TRY(run());
    TREFOIL_TRY(device.finish());
    if (i > 0) least = std::min(least, stopwatch.elapsed_ms());
  }
  return least;
}

}  // namespace trefoil::graph

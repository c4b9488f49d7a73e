#pragma once

#include <trefoil/context.h>

#include <chrono>
#include <functional>
#include <vector>

namespace trefoil::cli {

class Stopwatch {
 public:
  double elapsed_ms() const { return std::chrono::duration<double, std::milli>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// Calls `run` exactly warmup + runs times. Gives the milliseconds from each of the last `runs` calls until the
/// context had finished its work.
Result<std::vector<double>> time_runs(const Context& context, int warmup, int runs, const std::function<Status()>& run);

/// `values` is not empty.
double median(std::vector<double> values);

}  // namespace trefoil::cli

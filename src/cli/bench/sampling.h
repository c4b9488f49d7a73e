// Timing within an allowance of time.
#pragma once

#include "cli/bench/report.h"
#include "cli/timing.h"

namespace trefoil::cli {

class Deadline {
 public:
  explicit Deadline(double allowed_ms) : allowed_ms_(allowed_ms) {}
  double left_ms() const { return allowed_ms_ - stopwatch_.elapsed_ms(); }

 private:
  Stopwatch stopwatch_;
  double allowed_ms_;
};

struct Sampling {
  int warmup;
  int runs;
  double allowed_ms;
};

struct Samples {
  double first_ms = 0;  ///< timed or not; some drivers compile a kernel when it first runs
  std::vector<double> times;
};

/// Like `time_runs`, but stops early when time is up. There is always one timed run, after one to warm up if any is
/// wanted.
Result<Samples> sample(const Context& context, const Sampling& sampling, const std::function<Status()>& run);

/// `runs`, `timing`, `median_ms`, `p90_ms` and `min_ms`. Nine runs in ten take no longer than `p90_ms`.
Record describe_times(std::vector<double> times);

/// "steady", "noisy", or "unsure" if there are too few times to tell.
const char* judge_timing(std::vector<double> times);

/// `gmacs_per_s` and `gb_per_s`, where there is such work.
Record describe_rates(std::int64_t macs, std::int64_t bytes, double ms);

}  // namespace trefoil::cli

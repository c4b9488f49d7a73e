#include "cli/timing.h"

#include <algorithm>

#include "core/error.h"

namespace trefoil::cli {

Result<std::vector<double>> time_runs(const Context& context, int warmup, int runs,
                                      const std::function<Status()>& run) {
  std::vector<double> times;
  TREFOIL_TRY(context.finish());
  for (int i = -warmup; i < runs; ++i) {
    const Stopwatch stopwatch;
    TREFOIL_TRY(run());
    TREFOIL_TRY(context.finish());
    if (i >= 0) times.push_back(stopwatch.elapsed_ms());
  }
  return times;
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace trefoil::cli

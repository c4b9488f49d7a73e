#pragma once

#include <iostream>
#include <vector>

#include "cli/timing.h"
#include "core/error.h"

namespace trefoil::benchmarks {

/// Answers the request `time` of comparison/worker.py, for a network or a function.
template <class Runnable>
Status print_times(Runnable& runnable, double turn_ms) {
  TREFOIL_TRY(runnable.run());
  std::vector<double> times;
  for (const cli::Stopwatch turn; times.empty() || turn.elapsed_ms() < turn_ms;) {
    const cli::Stopwatch stopwatch;
    TREFOIL_TRY(runnable.run());
    times.push_back(stopwatch.elapsed_ms());
  }
  for (const double time : times) std::cout << time << ' ';
  return {};
}

}  // namespace trefoil::benchmarks

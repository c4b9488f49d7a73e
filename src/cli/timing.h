#pragma once

#include <trefoil/context.h>

#include <functional>
#include <vector>

#include "graph/stopwatch.h"

namespace trefoil::cli {

using graph::Stopwatch;

/// Calls `run` exactly warmup + runs times. Gives the milliseconds from each of the last `runs` calls until the
/// context had finished its work.
Result<std::vector<double>> time_runs(const Context& context, int warmup, int runs, const std::function<Status()>& run);

/// `values` is not empty.
double median(std::vector<double> values);

}  // namespace trefoil::cli

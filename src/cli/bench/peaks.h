// The best rates that the library's own kernels reach, on work that suits them. hardware_peaks.h has the CPU's limits.
#pragma once

#include "cli/bench/sampling.h"

namespace trefoil::cli {

struct Peak {
  double rate = 0;          ///< billions a second
  double start_ms = 0;      ///< spent on configuring and on first runs
  const char* timing = "";  ///< from `judge_timing`
};

/// Multiply-accumulates of a large matrix product. `type` is one of the standard types.
Result<Peak> measure_compute(const Context& context, DataType type, const Deadline& deadline);

/// Bytes read and written by an addition of float tensors too large for an edge device's caches.
Result<Peak> measure_bandwidth(const Context& context);

}  // namespace trefoil::cli

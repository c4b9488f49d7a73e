// The most arithmetic that the CPU can do, against which kernels are judged.
#pragma once

#include "cli/bench/report.h"

namespace trefoil::cli {

/// Times every instruction loop that the processor can run, on so many threads at once. Each row has `instructions`,
/// `type`, `backend`, `threads`, `gmacs_per_s` and `timing`.
Result<std::vector<Record>> measure_hardware_peaks(int threads, double allowed_ms);

/// Adds `share_of_hardware_peak` to a row with a `type` and `gmacs_per_s`, if there is a peak for it.
void add_share_of_hardware_peak(Record& row, const std::vector<Record>& hardware_peaks);

}  // namespace trefoil::cli

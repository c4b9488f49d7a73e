#pragma once

#include "cli/bench/report.h"

namespace trefoil::cli {

/// The options that ran a standard network best, for float models and for int8 ones, if any such network ran on the
/// CPU. They name a backend only if OpenCL ran it too, or if the device is known to have none.
std::vector<Record> recommend(const std::vector<Record>& networks, bool may_have_opencl);

}  // namespace trefoil::cli

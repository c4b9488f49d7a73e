#pragma once

#include "cli/bench/report.h"

namespace trefoil::cli {

/// Reads what `bench --json` printed, for a model or for a device.
Result<Report> read_report(const std::string& path);

}  // namespace trefoil::cli

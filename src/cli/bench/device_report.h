#pragma once

#include "cli/bench/report.h"
#include "cli/commands.h"

namespace trefoil::cli {

/// Takes about `arguments.seconds` at most, and lists what that left out.
Result<Report> measure_device(const BenchArguments& arguments);

}  // namespace trefoil::cli

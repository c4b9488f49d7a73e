#pragma once

#include "cli/bench/trace.h"
#include "cli/commands.h"

namespace trefoil::cli {

/// Fills `profiles` if the arguments ask for anything that needs them.
Result<Report> measure_model(const BenchArguments& arguments, Profiles& profiles);

}  // namespace trefoil::cli

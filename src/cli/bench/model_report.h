#pragma once

#include "cli/bench/trace.h"
#include "cli/commands.h"

namespace trefoil::cli {

/// `model` took `load_ms` to read. Fills `profiles` if the arguments ask for anything that needs them.
Result<Report> measure_model(const BenchArguments& arguments, const Model& model, double load_ms, Profiles& profiles);

}  // namespace trefoil::cli

#pragma once

#include "cli/bench/trace.h"
#include "cli/commands.h"
#include "cli/input_files.h"

namespace trefoil::cli {

/// `model` took `load_ms` to read, and gets random values if `inputs` is empty.
/// Fills `profiles` if the arguments ask for anything that needs them.
Result<Report> measure_model(const BenchArguments& arguments, const Model& model, const InputFiles& inputs,
                             double load_ms, Profiles& profiles);

}  // namespace trefoil::cli

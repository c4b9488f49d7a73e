#pragma once

#include "backend/kernel.h"
#include "cli/standard_layers.h"
#include "support.h"

namespace trefoil::benchmarks {

/// Prepares and times a kernel that was made for `layer`, on random values.
Status time_kernel(benchmark::State& state, const Context& context, const cli::StandardLayer& layer,
                   const Kernel& kernel);

}  // namespace trefoil::benchmarks

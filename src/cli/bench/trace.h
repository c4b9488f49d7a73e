#pragma once

#include "cli/bench/report.h"

namespace trefoil::cli {

/// The milliseconds of every node, for each timed run.
using Profiles = std::vector<std::vector<double>>;

/// In the Trace Event format, which Perfetto opens. Runs and their nodes are laid end to end.
std::string make_trace(const std::vector<Record>& nodes, const Profiles& profiles);

}  // namespace trefoil::cli

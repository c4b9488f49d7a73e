#pragma once

#include "cli/bench/report.h"

namespace trefoil::cli {

/// The options that ran a standard network best, for float models and for int8 ones, if any such network ran.
std::vector<Record> recommend(const std::vector<Record>& networks);

}  // namespace trefoil::cli

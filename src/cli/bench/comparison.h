#pragma once

#include "cli/bench/report.h"

namespace trefoil::cli {

/// Two lists: `about` says what each side is, and `figures` has every figure of either side.
Report compare_reports(const Report& a, const Report& b);

}  // namespace trefoil::cli

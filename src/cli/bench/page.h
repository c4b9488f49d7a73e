#pragma once

#include "cli/bench/report.h"

namespace trefoil::cli {

/// One HTML file that holds the report as data, and the styles and scripts of page/ that draw it.
std::string make_page(const Report& report);

}  // namespace trefoil::cli

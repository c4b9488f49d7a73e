// Reports as tables for people.
#pragma once

#include "cli/bench/report.h"

namespace trefoil::cli {

void print_model_report(const Report& report);
void print_device_report(const Report& report);
void print_comparison(const Report& comparison);

}  // namespace trefoil::cli

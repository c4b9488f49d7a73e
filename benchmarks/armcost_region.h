#pragma once

#include <trefoil/status.h>
#include <unistd.h>

#include <string>

namespace trefoil::benchmarks {

/// Calls `run` between the markers that tools/armcost looks for. They are harmless without it.
template <class Run>
Status in_armcost_region(const std::string& label, Run run) {
  const std::string begin = "armcost:begin:" + label;
  static_cast<void>(access(begin.c_str(), F_OK));
  Status status = run();
  static_cast<void>(access("armcost:end", F_OK));
  return status;
}

}  // namespace trefoil::benchmarks

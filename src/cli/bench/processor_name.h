#pragma once

#include <string>
#include <vector>

#include "cpu/cores.h"

namespace trefoil::cli {

/// Arm cores are counted by kind, the fastest first, as in "4 x Cortex-A76 at 2.4 GHz + 4 x Cortex-A55 at 1.8 GHz". An
/// x86 processor gives its own brand string.
std::string processor_name(std::vector<cpu::Core> cores);

}  // namespace trefoil::cli

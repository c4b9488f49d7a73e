#pragma once

#include <trefoil/status.h>

#include <memory>

#include "cli/temporary.h"

namespace trefoil::cli {

/// A new, empty folder for compiled programs.
Result<std::unique_ptr<Temporary>> make_scratch_cache();

}  // namespace trefoil::cli

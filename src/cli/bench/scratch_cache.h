#pragma once

#include <trefoil/status.h>

#include <memory>
#include <string>

namespace trefoil::cli {

/// The path of a new, empty folder for compiled programs. It is removed with the last copy of the pointer.
Result<std::shared_ptr<const std::string>> make_scratch_cache();

}  // namespace trefoil::cli

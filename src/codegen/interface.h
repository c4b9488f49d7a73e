// The C header of a compiled model, and what its source files have in common.
#pragma once

#include <deque>

#include "codegen/compile.h"
#include "codegen/hooks.h"

namespace trefoil::codegen {

/// The first lines of a generated file.
std::string banner(const Options& options);
/// Statements that return an error unless `arena` and `arena_bytes` will do.
std::string check_arena(const Options& options);

/// NAME.h. `firmware` has its ports and sizes.
std::string write_header(const Firmware& firmware, const std::deque<Hook>& hooks, const Options& options);

}  // namespace trefoil::codegen

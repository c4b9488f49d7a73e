// What lets a project take the compiled folder as it is.
#pragma once

#include "codegen/compile.h"

namespace trefoil::codegen {

/// For CMake, ESP-IDF, Zephyr, Arduino and PlatformIO. They build every model in the folder.
std::vector<File> project_files(const Options& options);

/// Makes a source file empty for a compiler that could not build it, which would otherwise print hundreds of errors.
/// With `explains`, it gives one error that says why.
std::string with_compiler_check(std::string source, bool explains);

}  // namespace trefoil::codegen

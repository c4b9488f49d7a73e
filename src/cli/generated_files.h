// Tells the files that `trefoil compile` wrote from those that a user wrote or has edited since.
#pragma once

#include "cli/files.h"

namespace trefoil::cli {

/// Ends a file that begins with the compiler's banner in a checksum. The other files are copies of the library's
/// headers, in a folder named for their contents, so they never need replacing.
std::string with_checksum(std::string contents);

/// Fails, naming them all, if writing `files` would replace any that the compiler did not write as they are now.
Status check_replaceable(const std::string& folder, const std::vector<NamedContents>& files);

}  // namespace trefoil::cli

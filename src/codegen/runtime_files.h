// The library's own headers, which the build embeds so that they can be copied beside a compiled model.
#pragma once

#include <set>

#include "codegen/compile.h"

namespace trefoil::codegen {

struct EmbeddedHeader {
  const char* name;  ///< as it is included
  const char* text;
};
extern const Span<const EmbeddedHeader> kEmbeddedHeaders;

// The copies have a namespace and a folder of their own, since one program may hold the host library too. Both end in a
// digest of the headers, so that models from different releases can share a folder and a program.
extern const char* const kFirmwareNamespace;
extern const char* const kRuntimeFolder;

/// Where a header's copy goes in the folder.
std::string runtime_path(const std::string& name);

/// These headers and all that they include, changed to need no include path and no macro.
std::vector<File> runtime_files(const std::set<std::string>& names);

}  // namespace trefoil::codegen

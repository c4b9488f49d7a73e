#pragma once

#include <trefoil/status.h>

#include <string>
#include <vector>

namespace trefoil::cli {

Result<std::string> read_file(const std::string& path);

struct NamedContents {
  std::string name;
  std::string contents;
};

/// Creates `folder` if need be. No file gets its name until all of them are complete.
Status write_files(const std::string& folder, const std::vector<NamedContents>& files);
Status write_file(const std::string& path, std::string contents);

}  // namespace trefoil::cli

// Reading the user's files, and writing results so that nothing of the user's is lost.
#pragma once

#include <trefoil/model.h>

#include <string>
#include <vector>

namespace trefoil::cli {

using Paths = std::vector<std::string>;

Result<std::string> read_file(const std::string& path);

/// The file at `path` that `model` was loaded from, and those that hold its external data.
Paths files_of(const Model& model, const std::string& path);

/// The file that writing to `path` changes, after all symbolic links. It need not exist yet.
Result<std::string> destination_of(const std::string& path);

/// Fails if an output is one of the inputs or another output, under any name.
Status check_outputs(const Paths& outputs, const Paths& inputs);

struct NamedContents {
  std::string name;
  std::string contents;
};

/// Creates `folder` if need be. No file gets its name until all of them are complete, and a failure or a signal leaves
/// nothing behind. A file that is replaced keeps its mode and owner, and is never one of `inputs`.
Status write_files(const std::string& folder, const std::vector<NamedContents>& files, const Paths& inputs);
Status write_file(const std::string& path, const std::string& contents, const Paths& inputs);
/// Does all that `write_file` would but leave a file, so that long work need not be lost for want of a place.
Status check_writable(const std::string& path, const Paths& inputs);

}  // namespace trefoil::cli

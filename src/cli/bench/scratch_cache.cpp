#include "cli/bench/scratch_cache.h"

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "core/error.h"

namespace trefoil::cli {

Result<std::unique_ptr<Temporary>> make_scratch_cache() {
  const SignalBlock block;
  std::error_code error;
  std::string path = std::filesystem::temp_directory_path(error) / "trefoil-bench-XXXXXX";
  if (!error && mkdtemp(path.data()) == nullptr) error = {errno, std::generic_category()};
  if (error) {
    return failure(StatusCode::BadFile, "cannot make a temporary folder", error.message(), "; set TMPDIR");
  }
  return std::make_unique<Temporary>(path, Temporary::Removal::WithContents);
}

}  // namespace trefoil::cli

#include "cli/bench/scratch_cache.h"

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "core/error.h"

namespace trefoil::cli {

Result<std::shared_ptr<const std::string>> make_scratch_cache() {
  std::error_code error;
  std::string path = std::filesystem::temp_directory_path(error) / "trefoil-bench-XXXXXX";
  if (!error && mkdtemp(path.data()) == nullptr) error = {errno, std::generic_category()};
  if (error) {
    return failure(StatusCode::BadFile, "cannot make a temporary folder", error.message(), "; set TMPDIR");
  }
  return std::shared_ptr<const std::string>(new std::string(path), [](const std::string* folder) {
    std::error_code ignored;
    std::filesystem::remove_all(*folder, ignored);
    delete folder;
  });
}

}  // namespace trefoil::cli

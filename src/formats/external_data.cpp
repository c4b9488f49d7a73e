#include "formats/external_data.h"

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "core/error.h"

namespace trefoil {
namespace {

// Only within the model's folder, or it could pass off any other file that the app can read as its weights.
Result<std::shared_ptr<const OpenFile>> open_beside(const std::string& model_path, const std::string& location) {
  namespace fs = std::filesystem;
  const Status outside = failure(StatusCode::BadFile, "it must lie in the model's folder");
  const fs::path relative(location);
  if (relative.is_absolute() || std::count(relative.begin(), relative.end(), "..") > 0) return outside;
  // A model that is a link has two folders. Hugging Face's cache names a model and its data in one, and stores both in
  // the other.
  std::error_code error;
  const fs::path named = fs::canonical((fs::path(".") / model_path).parent_path(), error);
  const fs::path resolved = error ? fs::path() : fs::canonical(model_path, error).parent_path();
  const fs::path file =
      error ? fs::path() : fs::canonical((fs::exists(named / relative, error) ? named : resolved) / relative, error);
  if (error) return failure(StatusCode::BadFile, "cannot read it", error.message());
  const auto holds_file = [&](const fs::path& folder) {
    return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
  };
  if (!holds_file(named) && !holds_file(resolved)) return outside;
  return OpenFile::open(file);
}

}  // namespace

Result<ModelFile*> ExternalData::open(const std::string& location) {
  TREFOIL_LET(file, open_beside(model_path_, location));
  if (const auto known = files_.find(file->identity()); known != files_.end()) return &known->second;
  bytes_ += file->size();
  if (bytes_ > most_bytes_) {
    return failure(StatusCode::OutOfMemory, "the files are too large", "they have at least ", bytes_,
                   " bytes; the limit on total bytes is ", most_bytes_);
  }
  TREFOIL_LET(data, ModelFile::open(file, 0, file->size()));
  return &files_.emplace(file->identity(), std::move(data)).first->second;
}

}  // namespace trefoil

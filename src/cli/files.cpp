#include "cli/files.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

#include "core/error.h"

namespace trefoil::cli {
namespace {

namespace fs = std::filesystem;

struct Close {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Close>;

std::error_code last_error() { return {errno, std::generic_category()}; }

Status cannot(const char* action, const fs::path& path, std::error_code error) {
  return {StatusCode::BadFile, join({"cannot ", action, " '", path.string(), "': ", error.message()})};
}

std::error_code write_draft(const fs::path& path, const std::string& contents) {
  File file(std::fopen(path.c_str(), "wb"));
  if (!file || std::fwrite(contents.data(), 1, contents.size(), file.get()) != contents.size()) return last_error();
  return std::fclose(file.release()) == 0 ? std::error_code() : last_error();
}

/// The process id keeps two commands that share a folder out of each other's drafts.
fs::path draft_path(const fs::path& folder, const NamedContents& file) {
  const fs::path path = folder / file.name;
  return path.parent_path() / join({".", path.filename().string(), ".", getpid()});
}

Status write_through_drafts(const fs::path& folder, const std::vector<NamedContents>& files) {
  for (const NamedContents& file : files) {
    const fs::path draft = draft_path(folder, file);
    std::error_code error;
    // Renaming would put a plain file in the place of /dev/null.
    if (fs::is_other(folder / file.name, error)) {
      return {StatusCode::BadFile,
              join({"cannot write '", (folder / file.name).string(), "': it is a device or a pipe"})};
    }
    fs::create_directories(draft.parent_path(), error);
    if (!error) error = write_draft(draft, file.contents);
    if (error) return cannot("write", folder / file.name, error);
  }
  for (const NamedContents& file : files) {
    std::error_code error;
    fs::rename(draft_path(folder, file), folder / file.name, error);
    if (error) return cannot("write", folder / file.name, error);
  }
  return {};
}

}  // namespace

Result<std::string> read_file(const std::string& path) {
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) return cannot("read", path, last_error());
  std::string contents;
  char block[BUFSIZ];
  while (const std::size_t count = std::fread(block, 1, sizeof block, file.get())) contents.append(block, count);
  if (std::ferror(file.get()) != 0) return cannot("read", path, last_error());
  return contents;
}

Status write_files(const std::string& folder, const std::vector<NamedContents>& files) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) return cannot("create the folder", folder, error);
  Status status = write_through_drafts(folder, files);
  if (!status.ok()) {
    for (const NamedContents& file : files) fs::remove(draft_path(folder, file), error);
  }
  return status;
}

Status write_file(const std::string& path, std::string contents) {
  const fs::path whole(path);
  if (!whole.has_filename()) return invalid("a file name is needed", "got '", path, "'");
  return write_files(whole.has_parent_path() ? whole.parent_path() : ".", {{whole.filename(), std::move(contents)}});
}

}  // namespace trefoil::cli
